/* checkpoint/unwind/ranges.h - ranges of addresses, of which a later one hides what it overlaps.
 *
 * Threads:   one fr_ranges belongs to one thread at a time.
 * Signals:   safe.
 * When full: those that were added or found longest ago are dropped.
 */
#ifndef FR_RANGES_H
#define FR_RANGES_H

#include "storage/memory.h"

/* Of the ranges that are not hidden, so many are always kept, and never more than twice that. */
#define FR_RANGES_KEPT ((size_t)1 << 17)
#define FR_RANGES_MAX (2 * FR_RANGES_KEPT)

/* All zero is empty. */
struct fr_ranges {
	struct fr_bytes runs, spare;
	size_t ends[32]; /* Of each run, the oldest first, in ranges. */
	size_t run_count;
	uint64_t clock;
};

/* `end` is above `start`, and `value` is not 0. False if memory ran out: all is then forgotten. */
bool fr_ranges_add(struct fr_ranges *ranges, uint64_t start, uint64_t end, uint64_t value);

/* The value of the latest range that holds the address, or 0. */
uint64_t fr_ranges_find(struct fr_ranges *ranges, uint64_t address);

/* Gives back the memory that only adding needs. */
void fr_ranges_rest(struct fr_ranges *ranges);

/* Leaves it empty. */
void fr_ranges_free(struct fr_ranges *ranges);

#endif
