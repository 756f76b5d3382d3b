/* recctl/export/nesting.h - decides which spans can be drawn inside each other on their threads.
 *
 * Two spans cross if one begins within the other and ends after it. Those that are said to nest
 * never cross, also between batches. Once two of one type have crossed on a thread, as an event
 * loop's requests do, none of that type nests there: one that lies within another does so by
 * chance.
 *
 * Threads: one.
 * Signals: not safe.
 */
#ifndef RECCTL_NESTING_H
#define RECCTL_NESTING_H

#include "storage/map.h"
#include "storage/memory.h"

struct span {
	int64_t start;
	int64_t end;
	uint32_t thread; /* small numbers, which mean the same in every batch */
	uint32_t type;
	uint32_t index; /* the caller's */
	bool nests;	/* the result */
};

/* All zero at first. It grows with the threads, and not with the spans. */
struct nesting {
	struct fr_bytes pasts;	   /* by thread */
	struct fr_map overlapping; /* a thread and a type -> whether its spans have crossed */
	struct fr_bytes open;
	struct fr_bytes outermost;
};

/* Sorts the batch by thread and time, an outer span before what it holds. */
void nesting_decide(struct nesting *nesting, struct span *spans, size_t count);
void nesting_free(struct nesting *nesting);

#endif
