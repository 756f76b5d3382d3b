/* recctl/output/table.c - see table.h. */
#include "recctl/output/table.h"

#include "recctl/output/escape.h"
#include "recctl/output/fit.h"
#include "recctl/output/human.h"
#include "recctl/output/terminal.h"

#include <limits.h>
#include <stdarg.h>
#include <stdlib.h>

#define PAGE_BYTES (4 * FR_MIB)
#define GAP 2
/* One longer cell sticks out, and does not push every row off the screen. */
#define WIDTH_MAX 120
/* Text cut shorter than this says nothing. */
#define WIDTH_MIN 10
/* Rather than cut text shorter than this, spare columns are left out. */
#define WIDTH_ENOUGH 24

struct column {
	size_t width;
	bool numeric;
	bool whole; /* never cut */
	bool hidden;
	unsigned spare;
	size_t nulls;
};

struct table {
	FILE *stream;
	enum table_format format;
	const char *const *names;
	size_t column_count;
	size_t next;   /* the column of the next cell */
	size_t screen; /* the terminal's width, or 0 */
	size_t rows;   /* with the line of names */
	bool hides;
	bool paged;	      /* a page has been sent */
	bool blocks;	      /* too wide to be a table */
	struct fr_bytes text; /* when aligned, a page of cells, each ended by a NUL */
	struct fr_bytes scratch;
	struct column columns[];
};

int table_parse_format(const char *text, enum table_format *format)
{
	static const char *const names[] = {
		[TABLE_ALIGNED] = "table", [TABLE_CSV] = "csv", [TABLE_JSON] = "json"
	};

	for (size_t i = 0; i < FR_COUNT(names); i++) {
		*format = (enum table_format)i;
		if (!text || !strcasecmp(text, names[i]))
			return STATUS_OK;
	}
	return report(STATUS_USAGE, "--format '%s': the formats are table, csv and json", text);
}

static void send(FILE *stream, struct fr_bytes *out)
{
	progress_clear();
	output_send(stream, out);
}

static void send_paragraph(FILE *stream, size_t indent, const char *text, bool bold)
{
	struct fr_bytes line = { 0 }, out = { 0 };
	size_t screen = terminal_width(stream);

	put_escaped(&line, text, strlen(text), ESCAPE_PLAIN);
	put_char(&line, '\0');
	put(&out, bold ? COLOUR_BOLD : "");
	put_spaces(&out, indent);
	put_wrapped(&out, (char *)line.data, indent,
		    screen ? FR_MAX(screen, WIDTH_MIN + indent) - indent : SIZE_MAX);
	out.size--;
	put(&out, bold ? COLOUR_OFF "\n" : "\n");
	send(stream, &out);
	fr_bytes_free(&line);
	fr_bytes_free(&out);
}

void table_paragraph(FILE *stream, size_t indent, const char *text)
{
	send_paragraph(stream, indent, text, false);
}

void table_title(FILE *stream, enum table_format format, const char *text, ...)
{
	va_list arguments;
	char *title;

	if (format != TABLE_ALIGNED)
		return;
	va_start(arguments, text);
	title = formatted(text, arguments);
	va_end(arguments);
	send_paragraph(stream, 0, title, terminal_has_colour(stream));
	free(title);
}

static const char *put_aligned_row(struct table *table, const char *cell, struct fr_bytes *out)
{
	size_t owed = 0; /* Spaces wait for text, so that no line ends in them. */

	for (size_t i = 0; i < table->column_count; i++, cell += strlen(cell) + 1) {
		const struct column *column = &table->columns[i];
		size_t shown = strlen(cell), width = display_width(cell, shown), padding;
		const char *text = cell;

		if (column->hidden)
			continue;
		if (table->screen && width > column->width) {
			text = abridged(cell, &table->scratch);
			shown = strlen(text);
			width = display_width(text, shown);
		}
		padding = column->width - FR_MIN(width, column->width);
		if (table->screen && width > column->width) {
			padding = column->width - 1;
			shown = fitting(text, &padding);
		}
		owed += column->numeric ? padding : 0;
		if (*text) {
			put_spaces(out, owed);
			put_bytes(out, text, shown);
			put(out, text[shown] ? ELLIPSIS : "");
			owed = 0;
		}
		owed += GAP + (column->numeric ? 0 : padding);
	}
	return cell;
}

static const char *put_block(struct table *table, const char *cell, struct fr_bytes *out)
{
	size_t indent = 0;

	for (size_t i = 0; i < table->column_count; i++)
		indent = FR_MAX(indent, strlen(table->names[i]) + GAP);
	indent = FR_MIN(indent, table->screen / 2);
	for (size_t i = 0; i < table->column_count; i++, cell += strlen(cell) + 1) {
		size_t start = out->size, left = indent - 1;

		if (table->columns[i].hidden)
			continue;
		put_escaped(out, table->names[i], strlen(table->names[i]), ESCAPE_PLAIN);
		put_char(out, '\0');
		out->size = start + fitting((char *)out->data + start, &left);
		put_spaces(out, *cell ? left + 1 : 0);
		put_wrapped(out, cell, indent, table->screen - indent);
	}
	return cell;
}

/* Takes from the widest text until the line fits. Returns whether it does. */
static bool cut(struct table *table)
{
	struct column *end = table->columns + table->column_count;
	size_t total = 0;

	for (const struct column *column = table->columns; column < end; column++)
		total += column->hidden ? 0 : column->width + GAP;
	for (; total > table->screen + GAP; total--) {
		struct column *widest = NULL;

		for (struct column *column = table->columns; column < end; column++)
			if (!column->whole && !column->hidden &&
			    column->width > (widest ? widest->width : WIDTH_MIN))
				widest = column;
		if (!widest)
			return false;
		widest->width--;
	}
	return true;
}

/* Whether there was a spare column to leave out. */
static bool hide_spares(struct table *table)
{
	unsigned first = UINT_MAX;

	for (size_t i = 0; i < table->column_count; i++)
		if (table->columns[i].spare && !table->columns[i].hidden)
			first = FR_MIN(first, table->columns[i].spare);
	for (size_t i = 0; i < table->column_count; i++)
		table->columns[i].hidden |= table->columns[i].spare == first;
	return first != UINT_MAX;
}

static size_t narrowest_line(const struct table *table)
{
	size_t total = 0;

	for (size_t i = 0; i < table->column_count; i++) {
		const struct column *column = &table->columns[i];

		if (!column->hidden)
			total += GAP + (column->whole ? column->width
						      : FR_MIN(column->width, WIDTH_ENOUGH));
	}
	return total - GAP;
}

static bool fit(struct table *table)
{
	while (!table->paged && narrowest_line(table) > table->screen && hide_spares(table))
		continue;
	return cut(table);
}

static void send_page(struct table *table)
{
	const char *start = (const char *)table->text.data, *end = start + table->text.size;
	bool colour = terminal_has_colour(table->stream);
	struct fr_bytes out = { 0 };
	size_t cells = 0, next = 0;

	for (const char *cell = start; cell < end; cell += strlen(cell) + 1, cells++) {
		struct column *column = &table->columns[next];
		size_t width = display_width(cell, strlen(cell));

		next = next + 1 < table->column_count ? next + 1 : 0;
		column->width = FR_MAX(column->width,
				       FR_MIN(width, table->screen ? table->screen : WIDTH_MAX));
	}
	table->blocks = table->blocks || (table->screen && !fit(table));
	for (; cells >= table->column_count; cells -= table->column_count, table->paged = true) {
		bool bold = colour && !table->paged;

		put(&out, bold ? COLOUR_BOLD : "");
		start = (table->blocks ? put_block : put_aligned_row)(table, start, &out);
		put(&out, bold ? COLOUR_OFF "\n" : "\n");
		if (table->blocks && !table->paged)
			fr_bytes_clear(&out); /* Each block has the names. */
		if (out.size >= OUTPUT_BATCH)
			send(table->stream, &out);
	}
	send(table->stream, &out);
	fr_bytes_free(&out);
	fr_bytes_clear(&table->text);
}

static struct fr_bytes *begin_cell(struct table *table, bool numeric)
{
	const char *name = table->names[table->next];
	struct fr_bytes *out = &table->text;

	table->columns[table->next].numeric |= numeric;
	table->columns[table->next].whole |= numeric;
	if (table->format != TABLE_ALIGNED && table->next)
		put_char(out, ',');
	if (table->format == TABLE_JSON) {
		if (!table->next)
			put(out, table->rows ? ",\n{" : "\n{");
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
	table->rows++;
	if (table->format == TABLE_ALIGNED) {
		if (table->text.size >= PAGE_BYTES)
			send_page(table);
		return;
	}
	put_char(&table->text, table->format == TABLE_JSON ? '}' : '\n');
	if (table->text.size >= OUTPUT_BATCH)
		send(table->stream, &table->text);
}

struct table *table_open(FILE *stream, enum table_format format, const char *const *names,
			 size_t columns)
{
	struct table *table = must(calloc(1, sizeof(*table) + columns * sizeof(struct column)));

	table->stream = stream;
	table->format = format;
	table->names = names;
	table->column_count = columns;
	if (terminal_width(stream))
		table->screen = FR_MAX(terminal_width(stream), WIDTH_MIN);
	if (format == TABLE_JSON)
		put_char(&table->text, '[');
	else
		for (size_t i = 0; i < columns; i++)
			table_string(table, names[i]);
	return table;
}

void table_hide_empty_columns(struct table *table)
{
	table->hides = true;
}

void table_spare(struct table *table, size_t column, unsigned turn)
{
	table->columns[column].spare = turn;
}

void table_close(struct table *table)
{
	for (size_t i = 0; i < table->column_count && table->hides && !table->paged; i++)
		table->columns[i].hidden =
			table->rows > 1 && table->columns[i].nulls == table->rows - 1;
	if (table->format == TABLE_ALIGNED)
		send_page(table);
	if (table->format == TABLE_JSON)
		put(&table->text, table->rows ? "\n]\n" : "]\n");
	send(table->stream, &table->text);
	fr_bytes_free(&table->text);
	fr_bytes_free(&table->scratch);
	free(table);
}

void table_null(struct table *table)
{
	static const char *const words[] = {
		[TABLE_ALIGNED] = "-",
		[TABLE_CSV] = "",
		[TABLE_JSON] = "null",
	};

	table->columns[table->next].nulls++;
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

void table_amount(struct table *table, const char *text)
{
	table->columns[table->next].numeric = table->columns[table->next].whole = true;
	table_string(table, text);
}

void table_integer(struct table *table, int64_t number)
{
	put_signed(begin_cell(table, true), number);
	end_cell(table);
}

void table_unsigned(struct table *table, uint64_t number)
{
	put_unsigned(begin_cell(table, true), number);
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
	table->columns[table->next].whole = true;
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

void table_address(struct table *table, uint64_t address)
{
	(table->format == TABLE_ALIGNED ? put_hex : put_unsigned)(begin_cell(table, true), address);
	end_cell(table);
}

void table_percent(struct table *table, double fraction)
{
	if (table->format != TABLE_ALIGNED) {
		table_real(table, fraction);
		return;
	}
	put_format(begin_cell(table, true), "%.1f%%", 100 * fraction);
	end_cell(table);
}
