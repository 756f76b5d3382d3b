/* recctl/sql/module.h - the virtual tables and the functions that we add to a connection.
 *
 * Threads: one.
 * Signals: not safe.
 */
#ifndef RECCTL_SQL_MODULE_H
#define RECCTL_SQL_MODULE_H

#include "recctl/sql/api.h"

/* Its client data is a catalog, and its one argument the number of a table in that. */
extern const sqlite3_module events_module;
extern const sqlite3_module frame_rows_module;

void percentile_step(sqlite3_context *context, int count, sqlite3_value **arguments);
void percentile_final(sqlite3_context *context);
void nth_largest_step(sqlite3_context *context, int count, sqlite3_value **arguments);
void nth_largest_final(sqlite3_context *context);
void time_bucket_function(sqlite3_context *context, int count, sqlite3_value **arguments);
void frame_function(sqlite3_context *context, int count, sqlite3_value **arguments);

#endif
