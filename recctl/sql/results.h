/* recctl/sql/results.h - writes a statement's rows as a table on standard output.
 *
 * Threads: one.
 * Signals: not safe.
 */
#ifndef RECCTL_RESULTS_H
#define RECCTL_RESULTS_H

#include "recctl/output/table.h"
#include "recctl/sql/session.h"

/* Finalizes the statement, and returns an exit status. A view's table has whole nanoseconds; when
 * aligned, it has headings in capitals and no empty columns. */
int results_show(struct session *session, sqlite3_stmt *statement, enum table_format format,
		 bool is_view);

/* Every table's name, size and columns. Returns an exit status. */
int results_show_tables(struct session *session, enum table_format format);

#endif
