/* recctl/sql/script.c - see script.h. */
#include "recctl/sql/script.h"

#include "recctl/output/escape.h"
#include "recctl/output/terminal.h"
#include "recctl/recording.h"
#include "recctl/sql/results.h"

#include <stdarg.h>
#include <stdlib.h>

void script_add(struct script *script, const char *format, ...)
{
	va_list arguments;
	char *text;

	va_start(arguments, format);
	text = must(sqlite3_vmprintf(format, arguments));
	va_end(arguments);
	put(&script->sql, text);
	sqlite3_free(text);
}

void script_add_thread(struct script *script)
{
	struct thread_patterns patterns = { .lists = script->options->style->threads };
	const char *lead = "\n  AND (";

	for (const char *pattern; (pattern = style_next_thread(&patterns)); lead = " OR ") {
		script_add(script, "%sevent_thread LIKE '", lead);
		for (const char *at = pattern; *at; at++) {
			put(&script->sql, strchr("%_\\", *at) ? "\\" : *at == '\'' ? "'" : "");
			put_char(&script->sql, (char)(*at == '*' ? '%' : *at));
		}
		script_add(script, "' ESCAPE '\\'");
		if (!pattern[strspn(pattern, "0123456789")])
			script_add(script, " OR event_tid = %s", pattern);
	}
	script_add(script, has_any(script->options->style->threads) ? ")" : "");
}

bool holds_statistics(const struct event_table *table)
{
	return is_statistic(&(struct fr_jfr_type){ .name = table->type });
}

bool script_wants(struct script *script, const struct event_table *table,
		  bool (*unwanted)(const struct event_table *table))
{
	if (script->events->count)
		return patterns_match_type(script->events, table->type);
	/* We write one beside each of our own, for other readers. */
	if (!strcmp(table->type, "jdk.ObjectAllocationSample") &&
	    script_table(script, "flightrec.Allocation"))
		return false;
	return !describes_chunk(&(struct fr_jfr_type){ .name = table->type }) && !unwanted(table);
}

/* Whichever is shorter: those that are wanted, or the others. */
void script_add_types(struct script *script, bool (*unwanted)(const struct event_table *table))
{
	const struct catalog *catalog = script->catalog;
	size_t counts[2] = { 0 };
	const char *comma = "";
	bool listed;

	for (size_t i = 1; i < catalog->table_count; i++)
		if (catalog->tables[i]->rows)
			counts[script_wants(script, catalog->tables[i], unwanted)]++;
	if (!counts[false])
		return;
	listed = counts[true] <= counts[false];
	script_add(script, "\n  AND type %s (", listed ? "IN" : "NOT IN");
	for (size_t i = 1; i < catalog->table_count; i++) {
		const struct event_table *table = catalog->tables[i];

		if (table->rows && script_wants(script, table, unwanted) == listed) {
			script_add(script, "%s%Q", comma, table->type);
			comma = ", ";
		}
	}
	script_add(script, ")");
}

const struct event_table *script_table(const struct script *script, const char *type)
{
	const struct event_table *table = catalog_table(script->catalog, type, strlen(type));

	return table && table->rows ? table : NULL;
}

int64_t script_top(const struct script *script, int64_t usual)
{
	size_t top = script->options->top;

	return top ? (int64_t)FR_MIN(top, INT32_MAX) : usual;
}

void script_title(struct script *script, const char *format, ...)
{
	va_list arguments;
	char *title;

	if (script->status || !(script->prints || script->options->show_sql))
		return;
	va_start(arguments, format);
	title = formatted(format, arguments);
	va_end(arguments);
	progress_clear();
	if (script->has_printed)
		putchar('\n');
	script->has_printed = true;
	if (script->prints) {
		table_title(stdout, TABLE_ALIGNED, "%s", title);
	} else {
		struct fr_bytes out = { 0 };

		put(&out, "-- ");
		put_escaped(&out, title, strlen(title), ESCAPE_PLAIN);
		put_char(&out, '\n');
		output_send(stdout, &out);
		fr_bytes_free(&out);
	}
	free(title);
}

static void print_sql(const struct script *script)
{
	const char *line = (const char *)script->sql.data, *end = line + script->sql.size;
	struct fr_bytes out = { 0 };

	for (const char *stop; line < end; line = stop + 1) {
		stop = memchr(line, '\n', (size_t)(end - line));
		stop = stop ? stop : end;
		put_escaped(&out, line, (size_t)(stop - line), ESCAPE_PLAIN);
		put(&out, stop < end ? "\n" : ";\n");
	}
	progress_clear();
	output_send(stdout, &out);
	fr_bytes_free(&out);
}

static sqlite3_stmt *prepare(struct script *script)
{
	sqlite3_stmt *statement = NULL;

	put_char(&script->sql, '\0');
	if (!script->status)
		script->status =
			session_prepare(&script->session, (char *)script->sql.data, &statement);
	fr_bytes_clear(&script->sql);
	return statement;
}

sqlite3_stmt *script_next(struct script *script, sqlite3_stmt *row)
{
	int code = row && !script->status ? sqlite3_step(row) : SQLITE_DONE;

	if (code == SQLITE_ROW)
		return row;
	if (row && session_finish(row, code))
		script->status = STATUS_FAILED;
	return NULL;
}

sqlite3_stmt *script_peek(struct script *script)
{
	return script_next(script, prepare(script));
}

sqlite3_stmt *script_query(struct script *script)
{
	if (script->options->show_sql && !script->status)
		print_sql(script);
	return script_peek(script);
}

void script_show(struct script *script)
{
	sqlite3_stmt *statement;

	if (script->options->show_sql && !script->status)
		print_sql(script);
	statement = prepare(script);
	if (statement && script->options->show_sql)
		sqlite3_finalize(statement);
	else if (statement)
		script->status =
			results_show(&script->session, statement, script->options->format, true);
}

bool has_several_processes(const struct script *script)
{
	const struct catalog *catalog = script->catalog;

	for (size_t i = 1; i < catalog->shelf.count; i++)
		if (catalog->chunks[i].pid != catalog->chunks[0].pid)
			return true;
	return false;
}

void script_add_columns(struct script *script, const struct event_table *table)
{
	script_add(script, "start_ns, %s%sevent_thread", table->timed ? "duration_ns, " : "",
		   has_several_processes(script) ? "event_pid, " : "");
	for (size_t i = COMMON_COLUMNS; i < table->column_count; i++)
		script_add(script, ", \"%w\"", table->columns[i].name);
	script_add(script, ", event_stack");
}
