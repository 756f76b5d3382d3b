/* repository/recover.h - finishes the recordings whose process is gone.
 *
 * It salvages the arena, repairs and stores the chunks, writes the crash dump if one is due, marks
 * the recording and frees its shared memory. Each step may be repeated, so a recovery that is
 * itself killed loses nothing.
 *
 * Threads: any, in any number of processes; a lock on the home lets one in at a time.
 * Signals: not safe.
 */
#ifndef FR_RECOVER_H
#define FR_RECOVER_H

#include "repository/survey.h"

struct fr_recovered {
	const struct fr_identity *identity;
	int err; /* if not 0, it was left for later */
	enum fr_state state;
	bool had_arena;
	bool damaged; /* the arena, or a chunk */
	bool empty;   /* and so it was removed */
};

struct fr_recovery {
	const char *path;   /* the repository's; it is made if a recording in memory needs it */
	const char *arenas; /* searched beside the default one; may be NULL */
	int64_t patience;   /* with another process that is recovering or reading */
	void (*report)(void *context, const struct fr_recovered *recovered); /* may be NULL */
	void *context;
	bool also_others; /* this user's other repositories, if their arenas have long been dead */
};

/* `repository` may be negative if it does not exist. Returns how many were recovered. */
int fr_recover(int repository, const struct fr_recovery *recovery);

/* One step of that: turns what a dead process's arena holds into chunks in that place. `result`
 * must have the identity. */
int fr_recover_arena(const struct fr_folder *folder, enum fr_place place,
		     struct fr_recovered *result);

#endif
