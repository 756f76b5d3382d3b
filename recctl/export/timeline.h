/* recctl/export/timeline.h - sums over time in a fixed number of buckets, however long the time.
 *
 * Bucket n begins n widths after 1970. The width starts at a millisecond and doubles whenever the
 * time that is covered would not fit, so the input can come in one pass and in any order.
 *
 * Threads: one.
 * Signals: not safe.
 */
#ifndef RECCTL_TIMELINE_H
#define RECCTL_TIMELINE_H

#include "storage/memory.h"

#define TIMELINE_BUCKETS 2048

enum series {
	SERIES_CPU,    /* nanoseconds */
	SERIES_MEMORY, /* bytes times nanoseconds */
	SERIES_EVENTS,
	SERIES_LOST,
	SERIES_COUNT,
};

/* All zero is an empty timeline. */
struct timeline {
	unsigned doublings;
	int64_t first; /* the buckets that are covered, if there are any */
	int64_t count;
	double sums[SERIES_COUNT][TIMELINE_BUCKETS]; /* by bucket, modulo their number */
};

int64_t timeline_width(const struct timeline *timeline);

/* Covers the time, and returns its bucket. */
int64_t timeline_cover(struct timeline *timeline, int64_t ns);
/* Doubles the width. */
void timeline_coarsen(struct timeline *timeline);

/* How much of the time from `start` to `end`, which is covered, lies in the bucket. */
int64_t timeline_overlap(const struct timeline *timeline, int64_t bucket, int64_t start,
			 int64_t end);

void timeline_add(struct timeline *timeline, enum series series, int64_t ns, double amount);
/* Adds `rate` for each nanosecond. */
void timeline_spread(struct timeline *timeline, enum series series, int64_t start, int64_t end,
		     double rate);

/* The members origin, step, buckets and series of the page's data. */
void put_timeline(struct fr_bytes *out, const struct timeline *timeline);

#endif
