/* recctl/rewrite/meanings.h - notices a key that stands for something else than it did in an
 * earlier chunk of its recording. The JDK would go on showing the old value.
 *
 * Memory is bounded: it knows the previous chunk's constants, and up to MEANINGS_MAX earlier ones.
 *
 * Threads: one.
 * Signals: not safe.
 */
#ifndef RECCTL_REWRITE_MEANINGS_H
#define RECCTL_REWRITE_MEANINGS_H

#include "recctl/rewrite/types.h"
#include "repository/jfr/reader.h"

#define MEANINGS_MAX (1 << 18)

/* All zero knows nothing. */
struct meanings {
	struct fr_map values; /* hash of recording, type and key -> hash of the value */
};

bool meanings_hold(struct meanings *meanings, size_t recording, struct fr_jfr_chunk *chunk,
		   const struct file_type *types);
void meanings_learn(struct meanings *meanings, size_t recording, struct fr_jfr_chunk *chunk,
		    const struct file_type *types);
void meanings_free(struct meanings *meanings);

#endif
