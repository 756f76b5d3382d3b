/* repository/retention.h - keeps the whole repository within its size and its age.
 *
 * It goes by the files, not the index, which may be locked or damaged. A full scan is repeated as
 * often as 2% of the time allows, or once this process has written much; in between, it adds its
 * own chunks to the last one.
 *
 * All live recordings share the size. Each run makes room for what they are about to write, and
 * grants this one its part of that room, beyond which it must not write until the next run.
 *
 * The oldest files go first, but for these, which go only when nothing else is left:
 *  - the newest dumps, up to a quarter of the size;
 *  - the chunks of a recording that ran beside this one and has less than half of an even share.
 * The first and the latest crash dump are kept. Chunks that a reader has pinned, by a shared flock
 * on their directory, are kept until the repository is twice its size.
 *
 * A file's age comes from its time of modification, which recordings set by a clock that is never
 * stepped.
 *
 * Threads: one for each fr_retention; any number of processes.
 * Signals: not safe.
 */
#ifndef FR_RETENTION_H
#define FR_RETENTION_H

#include "repository/site.h"

/* All zero at first. */
struct fr_retention {
	struct fr_bytes items;	/* what may be removed, oldest first */
	struct fr_bytes owners; /* that they belong to */
	size_t first;		/* of the items that are left */
	uint64_t bytes;		/* of all files but the open chunks of live recordings */
	uint64_t open_bytes;	/* of those, in other processes */
	uint64_t added;		/* by this process, since the scan */
	uint64_t live;		/* recordings, this one included */
	uint64_t beside;	/* those, and the ones that ended since this one began */
	int64_t next_scan;
};

struct fr_retention_run {
	const struct fr_site *site;
	uint64_t max_size;
	int64_t max_age;
	uint64_t chunk_size; /* the setting */
	uint64_t stored;     /* this recording's later chunks are left alone... */
	uint64_t unstored;   /* ...and take this many bytes */
	bool busy;	     /* it fills chunks fast, and needs more room ahead */
	bool ending;	     /* it writes no more */

	/* For each chunk that went; with number 0 for a dump or a whole recording. */
	void (*removed)(void *context, const char *id, uint64_t number);
	void *context;
};

/* The size at which each of so many live recordings ends a chunk. */
uint64_t fr_retention_chunk_size(uint64_t chunk_size, uint64_t max_size, uint64_t live);

/* Notes a chunk that this recording has just stored in its home. */
void fr_retention_add(struct fr_retention *retention, uint64_t number, uint64_t bytes);

/* Makes the next run scan again. */
void fr_retention_forget(struct fr_retention *retention);

/* Returns how many bytes this recording may write before the next run. */
uint64_t fr_retention_apply(struct fr_retention *retention, const struct fr_retention_run *run);
void fr_retention_free(struct fr_retention *retention);

#endif
