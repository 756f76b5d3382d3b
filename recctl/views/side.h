/* recctl/views/side.h - one side of a comparison: a SOURCE, or one time range or build of it.
 *
 * Threads: one.
 * Signals: not safe.
 */
#ifndef RECCTL_SIDE_H
#define RECCTL_SIDE_H

#include "recctl/views/view.h"

struct side {
	char *source;
	struct range range;
	char *build; /* a whole build id, or NULL for any */
};

/* Takes SOURCE, SOURCE@FROM..TO or SOURCE@BUILD, within a range. Returns an exit status. */
int side_parse(const char *text, struct range range, struct side *side);
/* The last build of a source but one, and the last. */
int sides_of_builds(const char *source, struct range range, struct side sides[2]);
void side_free(struct side *side);

bool side_has(const struct side *side, struct fr_jfr_chunk *chunk);

/* Prints what changed from the first to the second, and returns an exit status. */
int view_diff(const struct view *view, const struct side sides[2]);

#endif
