/* recctl/export/slowest.h - keeps a bounded number of slow events, from all types and all times.
 *
 * Of each type it keeps the slowest few, and the slowest in each slice of the timeline, so that any
 * range has its worst. If those are too many, every type gives up its quickest.
 *
 * Threads: one.
 * Signals: not safe.
 */
#ifndef RECCTL_SLOWEST_H
#define RECCTL_SLOWEST_H

#include "recctl/export/timeline.h"
#include "storage/map.h"

struct slow_event {
	int64_t start_ns;
	int64_t duration_ns;
	uint32_t type;	 /* a small number */
	uint32_t offset; /* of its record, while its chunk is in hand */
	char *text;	 /* the caller's to fill in from malloc, once the chunk has been read */
	size_t rank;
};

/* Set the timeline, and leave the rest zero. */
struct slowest {
	struct timeline *timeline;
	unsigned doublings; /* of the timeline, which `bests` goes by */
	struct fr_bytes events;
	struct fr_bytes bars; /* by type: the duration to beat, for a place among its slowest */
	struct fr_map bests;  /* a type and a slice -> the longest duration */
};

/* Whether the event has a chance. Only then need it be added. */
bool slowest_wants(struct slowest *slowest, const struct slow_event *event);
void slowest_add(struct slowest *slowest, const struct slow_event *event);

/* Lets go of those that have been outdone, and gives the rest, the slowest first. */
struct slow_event *slowest_settle(struct slowest *slowest, size_t *count);
void slowest_free(struct slowest *slowest);

#endif
