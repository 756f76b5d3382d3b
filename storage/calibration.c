/* storage/calibration.c - see calibration.h. */
#include "storage/calibration.h"

#include "storage/memory.h"

#include <string.h>

#define FIRST_BASELINE (200 * FR_MICROSECOND)
#define TOLERANCE (2 * FR_MICROSECOND)

struct fr_clock_sample fr_clock_sample(void)
{
	struct fr_clock_sample best = { 0 };
	int64_t narrowest = INT64_MAX;

	/* The narrowest of several brackets, since the thread may be preempted inside one. */
	for (int i = 0; i < 3 || (i < 100 && narrowest > 5 * FR_MICROSECOND); i++) {
		int64_t before = fr_now();
		uint64_t count = fr_counter();
		int64_t width = fr_now() - before;

		if (width < narrowest) {
			narrowest = width;
			best = (struct fr_clock_sample){ count, before + width / 2 };
		}
	}
	return best;
}

static uint64_t rate_between(struct fr_clock_sample from, struct fr_clock_sample to)
{
	unsigned __int128 ns = to.ns > from.ns ? (uint64_t)to.ns - (uint64_t)from.ns : 0;

	return FR_MAX((uint64_t)((ns << 32) / FR_MAX(to.count - from.count, 1)), 1);
}

static void push(struct fr_calibration *calibration, struct fr_clock_sample start, uint64_t rate)
{
	memmove(calibration->segments + 1, calibration->segments,
		(FR_SEGMENTS - 1) * sizeof(struct fr_segment));
	calibration->segments[0] = (struct fr_segment){ start, rate };
}

void fr_calibration_start(struct fr_calibration *calibration, struct fr_clock_sample earlier)
{
	struct fr_clock_sample now;

	do
		now = fr_clock_sample();
	while (now.ns - earlier.ns < FIRST_BASELINE);
	*calibration =
		(struct fr_calibration){ .settled = now.count, .baseline = now.ns - earlier.ns };
	push(calibration, now, rate_between(earlier, now));
}

void fr_clock_measure_rate(struct fr_clock_sample earlier)
{
	struct fr_calibration calibration;

	fr_calibration_start(&calibration, earlier);
	fr_clock_set_rate(calibration.segments[0].rate);
}

void fr_calibration_update(struct fr_calibration *calibration, struct fr_clock_sample now)
{
	struct fr_segment newest = calibration->segments[0];
	struct fr_clock_sample joint = { calibration->settled,
					 fr_calibration_ns(calibration, calibration->settled) };
	uint64_t error = (uint64_t)fr_calibration_ns(calibration, now.count) - (uint64_t)now.ns;
	int64_t baseline = (int64_t)((uint64_t)now.ns - (uint64_t)newest.start.ns);
	bool can_refine = calibration->baseline < FR_SECOND && baseline / 8 > calibration->baseline;
	uint64_t rate = rate_between(newest.start, now);

	calibration->settled = now.count;
	if (error + TOLERANCE <= 2 * TOLERANCE && !can_refine)
		return;
	if (now.count < joint.count) {
		/* A suspend reset the counter: earlier segments would claim the new counts. */
		memset(calibration->segments, 0, sizeof(calibration->segments));
		push(calibration, now, newest.rate);
		return;
	}
	/* NTP slews by a tenth at most; more is a pause of one clock, which says nothing. */
	if (rate > newest.rate + newest.rate / 4 || rate < newest.rate - newest.rate / 4)
		rate = newest.rate;
	now.ns = FR_MAX(now.ns, joint.ns);
	push(calibration, joint, rate_between(joint, now));
	push(calibration, now, rate);
	calibration->baseline = baseline;
}
