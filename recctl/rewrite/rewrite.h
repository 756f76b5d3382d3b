/* recctl/rewrite/rewrite.h - turns a series of chunks into the chunks of one valid file.
 *
 * Chunks look independent, but the JDK carries constants, type ids and the clock from one to the
 * next, and Mission Control drops a chunk that starts when another does. So chunks pass unchanged
 * only while nothing is cut or scrubbed, all are whole and of the first recording, and no key has
 * changed its meaning. From then on each is encoded anew: its events within the range, those that
 * describe it, and only the constants that these use, with the file's own type ids, keys and clock.
 *
 * Threads: one.
 * Signals: not safe.
 */
#ifndef RECCTL_REWRITE_H
#define RECCTL_REWRITE_H

#include "recctl/range.h"
#include "repository/jfr/reader.h"

struct rewriter;
struct scrub;

struct rewritten {
	const uint8_t *bytes; /* last until the next chunk */
	size_t size;
	uint64_t events;
};

/* `scrub` may be NULL. */
struct rewriter *rewriter_open(const struct range *range, struct scrub *scrub);
void rewriter_close(struct rewriter *rewriter);

/* False if nothing is left of the chunk. Damaged events are left out, and so is a whole chunk
 * whose constants are damaged; the chunk is marked in both cases. */
bool rewrite_chunk(struct rewriter *rewriter, struct fr_jfr_chunk *chunk, struct rewritten *out);

#endif
