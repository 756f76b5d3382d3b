/* recctl/sql/attach.c - see attach.h.
 *
 * The index's rows are copied, so that a long query does not keep the recorder from updating it.
 */
#include "recctl/sql/attach.h"

#include "recctl/report.h"
#include "recctl/sql/module.h"
#include "storage/error.h"
#include "storage/units.h"

#include <stdarg.h>

SQLITE_EXTENSION_INIT1

struct copy {
	sqlite3_stmt *insert;
	size_t column_count;
	int code;
};

/* Returns 0 after an error. A text is parsed once, and kept as a pointer's bits. */
static int64_t width_of(sqlite3_context *context, sqlite3_value *value)
{
	uint64_t width = (uintptr_t)sqlite3_get_auxdata(context, 0);
	const char *why = "the width comes first, and is above 0: '1s', '5m' or nanoseconds";
	char *message;

	if (width)
		return (int64_t)width;
	if (sqlite3_value_type(value) != SQLITE_TEXT)
		width = (uint64_t)sqlite3_value_int64(value);
	else if (fr_parse_duration((const char *)sqlite3_value_text(value), &width))
		why = frec_error();
	if (width && width < BUCKET_MAX) {
		sqlite3_set_auxdata(context, 0, (void *)(uintptr_t)width, NULL);
		return (int64_t)width;
	}
	message = must(sqlite3_mprintf("time_bucket(width, time): %s", why));
	sqlite3_result_error(context, message, -1);
	sqlite3_free(message);
	return 0;
}

static void time_bucket(sqlite3_context *context, int count, sqlite3_value **arguments)
{
	int64_t width = width_of(context, arguments[0]);
	int kind = sqlite3_value_numeric_type(arguments[1]);
	struct cell start;

	(void)count;
	if (!width || kind == SQLITE_NULL)
		return;
	if (kind != SQLITE_INTEGER && kind != SQLITE_FLOAT) {
		sqlite3_result_error(context,
				     "time_bucket(width, time): the width comes first, and the time"
				     " is in nanoseconds",
				     -1);
		return;
	}
	start = bucket_of(width, sqlite3_value_int64(arguments[1]));
	if (start.kind != CELL_NULL)
		sqlite3_result_int64(context, start.integer);
}

int attach_functions(sqlite3 *db, const sqlite3_api_routines *api)
{
	const int pure = SQLITE_UTF8 | SQLITE_DETERMINISTIC | SQLITE_INNOCUOUS;
	int code;

	SQLITE_EXTENSION_INIT2(api)
	code = sqlite3_create_function(db, "percentile", 2, pure, NULL, NULL, percentile_step,
				       percentile_final);
	if (!code)
		code = sqlite3_create_function(db, "nth_largest", 2, pure, NULL, NULL,
					       nth_largest_step, nth_largest_final);
	if (!code)
		code = sqlite3_create_function(db, "time_bucket", 2, pure, NULL, time_bucket, NULL,
					       NULL);
	if (!code)
		code = sqlite3_create_function(db, "frame", 2, pure, NULL, frame_function, NULL,
					       NULL);
	return code ? code : sqlite3_create_module(db, "frames", &frame_rows_module, NULL);
}

/* With SQLite's own formats. */
static int run(sqlite3 *db, const char *format, ...)
{
	va_list arguments;
	char *sql;
	int code;

	va_start(arguments, format);
	sql = must(sqlite3_vmprintf(format, arguments));
	va_end(arguments);
	code = sqlite3_exec(db, sql, NULL, NULL, NULL);
	sqlite3_free(sql);
	return code;
}

static void copy_row(void *context, const struct cell *row)
{
	struct copy *copy = context;

	if (copy->code)
		return;
	for (size_t i = 0; i < copy->column_count; i++)
		bind_cell(copy->insert, (int)i + 1, row[i]);
	sqlite3_step(copy->insert);
	copy->code = sqlite3_reset(copy->insert);
}

static int copy_table(sqlite3 *db, const char *schema, struct tables *tables,
		      const struct index_table *table, bool filled)
{
	static const char marks[2 * INDEX_COLUMNS_MAX] = "?,?,?,?,?,?,?,?,?";
	struct copy copy = { .column_count = table->column_count };
	char *sql = must(sqlite3_mprintf("INSERT INTO %s.%s VALUES (%.*s)", schema, table->name,
					 2 * (int)table->column_count - 1, marks));

	copy.code = run(db, "CREATE TABLE %s.%s %s", schema, table->name, table->definition);
	if (!copy.code)
		copy.code = sqlite3_prepare_v2(db, sql, -1, &copy.insert, NULL);
	if (!copy.code && filled)
		tables_each_row(tables, table, copy_row, &copy);
	sqlite3_finalize(copy.insert);
	sqlite3_free(sql);
	return copy.code;
}

int attach_tables(sqlite3 *db, const char *schema, struct tables *tables, const char *sql)
{
	struct catalog *catalog = &tables->catalog;
	int code = run(db, "SAVEPOINT flightrec"), status;

	for (size_t i = 0; i < FR_COUNT(index_tables) && !code; i++)
		code = copy_table(db, schema, tables, &index_tables[i],
				  !sql || strcasestr(sql, index_tables[i].name));
	status = tables_release_index(tables);
	if (!code && !status)
		code = sqlite3_create_module(db, "flightrec", &events_module, catalog);
	for (size_t i = 0; i < catalog->table_count && !code && !status; i++)
		code = run(db, "CREATE VIRTUAL TABLE %s.\"%w\" USING flightrec (%d)", schema,
			   catalog->tables[i]->name, (int)i);
	if (code)
		status = report(STATUS_FAILED, "cannot make the tables: %s", sqlite3_errmsg(db));
	run(db, "RELEASE flightrec");
	return status;
}
