/* recctl/sql/plan.h - how a statement uses an event table, as agreed with SQLite's planner.
 *
 * SQLite tests every condition again, so a plan may give too many rows but never too few.
 *
 * Threads: one.
 * Signals: not safe.
 */
#ifndef RECCTL_PLAN_H
#define RECCTL_PLAN_H

#include "recctl/sql/api.h"
#include "recctl/sql/grouping.h"

#define PLAN_TERMS_MAX 16

/* Plans are compared as bytes. */
struct plan {
	uint64_t used; /* SQLite's mask: the last bit stands for all later columns */
	struct group_order order;
	size_t term_count;
	struct term {
		uint16_t column;
		uint16_t op; /* SQLITE_INDEX_CONSTRAINT_... */
	} terms[PLAN_TERMS_MAX];
};

static inline bool plan_uses(const struct plan *plan, size_t column)
{
	return plan->used >> FR_MIN(column, 63) & 1;
}

/* Also fills in the outputs of `info`, but for idxNum. */
void plan_choose(const struct event_table *table, sqlite3_index_info *info, struct plan *plan);

/* If a time or a span is compared with text that is no number: a message, for sqlite3_free(). */
char *plan_mistake(const struct plan *plan, sqlite3_value **values);

/* From the terms' values: the arguments of scan_restart(). */
const struct event_table *plan_bounds(const struct catalog *catalog,
				      const struct event_table *table, const struct plan *plan,
				      sqlite3_value **values, struct bounds *bounds);

#endif
