/* recctl/sql/scan.h - steps through a table's events in the order of their chunks.
 *
 * It holds one chunk at a time, reads none that the catalog rules out, and decodes an event only
 * as far as its cells are asked for.
 *
 * Threads: one.
 * Signals: not safe.
 */
#ifndef RECCTL_SCAN_H
#define RECCTL_SCAN_H

#include "recctl/sql/catalog.h"

/* What a row must satisfy. The bounds are inclusive. */
struct bounds {
	int64_t earliest; /* start */
	int64_t latest;
	int64_t shortest;
	bool timed;
};

#define BOUNDS_NONE ((struct bounds){ INT64_MIN, INT64_MAX, INT64_MIN, false })

struct scan;

struct scan *scan_open(struct catalog *catalog, const struct event_table *table);
void scan_close(struct scan *scan);

/* Goes back to before the first row. `only` is the scan's table, or, if that is the table of all
 * events, that of the one type which is wanted; NULL gives no rows. */
void scan_restart(struct scan *scan, const struct event_table *only, const struct bounds *bounds);
bool scan_next(struct scan *scan);

/* Text lasts until the next call. */
struct cell scan_cell(struct scan *scan, size_t column);

/* Much quicker than the cell: a number that within one chunk always stands for the same cell of
 * that column. False if there is none. */
bool scan_token(struct scan *scan, size_t column, uint64_t *token);

/* The chunk's number is in the upper 32 bits. */
int64_t scan_rowid(const struct scan *scan);

/* What the chunks that it has entered since the last call cost, as the catalog counts. */
int64_t scan_take_cost(struct scan *scan);

#endif
