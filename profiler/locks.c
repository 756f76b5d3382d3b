/* profiler/locks.c - see locks.h. */
#include "profiler/locks.h"

#include "profiler/sample.h"

uint64_t fr_shared_lock_begin(void)
{
	return fr_ticks();
}

void fr_shared_lock_end(uint64_t began, const void *lock, const void *caller)
{
	int64_t least = fr_knob(FR_KNOB_LOCKS);
	uint64_t now = fr_ticks();
	struct fr_constant stack;
	struct fr_lane *lane;

	if (fr_muted || !least || fr_ticks_between(began, now) < least)
		return;
	fr_mute();
	lane = fr_lane_enter_to_sample(now);
	if (lane) {
		stack = fr_stack_take(lane->scratch, caller, NULL);
		fr_sample_write(lane,
				&(struct fr_sample){ FR_ID_LOCK_WAIT, began, now, .stack = &stack,
						     FR_VALUES({ (uintptr_t)lock }) });
		fr_lane_leave(lane);
	}
	fr_unmute();
}
