/* recctl/agent/throttler.h - decides which profile is taken next, when, and for how long.
 *
 * Each interval has one round of each kind, in a random order and from a random offset, so that a
 * fleet's rounds neither coincide nor keep step with what a service does every minute.
 *
 * Threads: one.
 * Signals: not safe.
 */
#ifndef RECCTL_THROTTLER_H
#define RECCTL_THROTTLER_H

#include "recctl/agent/plan.h"

struct turn {
	enum profile_kind kind;
	int64_t start; /* by fr_now(); it may have passed */
	int64_t duration;
};

struct throttler {
	const struct plan *plan;
	size_t intervals; /* that have begun */
	int64_t next_interval;
	int64_t next_start;
	enum profile_kind left[ROUND_KINDS];
	size_t left_count;
};

void throttler_begin(struct throttler *throttler, const struct plan *plan);

/* Returns false once the plan's rounds are over. */
bool throttler_next(struct throttler *throttler, struct turn *turn);

/* How much of an interval its rounds take. */
int64_t throttler_busy_time(const struct plan *plan);

/* The heap is never switched on, so its round reads the past and takes no time. */
static inline bool is_switched(enum profile_kind kind)
{
	return kind != PROFILE_HEAP;
}

#endif
