/* recctl/views/intervals.h - what the busiest interval had more of than the others.
 *
 * Memory is bounded: when there are too many sums, intervals become twice as long.
 *
 * Threads: one.
 * Signals: not safe.
 */
#ifndef RECCTL_INTERVALS_H
#define RECCTL_INTERVALS_H

#include "recctl/views/causes.h"

struct intervals {
	int64_t width_ns;
	bool chosen; /* the width is the user's */
	struct names keys;
	struct fr_bytes sums;
};

/* `width_ns` may be 0. */
void intervals_init(struct intervals *intervals, int64_t width_ns);
void intervals_free(struct intervals *intervals);

void intervals_add(struct intervals *intervals, const struct causes *causes,
		   const struct trace *trace);

/* Returns false, with nothing printed, if there are no two intervals to compare. */
bool intervals_print(struct intervals *intervals, const struct view *view, struct causes *causes,
		     const struct profile_totals *totals);

#endif
