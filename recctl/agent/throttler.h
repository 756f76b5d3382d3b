/* recctl/agent/throttler.h - decides which profile is taken next, when, and for how long.
 *
 * Each interval has one round of each kind, in a random order and from a random offset, so that a
 * fleet's rounds neither coincide nor keep step with what a service does every minute.
 *
 * Pyroscope adds profiles up, so it must get totals for the whole interval. For it, each kind also
 * has a closing turn at the interval's end, which reads the samplers that were on by themselves.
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
	struct range interval; /* by the wall clock */
	bool closing;
};

struct throttler {
	const struct plan *plan;
	size_t intervals; /* that have begun */
	int64_t next_interval;
	int64_t next_start;
	struct range interval;
	enum profile_kind left[ROUND_KINDS];
	size_t left_count;
	unsigned unclosed; /* 1 << kind, for each whose closing turn is to come */
};

void throttler_begin(struct throttler *throttler, const struct plan *plan);

/* Returns false once the plan's rounds are over. */
bool throttler_next(struct throttler *throttler, struct turn *turn);

/* The same, but it gives only the closing turns of the interval that has begun. */
bool throttler_next_closing(struct throttler *throttler, struct turn *turn);

/* Whether the plan has no further interval. */
bool throttler_is_in_last(const struct throttler *throttler);

/* How much of an interval its rounds take. */
int64_t throttler_busy_time(const struct plan *plan);

static inline bool sends_totals(const struct plan *plan)
{
	return plan->pyroscope && !plan->once;
}

/* The heap is never switched on, so its round reads the past and takes no time. */
static inline bool is_switched(enum profile_kind kind)
{
	return kind != PROFILE_HEAP;
}

#endif
