/* recctl/sql/session.c - see session.h. */
#include "recctl/sql/session.h"

#include "recctl/output/terminal.h"
#include "recctl/report.h"
#include "recctl/sql/attach.h"
#include "recctl/sql/buckets.h"
#include "recctl/sql/suggest.h"

#define PROGRESS_STEPS 100000

static int on_progress(void *context)
{
	const struct catalog *catalog = context;

	progress_show(catalog->done, catalog->total);
	return 0;
}

static int connect_session(struct session *session, const char *sql)
{
	int code, status;

	/* Our tables call SQLite as an extension does, and only this hands out its functions. */
	sqlite3_auto_extension((void (*)(void))attach_functions);
	code = sqlite3_open_v2(":memory:", &session->db,
			       SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL);
	sqlite3_reset_auto_extension();
	if (code)
		return report(STATUS_FAILED, "cannot start SQLite: %s",
			      sqlite3_errmsg(session->db));
	status = attach_tables(session->db, "main", &session->tables, sql);
	/* The cache's size is also how much a sort holds before it uses a file. SQLite's
	 * threads only sort and merge, and never call us. */
	sqlite3_exec(session->db,
		     "PRAGMA cache_size = -4096; PRAGMA threads = 2; PRAGMA query_only = ON", NULL,
		     NULL, NULL);
	/* ATTACH would count as reading, and yet can make a file. */
	sqlite3_limit(session->db, SQLITE_LIMIT_ATTACHED, 0);
	/* Or a mistyped "column" would be taken for a string. */
	sqlite3_db_config(session->db, SQLITE_DBCONFIG_DQS_DML, 0, NULL);
	sqlite3_progress_handler(session->db, PROGRESS_STEPS, on_progress,
				 &session->tables.catalog);
	return status;
}

int session_open(struct session *session, const char *source, const struct range *range,
		 const struct style *style, const char *sql)
{
	int status;

	/* Counting its memory takes SQLite a lock for each allocation. */
	sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
	status = tables_open(&session->tables, source, range, style, true);
	if (status)
		return status;
	status = connect_session(session, sql);
	return status ? session_close(session, status) : STATUS_OK;
}

int session_close(struct session *session, int status)
{
	int earned;

	progress_clear();
	sqlite3_close(session->db);
	earned = tables_close(&session->tables);
	return status ? status : earned;
}

void session_renew_table(struct session *session, size_t number)
{
	const char *name = session->tables.catalog.tables[number]->name;
	char *script = must(sqlite3_mprintf("PRAGMA query_only = OFF; DROP TABLE \"%w\";"
					    "CREATE VIRTUAL TABLE \"%w\" USING flightrec (%d)",
					    name, name, (int)number));

	sqlite3_exec(session->db, script, NULL, NULL, NULL);
	sqlite3_exec(session->db, "PRAGMA query_only = ON", NULL, NULL, NULL);
	sqlite3_free(script);
}

static int refuse(struct session *session, const char *sql)
{
	const char *why = sqlite3_errmsg(session->db);

	if (strstr(why, "may not be modified"))
		return report(STATUS_FAILED, "a query can only read");
	report(0, "the query is wrong: %s", why);
	suggest_for_error(session, sql, why);
	return STATUS_FAILED;
}

int session_prepare(struct session *session, const char *sql, sqlite3_stmt **statement)
{
	sqlite3_stmt *second = NULL;
	const char *rest;
	int status = STATUS_OK;

	if (sqlite3_prepare_v2(session->db, sql, -1, statement, &rest) != SQLITE_OK)
		return refuse(session, sql);
	if (!*statement)
		status = report(STATUS_USAGE, "the query is empty");
	else if (sqlite3_prepare_v2(session->db, rest, -1, &second, NULL) != SQLITE_OK || second)
		status =
			report(STATUS_USAGE, "a query is one statement, and '%s' follows it", rest);
	else if (!sqlite3_stmt_readonly(*statement))
		status = report(STATUS_FAILED, "a query can only read");
	sqlite3_finalize(second);
	if (status) {
		sqlite3_finalize(*statement);
		*statement = NULL;
	} else {
		*statement = buckets_as_columns(session, *statement);
	}
	return status;
}

int session_finish(sqlite3_stmt *statement, int code)
{
	int status = STATUS_OK;

	if (code != SQLITE_DONE && code != SQLITE_ROW)
		status = report(STATUS_FAILED, "the query failed: %s",
				sqlite3_errmsg(sqlite3_db_handle(statement)));
	sqlite3_finalize(statement);
	return status;
}
