/* recctl/rewrite/save.h - writes a source, through the rewriter, to one file.
 *
 * A name that ends in .lz4 or .gz is compressed, each chunk as a frame of its own. The source
 * itself is refused as the output.
 *
 * Threads: one.
 * Signals: not safe.
 */
#ifndef RECCTL_REWRITE_SAVE_H
#define RECCTL_REWRITE_SAVE_H

#include "recctl/output/target.h"
#include "recctl/rewrite/rewrite.h"
#include "storage/memory.h"

#include <limits.h>
#include <stdio.h>

struct save {
	/* The caller sets these, and leaves the rest zero. */
	const char *source;
	const char *output; /* NULL: named after the service and the time */
	struct range range;
	struct scrub *scrub; /* or NULL */

	struct target target;
	char default_name[NAME_MAX];
	void (*pack)(struct fr_bytes *out, const uint8_t *chunk, size_t size);
	FILE *held; /* for a target that cannot take back what it was given */
	int input;  /* the source's exit status */
	uint64_t chunks;
	uint64_t events;
	uint64_t bytes;
};

/* These return an exit status. What is scrubbed reaches nobody before save_commit(). */
int save_write(struct save *save);
int save_commit(struct save *save);

/* Refuses an output that is the source, under any name, or a file of a recording. */
int protect_source(const char *source, const char *output);

/* Where messages about the file go. */
FILE *save_messages(const struct save *save);

/* Says what was written if `status` is 0, discards it otherwise, and returns the exit status. */
int save_close(struct save *save, int status);

#endif
