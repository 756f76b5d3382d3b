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
	bool was_off; /* its sampler; also set for a process that has ended */
	bool lent;
};

struct round {
	enum profile_kind kind;
	struct turn turn;
	struct range range;	  /* that was sampled */
	struct subject *subjects; /* those of one service, host and build lie together */
	size_t count;
};

/* Returns when the turn is over, or the job is paused or stopped, with the settings put back. */
void round_take(struct round *round, struct places *places, const struct turn *turn);
/* For a closing turn. Switches nothing on. Its subjects are all that may have samples in the
 * interval, ended ones too, but for those whose sampler `earlier` switched on. */
void round_close(struct round *round, struct places *places, const struct turn *turn,
		 const struct round *earlier);
void round_free(struct round *round);

/* Whether a subject's sampler was on by itself. */
bool round_found_any_on(const struct round *round);

/* How many subjects, from that one on, belong together. */
size_t round_group(const struct round *round, size_t first);

#endif
