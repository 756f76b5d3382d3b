/* recctl/sql/api.h - SQLite as an extension sees it.
 *
 * A program that loads the extension may have its own copy of SQLite, so all that touches its
 * connection calls through the table of functions that it hands over. Files that include this
 * never touch the index, which belongs to the copy that we link.
 *
 * Threads: one.
 * Signals: not safe.
 */
#ifndef RECCTL_SQL_API_H
#define RECCTL_SQL_API_H

#include "recctl/sql/cell.h"

#include <sqlite3ext.h>

SQLITE_EXTENSION_INIT3

/* These only help to choose a quicker plan. */
#if SQLITE_VERSION_NUMBER < 3038000
#define SQLITE_NEEDED 3031000
#define sqlite3_vtab_distinct(info) 0
#define sqlite3_vtab_in(info, term, handle) 0
#define sqlite3_vtab_rhs_value(info, term, value) ((void)(value), SQLITE_NOTFOUND)
#else
#define SQLITE_NEEDED 3038000
#endif

static inline int bind_cell(sqlite3_stmt *statement, int index, struct cell cell)
{
	switch (cell.kind) {
	case CELL_INTEGER:
		return sqlite3_bind_int64(statement, index, cell.integer);
	case CELL_REAL:
		return sqlite3_bind_double(statement, index, cell.real);
	case CELL_TEXT:
		return sqlite3_bind_text(statement, index, cell.text, (int)cell.length,
					 SQLITE_TRANSIENT);
	default:
		return sqlite3_bind_null(statement, index);
	}
}

#endif
