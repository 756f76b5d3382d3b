/* recctl/printing/choice.h - chooses a chunk's events by type and time, and puts them in order
 * of their start.
 *
 * Threads: one.
 * Signals: not safe.
 */
#ifndef RECCTL_CHOICE_H
#define RECCTL_CHOICE_H

#include "recctl/patterns.h"
#include "recctl/range.h"
#include "repository/jfr/reader.h"
#include "storage/memory.h"

struct choice {
	/* The caller sets these, and leaves the rest zero. */
	struct range range;
	struct patterns types; /* empty for all; freed with the choice */
	bool brief;	       /* without patterns: no descriptions of chunks, no measurements */
	size_t fresh;	       /* records before this offset are left out */

	uint64_t measurements; /* how many `brief` has left out so far */
	struct fr_bytes places;
	struct fr_bytes spare;
};

/* Returns how many of the chunk's events are chosen. */
size_t choose_events(struct choice *choice, struct fr_jfr_chunk *chunk);
/* One of those, counted from the earliest. Events that start together are in the file's order. */
struct fr_jfr_event chosen_event(const struct choice *choice, struct fr_jfr_chunk *chunk,
				 size_t index);

/* Points out the patterns that matched no type. */
void choice_report(const struct choice *choice);
void choice_free(struct choice *choice);

#endif
