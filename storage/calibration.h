/* storage/calibration.h - turns tick values into CLOCK_MONOTONIC nanoseconds.
 *
 * The counter's rate is known only by measuring it, and NTP bends the kernel's clock. So the
 * mapping is a chain of straight segments. An update never changes the mapping of a count from
 * before the previous update, and segments join, so converted times do not run backwards.
 *
 * Threads: one at a time. Part of the arena's layout; any content is safe to use.
 * Signals: safe.
 */
#ifndef FR_CALIBRATION_H
#define FR_CALIBRATION_H

#include "storage/clock.h"

#define FR_SEGMENTS 64

struct fr_clock_sample {
	uint64_t count;
	int64_t ns;
};

struct fr_segment {
	struct fr_clock_sample start;
	uint64_t rate; /* nanoseconds per count, times 2^32 */
};

struct fr_calibration {
	struct fr_segment segments[FR_SEGMENTS]; /* the newest first; unused ones have rate 0 */
	uint64_t settled;			 /* the count at the previous update */
	int64_t baseline;			 /* over how long the newest rate was measured */
};

struct fr_clock_sample fr_clock_sample(void);

/* Both measure a first rate against an earlier sample, and wait until that is 200 microseconds old.
 * The second only gives it to fr_clock_set_rate(). */
void fr_calibration_start(struct fr_calibration *calibration, struct fr_clock_sample earlier);
void fr_clock_measure_rate(struct fr_clock_sample earlier);

/* Takes in a new sample. Call it before converting counts from after the previous one. */
void fr_calibration_update(struct fr_calibration *calibration, struct fr_clock_sample now);

static inline int64_t fr_calibration_ns(const struct fr_calibration *calibration, uint64_t ticks)
{
	const struct fr_segment *segment = calibration->segments;
	int64_t since;

	if (ticks & FR_TICKS_ARE_NANOS)
		return (int64_t)(ticks & ~FR_TICKS_ARE_NANOS);
	while (ticks < segment->start.count && segment < calibration->segments + FR_SEGMENTS - 1 &&
	       segment[1].rate)
		segment++;
	since = (int64_t)(ticks - segment->start.count);
	return (int64_t)((uint64_t)segment->start.ns +
			 (uint64_t)((__int128)since * (int64_t)segment->rate >> 32));
}

#endif
