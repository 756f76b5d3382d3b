/* recctl/agent/round.h - has one kind of sampling on in every live process for a while.
 *
 * Threads: one.
 * Signals: not safe.
 */
#ifndef RECCTL_ROUND_H
#define RECCTL_ROUND_H

#include "recctl/agent/places.h"
#include "recctl/agent/throttler.h"

struct subject {
	struct fr_identity identity;
	bool was_off;
	bool lent;
};

struct round {
	enum profile_kind kind;
	struct range range;	  /* that was sampled */
	struct subject *subjects; /* those of one service, host and build lie together */
	size_t count;
};

/* Returns when the turn is over, or the job is paused or stopped, with the settings put back. */
void round_take(struct round *round, struct places *places, const struct turn *turn);
void round_free(struct round *round);

/* How many subjects, from that one on, belong together. */
size_t round_group(const struct round *round, size_t first);

#endif
