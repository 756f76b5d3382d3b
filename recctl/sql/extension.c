/* recctl/sql/extension.c - the loadable extension: our functions, and flightrec_open(SOURCE).
 *
 * Threads: one at a time, over all connections: the code beneath is recctl's.
 * Signals: not safe.
 */
#include "recctl/output/put.h"
#include "recctl/sql/api.h"
#include "recctl/sql/attach.h"

#include <stdlib.h>

/* Freed with the connection's functions, which is after its tables. */
struct opened {
	struct tables tables;
	char *name; /* NULL until a source is open */
};

static void release(void *context)
{
	struct opened *opened = context;

	if (opened->name)
		tables_close(&opened->tables);
	free(opened->name);
	free(opened);
}

static int open_source(sqlite3 *db, struct opened *opened, const char *name, const char *styles)
{
	struct style style = { 0 };
	int status;

	if (opened->name)
		return report(STATUS_FAILED, "this connection has %s open; make another for %s",
			      opened->name, name);
	if (styles && style_parse(styles, &style.bits))
		return STATUS_USAGE;
	opened->name = must(strdup(name));
	status = tables_open(&opened->tables, opened->name, &RANGE_ALL, &style, false);
	if (!status)
		return attach_tables(db, "temp", &opened->tables, NULL);
	free(opened->name);
	opened->name = NULL;
	return status;
}

static void flightrec_open(sqlite3_context *context, int count, sqlite3_value **arguments)
{
	struct opened *opened = sqlite3_user_data(context);
	const char *name = count ? (const char *)sqlite3_value_text(arguments[0]) : NULL;
	const char *styles = count > 1 ? (const char *)sqlite3_value_text(arguments[1]) : NULL;
	struct fr_bytes said = { 0 };
	int status;

	if (!name || count > 2) {
		sqlite3_result_error(context, "flightrec_open takes a SOURCE, and perhaps a STYLE",
				     -1);
		return;
	}
	report_divert(&said);
	status = open_source(sqlite3_context_db_handle(context), opened, name, styles);
	report_divert(NULL);
	if (status) {
		sqlite3_result_error(context, (const char *)said.data, (int)said.size - 1);
	} else {
		if (said.size)
			fwrite(said.data, 1, said.size, stderr);
		sqlite3_result_int64(context, opened->tables.catalog.tables[0]->rows);
	}
	fr_bytes_free(&said);
}

__attribute__((visibility("default"))) int sqlite3_flightrec_init(sqlite3 *db, char **error,
								  const sqlite3_api_routines *api);

int sqlite3_flightrec_init(sqlite3 *db, char **error, const sqlite3_api_routines *api)
{
	sqlite3_stmt *probe;
	int code;

	/* Replacing the function would free the source from under its tables. */
	if (api->prepare_v2(db, "SELECT flightrec_open()", -1, &probe, NULL) == SQLITE_OK)
		return api->finalize(probe);
	code = attach_functions(db, error, api);
	if (code)
		return code;
	return sqlite3_create_function_v2(db, "flightrec_open", -1, SQLITE_UTF8 | SQLITE_DIRECTONLY,
					  must(calloc(1, sizeof(struct opened))), flightrec_open,
					  NULL, NULL, release);
}
