/* recctl/commands/query.c - recctl query: runs one SQL statement, which can only read.
 *
 * Threads: one.
 * Signals: not safe.
 */
#include "recctl/commands/command.h"
#include "recctl/output/table.h"
#include "recctl/sql/tables.h"

#include <stdlib.h>

#define TABLES                                                                                    \
	"  recordings(id, service, host, pid, build_id, start_ns, end_ns, state, parent_id)\n"    \
	"  chunks(id, recording_id, path, start_ns, end_ns, events, lost, bytes, stored_bytes)\n" \
	"  chunk_events(chunk_id, type, count, total_duration_ns, max_duration_ns)\n"             \
	"  dumps(id, recording_id, path, reason, time_ns)\n"

static void add_cell(struct table *table, sqlite3_stmt *row, int column)
{
	const char *text;

	switch (sqlite3_column_type(row, column)) {
	case SQLITE_NULL:
		table_null(table);
		break;
	case SQLITE_INTEGER:
		table_integer(table, sqlite3_column_int64(row, column));
		break;
	case SQLITE_FLOAT:
		table_real(table, sqlite3_column_double(row, column));
		break;
	default:
		text = (const char *)sqlite3_column_text(row, column);
		table_text(table, text ? text : "", (size_t)sqlite3_column_bytes(row, column));
	}
}

static int show_rows(sqlite3_stmt *statement, enum table_format format)
{
	int columns = sqlite3_column_count(statement), code = sqlite3_step(statement);
	const char **names = must(calloc((size_t)columns + 1, sizeof(*names)));
	struct table *table;

	for (int i = 0; i < columns; i++)
		names[i] = sqlite3_column_name(statement, i);
	if (columns && (code == SQLITE_ROW || code == SQLITE_DONE)) {
		table = table_open(stdout, format, names, (size_t)columns);
		for (; code == SQLITE_ROW; code = sqlite3_step(statement))
			for (int i = 0; i < columns; i++)
				add_cell(table, statement, i);
		table_close(table);
	}
	free(names);
	if (code == SQLITE_DONE)
		return STATUS_OK;
	return report(STATUS_FAILED, "the query failed: %s",
		      sqlite3_errmsg(sqlite3_db_handle(statement)));
}

static int run_statement(sqlite3 *db, const char *sql, enum table_format format)
{
	sqlite3_stmt *statement, *second = NULL;
	const char *rest;
	int status;

	/* It would count as reading, and yet can make a file. */
	sqlite3_limit(db, SQLITE_LIMIT_ATTACHED, 0);
	if (sqlite3_prepare_v2(db, sql, -1, &statement, &rest) != SQLITE_OK) {
		report(0, "the query is wrong: %s", sqlite3_errmsg(db));
		return hint(STATUS_FAILED,
			    "'recctl help query' lists the tables and their columns");
	}
	if (!statement)
		status = report(STATUS_USAGE, "the query is empty");
	else if (sqlite3_prepare_v2(db, rest, -1, &second, NULL) != SQLITE_OK || second)
		status =
			report(STATUS_USAGE, "a query is one statement, and '%s' follows it", rest);
	else if (!sqlite3_stmt_readonly(statement))
		status = report(STATUS_FAILED, "a query can only read");
	else
		status = show_rows(statement, format);
	sqlite3_finalize(second);
	sqlite3_finalize(statement);
	return status;
}

static int run(const struct call *call)
{
	enum table_format format;
	struct tables tables;
	int status = table_parse_format(call_flag(call, "format"), &format);

	if (!status)
		status = tables_open(&tables, call->operands[0]);
	if (status)
		return status;
	status = run_statement(tables.database.db, call->operands[1], format);
	tables_close(&tables);
	return status || !tables.damaged ? status : STATUS_DAMAGED;
}

const struct command query_command = {
	.name = "query",
	.operands = "SOURCE SQL",
	.operands_min = 2,
	.operands_max = 2,
	.purpose = "Ask the index in SQL",
	.details =
		"The dialect is SQLite's. Times are nanoseconds since 1970. The tables:\n\n" TABLES,
	.examples =
		"  recctl query 4711 'SELECT type, sum(count) FROM chunk_events GROUP BY 1'\n"
		"  recctl query app \"SELECT path FROM chunks JOIN chunk_events ON id = chunk_id\n"
		"                    WHERE type = 'app.Request' AND max_duration_ns > 1e9\"\n"
		"  recctl query /var/lib/app/rec 'SELECT * FROM dumps' --format json\n",
	.flags = { { .name = "format",
		     .value = "FORMAT",
		     .help = "table (the default), csv or json" } },
	.run = run,
};
