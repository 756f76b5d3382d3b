/* recctl/output/table.c - see table.h. */
#include "recctl/output/table.h"

#include "recctl/output/escape.h"
#include "recctl/output/human.h"

#include <stdlib.h>

#define PAGE_BYTES (4 * FR_MIB)
#define GAP 2
/* One longer cell sticks out, and does not push every row off the screen. */
#define WIDTH_MAX 120

struct column {
	size_t width;
	bool numeric;
};

struct table {
	FILE *stream;
	enum table_format format;
	const char *const *names;
	size_t column_count;
	size_t next;	      /* the column of the next cell */
	bool has_rows;	      /* or the line of names */
	struct fr_bytes text; /* when aligned, a page of cells, each ended by a NUL */
	struct column columns[];
};

static void put_spaces(struct fr_bytes *out, size_t count)
{
	memset(must(fr_bytes_room(out, count)), ' ', count);
	out->size += count;
}

static const char *put_aligned_row(const struct table *table, const char *cell,
				   struct fr_bytes *out)
{
	size_t owed = 0; /* Spaces wait for text, so that no line ends in them. */

	for (size_t i = 0; i < table->column_count; i++) {
		const struct column *column = &table->columns[i];
		size_t length = strlen(cell), width = display_width(cell, length);
		size_t padding = column->width - FR_MIN(width, column->width);

		owed += column->numeric ? padding : 0;
		if (length) {
			put_spaces(out, owed);
			put_bytes(out, cell, length);
			owed = 0;
		}
		owed += GAP + (column->numeric ? 0 : padding);
		cell += length + 1;
	}
	put_char(out, '\n');
	return cell;
}

static void send_page(struct table *table)
{
	const char *start = (const char *)table->text.data, *end = start + table->text.size;
	struct fr_bytes out = { 0 };
	size_t cells = 0;

	for (const char *cell = start; cell < end; cell += strlen(cell) + 1) {
		struct column *column = &table->columns[cells++ % table->column_count];
		size_t width = display_width(cell, strlen(cell));

		column->width = FR_MAX(column->width, FR_MIN(width, WIDTH_MAX));
	}
	for (; cells >= table->column_count; cells -= table->column_count) {
		start = put_aligned_row(table, start, &out);
		if (out.size >= OUTPUT_BATCH)
			output_send(table->stream, &out);
	}
	output_send(table->stream, &out);
	fr_bytes_free(&out);
	fr_bytes_clear(&table->text);
}

static struct fr_bytes *begin_cell(struct table *table, bool numeric)
{
	const char *name = table->names[table->next];
	struct fr_bytes *out = &table->text;

	table->columns[table->next].numeric |= numeric;
	if (table->format != TABLE_ALIGNED && table->next)
		put_char(out, ',');
	if (table->format == TABLE_JSON) {
		if (!table->next)
			put(out, table->has_rows ? ",\n{" : "\n{");
		put_escaped(out, name, strlen(name), ESCAPE_JSON);
		put_char(out, ':');
	}
	return out;
}

static void end_cell(struct table *table)
{
	if (table->format == TABLE_ALIGNED)
		put_char(&table->text, '\0');
	if (++table->next < table->column_count)
		return;
	table->next = 0;
	table->has_rows = true;
	if (table->format == TABLE_ALIGNED) {
		if (table->text.size >= PAGE_BYTES)
			send_page(table);
		return;
	}
	put_char(&table->text, table->format == TABLE_JSON ? '}' : '\n');
	if (table->text.size >= OUTPUT_BATCH)
		output_send(table->stream, &table->text);
}

struct table *table_open(FILE *stream, enum table_format format, const char *const *names,
			 size_t columns)
{
	struct table *table = must(calloc(1, sizeof(*table) + columns * sizeof(struct column)));

	table->stream = stream;
	table->format = format;
	table->names = names;
	table->column_count = columns;
	if (format == TABLE_JSON)
		put_char(&table->text, '[');
	else
		for (size_t i = 0; i < columns; i++)
			table_string(table, names[i]);
	return table;
}

void table_close(struct table *table)
{
	if (table->format == TABLE_ALIGNED)
		send_page(table);
	if (table->format == TABLE_JSON)
		put(&table->text, table->has_rows ? "\n]\n" : "]\n");
	output_send(table->stream, &table->text);
	fr_bytes_free(&table->text);
	free(table);
}

void table_null(struct table *table)
{
	static const char *const words[] = {
		[TABLE_ALIGNED] = "-",
		[TABLE_CSV] = "",
		[TABLE_JSON] = "null",
	};

	put(begin_cell(table, false), words[table->format]);
	end_cell(table);
}

static bool is_formula(const char *text, size_t length)
{
	size_t at = 0;

	while (at < length && (text[at] == ' ' || text[at] == '\t' || text[at] == '\n'))
		at++;
	return at < length && text[at] && strchr("=+-@", text[at]);
}

void table_text(struct table *table, const char *text, size_t length)
{
	static const enum escape styles[] = {
		[TABLE_ALIGNED] = ESCAPE_PLAIN,
		[TABLE_CSV] = ESCAPE_CSV,
		[TABLE_JSON] = ESCAPE_JSON,
	};
	struct fr_bytes *out = begin_cell(table, false);
	bool defuse = table->format == TABLE_CSV && is_formula(text, length);
	size_t start = out->size;

	if (defuse)
		put_char(out, '"');
	put_escaped(out, text, length, styles[table->format]);
	if (defuse)
		out->data[start + 1] = '\''; /* in place of the second opening quote */
	end_cell(table);
}

void table_string(struct table *table, const char *text)
{
	if (text)
		table_text(table, text, strlen(text));
	else
		table_null(table);
}

void table_integer(struct table *table, int64_t number)
{
	put_signed(begin_cell(table, true), number);
	end_cell(table);
}

void table_real(struct table *table, double number)
{
	(table->format == TABLE_JSON ? put_json_real : put_real)(begin_cell(table, true), number,
								 false);
	end_cell(table);
}

void table_time(struct table *table, int64_t ns)
{
	(table->format == TABLE_ALIGNED ? put_time : put_signed)(begin_cell(table, false), ns);
	end_cell(table);
}

void table_duration(struct table *table, int64_t ns)
{
	(table->format == TABLE_ALIGNED ? put_duration : put_signed)(begin_cell(table, true), ns);
	end_cell(table);
}

void table_size(struct table *table, uint64_t bytes)
{
	(table->format == TABLE_ALIGNED ? put_size : put_unsigned)(begin_cell(table, true), bytes);
	end_cell(table);
}
