/* recctl/sql/tables.h - opens a SOURCE for SQL: the rows of its index, and a catalog of its events.
 *
 * The tables are in memory. They begin as a copy of the repository's index if that can be brought
 * up to date, and get the rest from the chunks: the open ones and those that are not on disk, or
 * all of them for a file and for a reader without write access. They show the source as it was on
 * opening.
 *
 * Threads: one.
 * Signals: not safe.
 */
#ifndef RECCTL_TABLES_H
#define RECCTL_TABLES_H

#include "recctl/sql/catalog.h"
#include "recctl/sql/cell.h"
#include "repository/index/index.h"

#define TABLES_BUSY_MS 2000
#define INDEX_COLUMNS_MAX 9

struct index_table {
	const char *name;
	const char *definition; /* what follows the name in CREATE TABLE */
	const char *select;
	size_t column_count;
};

extern const struct index_table index_tables[4];

struct tables {
	struct catalog catalog;
	struct scope scope;
	struct fr_database index;
	bool has_index;
	bool damaged;
};

/* Returns an exit status. Only chunks that overlap the range count. The rows of the index last
 * until tables_release_index() or tables_close(). */
int tables_open(struct tables *tables, const char *name, const struct range *range,
		const struct style *style, bool progress);
void tables_each_row(struct tables *tables, const struct index_table *table,
		     void (*take)(void *context, const struct cell *row), void *context);
/* Returns an exit status for the reading of the index. */
int tables_release_index(struct tables *tables);

/* Returns the exit status that the input has earned. */
int tables_close(struct tables *tables);

/* Brings the repository's index into agreement with its files, as its owner. Returns 0, or a
 * negative errno and says why in frec_error(). */
int tables_update(const struct scope *scope, bool rebuild, bool *damaged);

#endif
