/* recorder/park.c - see park.h. */
#include "recorder/park.h"

#include <sys/syscall.h>
#include <unistd.h>

#define STOP_WITHIN (300 * FR_MILLISECOND)
/* The handler may have jumped out. */
#define PARKED_AT_MOST (20 * FR_SECOND)

static _Atomic uint32_t parked, resting;

void fr_park(struct fr_recorder *recorder, int signal)
{
	siginfo_t nudge = { .si_signo = signal, .si_code = SI_QUEUE };
	int64_t deadline = fr_now() + STOP_WITHIN;

	atomic_store(&parked, true);
	if (atomic_load(&recorder->phase) != FR_PHASE_RUNNING)
		return;
	fr_post(&fr_recorder_postbox, FR_POST_WAKE);
	fr_post(&recorder->keeper_box, FR_POST_WAKE);
	fr_post(&recorder->profiler_box, FR_POST_WAKE);
	/* The descriptor that would end its poll() is not in our table. */
	nudge.si_value.sival_ptr = (void *)&parked;
	syscall(SYS_rt_tgsigqueueinfo, getpid(), atomic_load(&recorder->tids[FR_CONTROL_THREAD]),
		signal, &nudge);
	while (atomic_load(&resting) < FR_OWN_THREADS && fr_now() < deadline)
		fr_sleep(200 * FR_MICROSECOND);
}

void fr_unpark(void)
{
	if (atomic_exchange(&parked, false))
		fr_futex_wake(&parked);
}

bool fr_park_is_nudge(const siginfo_t *info)
{
	return info->si_code == SI_QUEUE && info->si_value.sival_ptr == &parked;
}

bool fr_park_is_due(void)
{
	return atomic_load(&parked);
}

void fr_park_point(void)
{
	int64_t deadline;

	if (!fr_park_is_due())
		return;
	deadline = fr_now() + PARKED_AT_MOST;
	atomic_fetch_add(&resting, 1);
	while (fr_park_is_due() && fr_now() < deadline)
		fr_futex_wait(&parked, true, deadline);
	atomic_fetch_sub(&resting, 1);
	if (fr_now() >= deadline)
		fr_unpark();
}

void fr_park_after_fork(void)
{
	atomic_store(&parked, false);
	atomic_store(&resting, 0);
}
