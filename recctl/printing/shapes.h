/* recctl/printing/shapes.h - counts events by type without going through their fields.
 *
 * A record's shape is its size, its type, the bytes at which its varints end, and the tags and
 * lengths of its strings. Millions of events come in a few dozen shapes. Once one record of a shape
 * is known to be whole, so are the others, and their durations lie in the same place.
 *
 * Threads: one.
 * Signals: not safe.
 */
#ifndef RECCTL_SHAPES_H
#define RECCTL_SHAPES_H

#include "repository/jfr/reader.h"

struct shape_total {
	uint64_t count;
	uint64_t bytes;
	int64_t duration_ns;
	int64_t longest_ns;
};

struct shapes;

/* For one chunk. Give it to free(). */
struct shapes *shapes_open(const struct fr_jfr_chunk *chunk);

/* Adds the events from `at` on to the totals, by type index, as long as their shapes are known.
 * Returns where it stops. */
const uint8_t *shapes_count(const struct shapes *shapes, const uint8_t *at,
			    struct shape_total *totals);

/* From an event that is whole, and which it does not count. Some shapes are too rare to learn. */
void shapes_learn(struct shapes *shapes, const struct fr_jfr_event *event);

#endif
