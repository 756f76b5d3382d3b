/* recorder/pause.c - see pause.h. */
#include "recorder/pause.h"

#include "recorder/lifecycle.h"
#include "recorder/threads.h"
#include "storage/clock.h"
#include "storage/postbox.h"

#define STOP_WITHIN (300 * FR_MILLISECOND)
/* The handler may have jumped out. */
#define PAUSED_AT_MOST (20 * FR_SECOND)

static _Atomic uint32_t resting;

void fr_pause(void)
{
	int64_t deadline = fr_now() + STOP_WITHIN;

	if (!fr_life_step(FR_ON_PAUSE))
		return;
	fr_post(FR_POST_WAKE);
	while (atomic_load(&resting) < (uint16_t)fr_thread_census() && fr_now() < deadline)
		fr_sleep(200 * FR_MICROSECOND);
}

void fr_pause_point(void)
{
	if (!fr_life_is(FR_PAUSED))
		return;
	atomic_fetch_add(&resting, 1);
	if (!fr_life_await(~(unsigned)FR_PAUSED, fr_now() + PAUSED_AT_MOST))
		fr_life_step(FR_ON_RESUME);
	atomic_fetch_sub(&resting, 1);
}

void fr_pause_after_fork(void)
{
	atomic_store(&resting, 0);
}
