/* storage/tally.h - how far the drain has got with one buffer or counter.
 *
 * The drain proposes a new value under the number of its next commit. The one store that makes
 * that commit so makes every proposal count at once, and a kill at any moment leaves all tallies
 * in agreement with the committed length of the chunk.
 *
 * Threads: only the drain writes. Part of the arena's layout.
 * Signals: safe.
 */
#ifndef FR_TALLY_H
#define FR_TALLY_H

#include <stdatomic.h>
#include <stdint.h>

struct fr_tally {
	uint64_t before;
	uint64_t after;
	uint64_t commit; /* from which on `after` holds */
};

static inline uint64_t fr_tally_read(const struct fr_tally *tally, uint64_t commits)
{
	return tally->commit <= commits ? tally->after : tally->before;
}

static inline void fr_tally_propose(struct fr_tally *tally, uint64_t value, uint64_t commits)
{
	/* Release fences [salvage]: whoever reads a stopped process's arena must find the stores
	 * done in this order, for the value read not to change. */
	tally->before = fr_tally_read(tally, commits);
	atomic_signal_fence(memory_order_release);
	tally->commit = commits + 1;
	atomic_signal_fence(memory_order_release);
	tally->after = value;
}

static inline void fr_tally_withdraw(struct fr_tally *tally)
{
	tally->after = tally->before;
}

#endif
