/* recctl/sql/attach.h - gives a connection our functions, and the tables of a SOURCE.
 *
 * Threads: one.
 * Signals: not safe.
 */
#ifndef RECCTL_ATTACH_H
#define RECCTL_ATTACH_H

#include "recctl/sql/tables.h"

/* Comes first, with the functions of the SQLite that `db` belongs to. Returns an SQLite code. */
int attach_functions(sqlite3 *db, char **error, const sqlite3_api_routines *api);

/* Makes them in that schema, and releases the index. `tables` must outlive the connection. Returns
 * an exit status. If `sql` is the only statement to come, and not NULL, the index's tables that it
 * does not name stay empty. */
int attach_tables(sqlite3 *db, const char *schema, struct tables *tables, const char *sql);

#endif
