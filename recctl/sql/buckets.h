/* recctl/sql/buckets.h - makes GROUP BY time_bucket('1s', start_ns) as quick as one by a column.
 *
 * SQLite tells a table what the rows are grouped by only if that is columns, and otherwise sorts
 * them all itself. So the tables get a hidden column that is named as the call is written, and the
 * statement is prepared again with the call in double quotes.
 *
 * Threads: one.
 * Signals: not safe.
 */
#ifndef RECCTL_BUCKETS_H
#define RECCTL_BUCKETS_H

#include "recctl/sql/session.h"

/* Returns a statement that means the same: this one, or another after finalizing this one. */
sqlite3_stmt *buckets_as_columns(struct session *session, sqlite3_stmt *statement);

#endif
