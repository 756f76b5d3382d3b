/* repository/shadows.h - keeps what all of a repository's recordings hold in shared memory within
 * one budget, while their chunks cannot go to disk.
 *
 * Threads: any, in any number of processes.
 * Signals: not safe.
 */
#ifndef FR_SHADOWS_H
#define FR_SHADOWS_H

#include "repository/site.h"

struct fr_shadows_run {
	const struct fr_site *site;
	uint64_t budget;
	/* Just before a dead recording's chunk is removed. */
	void (*dropping)(void *context, const struct fr_folder *folder, uint64_t number);
	void *context;
};

/* Removes the oldest chunks of dead recordings, until the rest fits beside those of the live ones.
 * Returns how many live recordings share the budget, the site's own included. */
uint64_t fr_shadows_trim(const struct fr_shadows_run *run);

#endif
