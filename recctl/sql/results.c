/* recctl/sql/results.c - see results.h. */
#include "recctl/sql/results.h"

#include "recctl/output/put.h"
#include "recctl/sql/formulas.h"
#include "recctl/sql/units.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>

struct shown {
	struct table *table;
	bool aligned;
	bool is_view;
	struct fr_bytes text;
};

static void add_integer(const struct shown *shown, enum fr_form form, int64_t number)
{
	struct table *table = shown->table;

	if (form == FORM_NANOSECONDS)
		form = number >= TIMES_FROM ? FR_FORM_TIME : FR_FORM_SPAN;
	/* A JVM means no time by these two. */
	if ((form == FR_FORM_TIME || form == FR_FORM_SPAN) && shown->aligned &&
	    (number == INT64_MIN || number == INT64_MAX))
		table_amount(table, number < 0 ? "none" : "forever");
	else if (form == FR_FORM_TIME)
		table_time(table, number);
	else if (form == FR_FORM_SPAN)
		table_duration(table, number);
	else if (form == FR_FORM_BYTES && number >= 0)
		table_size(table, (uint64_t)number);
	else if (form == FR_FORM_ADDRESS)
		table_address(table, (uint64_t)number);
	else if (form == FR_FORM_UNSIGNED)
		table_unsigned(table, (uint64_t)number);
	else
		table_integer(table, number);
}

static void add_real(const struct shown *shown, enum fr_form form, double number)
{
	bool has_unit = form == FORM_NANOSECONDS || form == FR_FORM_TIME || form == FR_FORM_SPAN ||
			form == FR_FORM_BYTES;

	if (has_unit && (shown->aligned || shown->is_view) && fabs(number) < 0x1p63)
		add_integer(shown, form, llround(number));
	else if (form == FR_FORM_FRACTION)
		table_percent(shown->table, number);
	else
		table_real(shown->table, number);
}

static void add_text(struct shown *shown, enum fr_form form, const char *text, size_t length)
{
	if (form != FR_FORM_STACK || !shown->aligned || !length) {
		table_text(shown->table, text, length);
		return;
	}
	fr_bytes_clear(&shown->text);
	for (const char *at = text; at < text + length; at++)
		put_bytes(&shown->text, *at == '\n' ? " < " : at, *at == '\n' ? 3 : 1);
	table_text(shown->table, (const char *)shown->text.data, shown->text.size);
}

static void add_cell(struct shown *shown, enum fr_form form, sqlite3_stmt *row, int column)
{
	const char *text;

	switch (sqlite3_column_type(row, column)) {
	case SQLITE_NULL:
		table_null(shown->table);
		break;
	case SQLITE_INTEGER:
		add_integer(shown, form, sqlite3_column_int64(row, column));
		break;
	case SQLITE_FLOAT:
		add_real(shown, form, sqlite3_column_double(row, column));
		break;
	default:
		text = (const char *)sqlite3_column_text(row, column);
		add_text(shown, form, text ? text : "", (size_t)sqlite3_column_bytes(row, column));
	}
}

/* event_thread as THREAD, before_end_ns as BEFORE END. */
static char *heading_of(const char *name)
{
	static const char *const endings[] = { "_ns", "_bytes", "_share" };
	char *heading = must(strdup(name + (strncmp(name, "event_", 6) ? 0 : 6)));
	char *last = strrchr(heading, '_');

	for (size_t i = 0; last && i < FR_COUNT(endings); i++)
		if (!strcmp(last, endings[i]))
			*last = '\0';
	for (char *at = heading; *at; at++)
		*at = (char)(*at == '_' ? ' ' : toupper((unsigned char)*at));
	return heading;
}

/* A reader of JSON would keep only one of two equal keys. */
static char *unique_key(const char *name, char *const *earlier, int count)
{
	char *key = must(strdup(name));

	for (int i = 0, number = 1; i < count; i++) {
		if (strcmp(earlier[i], key) != 0)
			continue;
		free(key);
		key = new_text("%s_%d", name, ++number);
		i = -1;
	}
	return key;
}

int results_show(struct session *session, sqlite3_stmt *statement, enum table_format format,
		 bool is_view)
{
	struct shown shown = { .aligned = format == TABLE_ALIGNED, .is_view = is_view };
	struct formulas formulas = { 0 };
	int code, status, columns = sqlite3_column_count(statement);
	sqlite3_stmt *row = formulas_begin(&formulas, session, statement, &code);
	char **names = must(calloc((size_t)columns + 1, sizeof(*names)));
	enum fr_form *forms = must(calloc((size_t)columns + 1, sizeof(*forms)));

	for (int i = 0; i < columns; i++) {
		const char *name = sqlite3_column_name(statement, i);

		names[i] = is_view && shown.aligned
				   ? heading_of(name)
				   : unique_key(name, names, format == TABLE_JSON ? i : 0);
		forms[i] = form_of_result(session, statement, i);
	}
	if (columns && (code == SQLITE_ROW || code == SQLITE_DONE)) {
		shown.table =
			table_open(stdout, format, (const char *const *)names, (size_t)columns);
		if (is_view)
			table_hide_empty_columns(shown.table);
		if (is_view && !strcmp(names[columns - 1], "FUNCTION"))
			table_spare(shown.table, (size_t)columns - 1, 1);
		for (; code == SQLITE_ROW; code = sqlite3_step(row))
			for (int i = 0; i < columns; i++)
				add_cell(&shown, forms[i], row, i);
		table_close(shown.table);
	}
	for (int i = 0; i < columns; i++)
		free(names[i]);
	free(names);
	free(forms);
	fr_bytes_free(&shown.text);
	status = session_finish(statement, code);
	formulas_end(&formulas);
	return status;
}
