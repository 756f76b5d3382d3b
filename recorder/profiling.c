/* recorder/profiling.c - see recorder.h. The profiler thread. */
#include "profiler/profiler.h"
#include "profiler/system/system.h"
#include "recorder/park.h"
#include "recorder/threads.h"

#include <unistd.h>

#define SETTLE_PATIENCE (250 * FR_MILLISECOND)

void *fr_profiling_run(void *argument)
{
	struct fr_recorder *recorder = argument;

	atomic_store(&recorder->tids[FR_PROFILER_THREAD], gettid());
	fr_thread_introduce("frec-profiler");
	for (bool first = true; !atomic_load(&recorder->profiler_must_end); first = false) {
		uint32_t ticket = atomic_load(&recorder->profile.asked);
		int64_t next =
			fr_profiler_round(first || ticket != atomic_load(&recorder->profile.done));

		fr_errand_finish(&recorder->profile, ticket, 0);
		next = fr_system_wait(&recorder->profiler_box, next);
		fr_postbox_take(&recorder->profiler_box, FR_MIN(next, fr_now() + 3600 * FR_SECOND));
		if (fr_park_is_due()) {
			fr_profiler_halt();
			fr_park_point();
		}
	}
	fr_profiler_last_round();
	return NULL;
}

void fr_profiling_settle(struct fr_recorder *recorder)
{
	if (!atomic_load(&recorder->profiler_must_end))
		fr_errand_run(&recorder->profile, &recorder->profiler_box,
			      fr_now() + SETTLE_PATIENCE);
}
