/* recctl/sql/lookup.h - an indexed copy of a table, for the inner loop of a join or a subquery.
 *
 * It holds the columns that one plan uses, in a temporary database on disk. Each stack is kept
 * once.
 *
 * Threads: one.
 * Signals: not safe.
 */
#ifndef RECCTL_LOOKUP_H
#define RECCTL_LOOKUP_H

#include "recctl/sql/plan.h"

/* All zero is one that has not been built. */
struct lookup {
	sqlite3 *db;
	sqlite3_stmt *idle;
	unsigned idle_terms;
};

/* One cursor's rows. A row's cells are in `statement`, by column, and then its rowid. */
struct found {
	struct lookup *lookup;
	sqlite3_stmt *statement;
	unsigned terms; /* a bit for each of the plan's that it tests */
};

/* What building it costs, in the catalog's unit. */
int64_t lookup_price(const struct event_table *table);

/* These return an SQLite code. */
int lookup_build(struct lookup *lookup, const struct event_table *table, const struct plan *plan,
		 struct scan *scan);
int lookup_find(struct lookup *lookup, const struct event_table *table, const struct plan *plan,
		sqlite3_value **values, struct found *found);

/* Does nothing if it is all zero, and leaves it so. */
void lookup_release(struct found *found);
void lookup_close(struct lookup *lookup);

#endif
