/* recctl/sql/attach.c - see attach.h.
 *
 * The index's rows are copied, so that a long query does not keep the recorder from updating it.
 */
#include "recctl/sql/attach.h"

#include "recctl/report.h"
#include "recctl/sql/module.h"

#include <stdarg.h>

SQLITE_EXTENSION_INIT1

struct copy {
	sqlite3_stmt *insert;
	size_t column_count;
	int code;
};

int attach_functions(sqlite3 *db, char **error, const sqlite3_api_routines *api)
{
	const int pure = SQLITE_UTF8 | SQLITE_DETERMINISTIC | SQLITE_INNOCUOUS;
	int code;

	SQLITE_EXTENSION_INIT2(api)
	/* An older one's table of functions ends before some that we call. */
	if (sqlite3_libversion_number() < SQLITE_NEEDED) {
		*error = sqlite3_mprintf(
			"this build of flightrec needs SQLite 3.%d or later, not %s",
			SQLITE_NEEDED / 1000 % 1000, sqlite3_libversion());
		return SQLITE_ERROR;
	}
	code = sqlite3_create_function(db, "percentile", 2, pure, NULL, NULL, percentile_step,
				       percentile_final);
	if (!code)
		code = sqlite3_create_function(db, "nth_largest", 2, pure, NULL, NULL,
					       nth_largest_step, nth_largest_final);
	if (!code)
		code = sqlite3_create_function(db, "time_bucket", 2, pure, NULL,
					       time_bucket_function, NULL, NULL);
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
