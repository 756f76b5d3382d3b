/* recctl/net/answer.c - see answer.h.
 *
 * The answer is a line of names, a line of types and a line for each row, with tabs between cells.
 */
#include "recctl/net/answer.h"

#include "recctl/net/clickhouse.h"
#include "recctl/output/put.h"
#include "storage/error.h"

#include <errno.h>
#include <fnmatch.h>
#include <math.h>
#include <stdlib.h>

#define ENDS_IN_FORMAT "*[[:space:]]FORMAT+([[:space:]])+([[:alnum:]])*([[:space:];])"
#define LINE_MAX_BYTES (256 * FR_MIB)
#define KEEPS_UNIT "@(min|max|sum|avg|any|median*|quantile*)[(]*"

static const char list_tables[] =
	"SELECT table, arrayStringConcat(groupArray(name), ', ') AS columns FROM system.columns"
	" WHERE database = '" FLEET_DATABASE "' AND table NOT LIKE 'private%'"
	" AND table NOT LIKE '%local' GROUP BY table ORDER BY table";

struct column {
	enum {
		CELL_TEXT,
		CELL_LITERAL, /* an array or a tuple, as SQL spells it */
		CELL_STACK,
		CELL_SIGNED,
		CELL_UNSIGNED,
		CELL_REAL,
	} kind;
	bool nanoseconds;
	bool is_end; /* 0 while a recording is live */
	bool bytes;
	bool share;
};

struct answer {
	enum table_format format;
	struct fr_bytes line; /* so far */
	uint64_t lines;	      /* that were whole */
	char **names;
	struct column *columns;
	size_t count;
	struct table *table;
	struct fr_bytes text;
};

static bool fits(const char *pattern, const char *text)
{
	return !fnmatch(pattern, text, FNM_EXTMATCH);
}

/* Adds text up to `end` or the terminator, and returns where that is. */
static const char *put_unescaped(struct fr_bytes *out, const char *at, char end)
{
	static const char letters[] = "bfrnt0", meanings[] = "\b\f\r\n\t";

	for (; *at && *at != end; at++) {
		const char *letter = *at == '\\' && at[1] ? strchr(letters, *++at) : NULL;

		put_char(out, *(letter ? meanings + (letter - letters) : at));
	}
	return at;
}

/* ['read','main'] as the local tables show a stack. */
static void put_stack(struct fr_bytes *out, const char *at, const char *between)
{
	for (const char *before = ""; *at && (at = strchr(at + 1, '\'')); before = between) {
		put(out, before);
		at = put_unescaped(out, at + 1, '\'');
	}
}

static void show_number(struct answer *answer, const struct column *column, const char *cell)
{
	double real = strtod(cell, NULL);
	bool is_real = column->kind == CELL_REAL;
	bool has_unit = answer->format == TABLE_ALIGNED && fabs(real) < 0x1p63;
	int64_t whole = is_real ? llround(real) : strtoll(cell, NULL, 10);

	if (isnan(real) || (has_unit && column->is_end && !whole))
		table_null(answer->table);
	else if (has_unit && column->nanoseconds)
		(whole >= TIMES_FROM ? table_time : table_duration)(answer->table, whole);
	else if (has_unit && column->bytes && whole >= 0)
		table_size(answer->table, (uint64_t)whole);
	else if (is_real)
		(column->share ? table_percent : table_real)(answer->table, real);
	else if (column->kind == CELL_SIGNED || whole < INT64_MAX) /* as count() is locally */
		table_integer(answer->table, whole);
	else
		table_unsigned(answer->table, strtoull(cell, NULL, 10));
}

static void show_cell(struct answer *answer, const struct column *column, const char *cell)
{
	struct fr_bytes *text = &answer->text;

	if (!strcmp(cell, "\\N")) {
		table_null(answer->table);
		return;
	}
	if (column->kind >= CELL_SIGNED) {
		show_number(answer, column, cell);
		return;
	}
	fr_bytes_clear(text);
	if (column->kind == CELL_STACK)
		put_stack(text, cell, answer->format == TABLE_ALIGNED ? " < " : "\n");
	else if (column->kind == CELL_LITERAL)
		put(text, cell);
	else
		put_unescaped(text, cell, '\0');
	table_text(answer->table, text->size ? (const char *)text->data : "", text->size);
}

/* As in the local tables, a name's ending gives the unit. */
static struct column column_of(const char *name, const char *type)
{
	struct column column = {
		.nanoseconds = fits("@(*_ns|" KEEPS_UNIT "_ns[)])", name),
		.is_end = !strcmp(name, "end_ns"),
		.bytes = fits("@(bytes|*_bytes|" KEEPS_UNIT "bytes[)])", name),
		.share = fits("*_share", name),
	};

	if (fits("?(Nullable[(])UInt@(8|16|32|64)?([)])", type))
		column.kind = CELL_UNSIGNED;
	else if (fits("?(Nullable[(])Int@(8|16|32|64)?([)])", type))
		column.kind = CELL_SIGNED;
	else if (fits("?(Nullable[(])Float*", type))
		column.kind = CELL_REAL;
	else if (!strcmp(type, "Array(String)") && fits("*stack", name))
		column.kind = CELL_STACK;
	else if (fits("@(Array|Tuple|Map)*", type))
		column.kind = CELL_LITERAL;
	return column;
}

static void take_names(struct answer *answer, char *line, size_t count)
{
	answer->count = count;
	answer->names = must(calloc(count, sizeof(*answer->names)));
	answer->columns = must(calloc(count, sizeof(*answer->columns)));
	for (size_t i = 0; i < count; i++) {
		fr_bytes_clear(&answer->text);
		put_unescaped(&answer->text, strsep(&line, "\t"), '\0');
		put_char(&answer->text, '\0');
		answer->names[i] = must(strdup((const char *)answer->text.data));
	}
}

static int take_line(struct answer *answer, char *line)
{
	size_t count = 1;

	for (const char *at = line; (at = strchr(at, '\t')); at++)
		count++;
	if (!answer->lines++) {
		take_names(answer, line, count);
		return 0;
	}
	/* Totals and extremes come after an empty line. */
	if (count != answer->count)
		return *line ? fr_fail(-EINVAL, "the answer is not a table: %.200s", line) : 0;
	for (size_t i = 0; i < count; i++) {
		const char *cell = strsep(&line, "\t");

		if (answer->table)
			show_cell(answer, &answer->columns[i], cell);
		else
			answer->columns[i] = column_of(answer->names[i], cell);
	}
	if (!answer->table)
		answer->table = table_open(stdout, answer->format,
					   (const char *const *)answer->names, count);
	return 0;
}

static int receive(void *context, const char *data, size_t size)
{
	struct answer *answer = context;
	int err = 0;

	for (const char *end; !err && (end = memchr(data, '\n', size)); data = end + 1) {
		put_bytes(&answer->line, data, (size_t)(end - data));
		put_char(&answer->line, '\0');
		err = take_line(answer, (char *)answer->line.data);
		fr_bytes_clear(&answer->line);
		size -= (size_t)(end + 1 - data);
	}
	put_bytes(&answer->line, data, size);
	if (answer->line.size > LINE_MAX_BYTES)
		return fr_fail(-EINVAL, "a row is larger than %zu MiB", LINE_MAX_BYTES / FR_MIB);
	return err;
}

static int ask(const char *url, const char *sql, struct answer *answer)
{
	struct fr_bytes statement = { 0 };
	size_t length = strlen(sql);
	struct http_reply reply;
	int err;

	while (length && strchr("; \t\r\n", sql[length - 1]))
		length--;
	put_bytes(&statement, sql, length);
	put(&statement, "\nFORMAT TabSeparatedWithNamesAndTypes");
	put_char(&statement, '\0');
	err = clickhouse_run(&(struct clickhouse_call){ .url = url,
							.sql = (const char *)statement.data,
							.parameters = "database=" FLEET_DATABASE,
							.reads = true,
							.receive = receive,
							.context = answer },
			     &reply);
	fr_bytes_free(&statement);
	if (!err && (!answer->table || answer->line.size))
		return fr_fail(-EINVAL, "the answer is not a table, so this is no ClickHouse");
	return err;
}

int answer_show(const char *address, const char *sql, enum table_format format)
{
	struct answer answer = { .format = format };
	char *url = http_base_url(address);
	int status = STATUS_OK;

	if (!url)
		return report(STATUS_USAGE, "--clickhouse: %s", frec_error());
	if (ask(url, sql ? sql : list_tables, &answer))
		status = report(STATUS_FAILED, "%s: %s", url, frec_error());
	if (status && sql && !fnmatch(ENDS_IN_FORMAT, sql, FNM_EXTMATCH | FNM_CASEFOLD))
		hint(0, "leave the FORMAT clause out, and choose one with --format");
	if (answer.table)
		table_close(answer.table);
	for (size_t i = 0; i < answer.count; i++)
		free(answer.names[i]);
	free((void *)answer.names);
	free(answer.columns);
	fr_bytes_free(&answer.line);
	fr_bytes_free(&answer.text);
	free(url);
	return status;
}
