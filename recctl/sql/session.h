/* recctl/sql/session.h - recctl's own connection to the tables of a SOURCE, which can only read.
 *
 * Threads: one.
 * Signals: not safe.
 */
#ifndef RECCTL_SESSION_H
#define RECCTL_SESSION_H

#include "recctl/sql/tables.h"

struct session {
	sqlite3 *db;
	struct tables tables;
};

/* All return an exit status, having said what is wrong. `sql` is as for attach_tables(). */
int session_open(struct session *session, const char *source, const struct range *range,
		 const struct style *style, const char *sql);

/* Returns `status`, unless that is 0 and the input was damaged. */
int session_close(struct session *session, int status);

/* After the catalog's table has got a column. A failure shows when a statement is prepared. */
void session_renew_table(struct session *session, size_t number);

/* One statement that only reads. For a name that is not known it suggests the nearest. */
int session_prepare(struct session *session, const char *sql, sqlite3_stmt **statement);

/* Also finalizes it. `code` is the result of its last step. */
int session_finish(sqlite3_stmt *statement, int code);

#endif
