/* repository/retention.h - removes the oldest chunks and dumps of the whole repository.
 *
 * It goes by the files, not the index, which may be locked or damaged. A full scan is repeated as
 * often as 2% of the time allows; in between, this process adds its own chunks to the last one.
 *
 * A file's age comes from its time of modification, which recordings set by a clock that is never
 * stepped. The first and the latest crash dump are kept. Chunks that a reader has pinned, by a
 * shared flock on their directory, are kept until the repository is twice its size.
 *
 * Threads: one for each fr_retention; any number of processes.
 * Signals: not safe.
 */
#ifndef FR_RETENTION_H
#define FR_RETENTION_H

#include "repository/site.h"

/* All zero at first. */
struct fr_retention {
	struct fr_bytes items;	    /* what may be removed, oldest first */
	struct fr_bytes recordings; /* that they belong to */
	size_t first;		    /* of the items that are left */
	uint64_t bytes;		    /* of all files */
	int64_t next_scan;
};

struct fr_retention_run {
	const struct fr_site *site;
	uint64_t max_size;
	int64_t max_age;
	uint64_t stored;  /* this recording's later chunks are left alone... */
	uint64_t backlog; /* ...and take this many bytes */

	/* For each chunk that went; with number 0 for a dump or a whole recording. */
	void (*removed)(void *context, const char *id, uint64_t number);
	void *context;
};

/* Notes a chunk that this recording has just stored in its home. */
void fr_retention_add(struct fr_retention *retention, uint64_t number, uint64_t bytes);

/* Makes the next run scan again. */
void fr_retention_forget(struct fr_retention *retention);

void fr_retention_apply(struct fr_retention *retention, const struct fr_retention_run *run);
void fr_retention_free(struct fr_retention *retention);

#endif
