/* recctl/sql/tables.h - gives a SOURCE the tables of the index.
 *
 * A repository's own index serves if it can be brought up to date. Otherwise the same tables are
 * built in memory from the chunks: for a file, a reader without write access, a frozen process,
 * and chunks that are not on disk.
 *
 * Threads: one.
 * Signals: not safe.
 */
#ifndef RECCTL_TABLES_H
#define RECCTL_TABLES_H

#include "recctl/source/scope.h"
#include "repository/index/index.h"

#define TABLES_BUSY_MS 2000

struct tables {
	struct fr_database database;
	struct scope scope;
	bool damaged;
};

/* Returns an exit status. Until tables_close(), root acts as the repository's owner. */
int tables_open(struct tables *tables, const char *name);
void tables_close(struct tables *tables);

/* Brings the repository's index up to this moment, as its owner. Returns 0, or a negative errno
 * and says why in frec_error(). */
int tables_update(const struct scope *scope, bool rebuild, bool *damaged);

#endif
