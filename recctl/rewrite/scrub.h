/* recctl/rewrite/scrub.h - decides which events, fields and threads a rewritten chunk is to lack.
 *
 * Some readers decode the standard types by position, and others fail if one is undeclared. So a
 * standard type keeps its declaration, and a field of it is only emptied. A program's own type or
 * field also leaves the metadata.
 *
 * Threads: one.
 * Signals: not safe.
 */
#ifndef RECCTL_REWRITE_SCRUB_H
#define RECCTL_REWRITE_SCRUB_H

#include "recctl/patterns.h"
#include "recctl/rewrite/encode.h"

enum scrub_kind {
	SCRUB_EVENTS,
	SCRUB_FIELDS,
	SCRUB_THREADS,
	SCRUB_KINDS
};

struct scrub_list {
	struct patterns patterns; /* the caller's to fill in */
	struct names removed;
	struct fr_bytes counts; /* by name, as uint64_t: events, or constants for a field of one */
};

/* All zero removes nothing. */
struct scrub {
	struct scrub_list lists[SCRUB_KINDS];

	/* Of the chunk in hand. */
	struct encoder *encoder;
	struct scrubbed_type *types;
	struct fr_map threads; /* a removed thread's address -> its name's number, plus one */
	bool settled;
};

/* Tells the encoder, which has begun, what to leave out of its chunk. */
void scrub_begin(struct scrub *scrub, struct encoder *encoder);

/* Whether a whole event stays. A module or a symbol is listed for the sake of other events' stacks,
 * and is refused until scrub_settle(); after that only they are admitted. */
bool scrub_admits(struct scrub *scrub, const struct fr_jfr_event *event);
void scrub_settle(struct scrub *scrub);

void scrub_end(struct scrub *scrub);
void scrub_free(struct scrub *scrub);

#endif
