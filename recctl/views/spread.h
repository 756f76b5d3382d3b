/* recctl/views/spread.h - the distribution of durations, to within 1%, in bounded memory.
 *
 * Threads: one.
 * Signals: not safe.
 */
#ifndef RECCTL_SPREAD_H
#define RECCTL_SPREAD_H

#include "storage/memory.h"

/* All zero at first. Free `bins` at the end. */
struct spread {
	uint64_t count;
	double sum_ns;
	struct fr_bytes bins;
};

void spread_add(struct spread *spread, int64_t ns);

/* The least duration that this fraction of them does not exceed. There must be one. */
double spread_at(const struct spread *spread, double fraction);

#endif
