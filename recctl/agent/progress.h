/* recctl/agent/progress.h - how far each recording has been sent, and what was lost unsent.
 *
 * The agent pins nothing, since a service's limits on disk are worth more than a backlog. So it
 * notes what it has seen, to be able to say what retention took.
 *
 * Threads: one.
 * Signals: not safe.
 */
#ifndef RECCTL_PROGRESS_H
#define RECCTL_PROGRESS_H

#include "recctl/agent/carrier.h"
#include "recctl/names.h"

/* How much a destination has been told of a recording. */
enum telling {
	TOLD_NOTHING,
	TOLD_LIVE,
	TOLD_DEAD, /* but not yet salvaged */
	TOLD_ALL,
};

/* A dump counts as a recording of one chunk, with its file's name for an id. */
struct progress {
	const char *id;
	const char *place;
	int64_t sent;  /* the last chunk that was sent, or given up */
	int64_t known; /* the last that was seen */
	int64_t end_ns;
	enum telling told;
};

/* Returns whether the ledger has it, and in that place. */
bool progress_load(struct ledger *ledger, const char *id, const char *place,
		   struct progress *progress);
void progress_save(struct ledger *ledger, const struct progress *progress);

/* Says that the chunks after `sent`, up to `last`, are lost to the destination. */
void progress_report_gap(const struct carrier *carrier, const struct progress *progress,
			 int64_t last);

/* Deals with all that was in the place and is not among the first `count` ids of `seen`. Returns
 * whether there was a gap. */
bool progress_sweep(struct carrier *carrier, const char *place, struct names *seen, size_t count);

#endif
