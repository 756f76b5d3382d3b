/* recctl/sql/grouping.h - puts a scan's rows in the order of some of their columns, for GROUP BY.
 *
 * SQLite sorts every row, which takes most of such a query's time. Here rows are gathered by key
 * in a hash table, and only the distinct keys are sorted. A few megabytes at a time go to a
 * temporary file as a run, and the runs are merged, so memory stays the same for any input.
 *
 * Threads: one.
 * Signals: not safe.
 */
#ifndef RECCTL_GROUPING_H
#define RECCTL_GROUPING_H

#include "recctl/sql/scan.h"

#define GROUP_KEYS_MAX 8

struct group_order {
	size_t count;
	uint16_t columns[GROUP_KEYS_MAX];
	bool descending[GROUP_KEYS_MAX];
};

struct grouping;

/* `used` has a flag for each of the table's columns; the others read as null. */
struct grouping *grouping_open(const struct group_order *order, const bool *used, size_t columns);
void grouping_close(struct grouping *grouping);

/* Takes all of the scan's rows. Returns 0, or a negative errno and says why in frec_error(). */
int grouping_fill(struct grouping *grouping, struct scan *scan);

/* Returns 1 for a row, 0 at the end, or as above. */
int grouping_next(struct grouping *grouping);

/* The row's cells by column, and then its rowid. The array is the same for every row. */
const struct cell *grouping_row(const struct grouping *grouping);

#endif
