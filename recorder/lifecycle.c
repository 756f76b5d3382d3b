/* recorder/lifecycle.c - see lifecycle.h. */
#include "recorder/lifecycle.h"

#include "storage/clock.h"
#include "storage/memory.h"
#include "storage/postbox.h"

static const struct transition {
	enum fr_life_event event;
	unsigned from;
	enum fr_life to;
} transitions[] = {
	{ FR_ON_BEGIN, FR_OFF, FR_DORMANT },
	{ FR_ON_ARENA, FR_DORMANT, FR_BUFFERING },
	{ FR_ON_SERVE, FR_BUFFERING, FR_RUNNING },
	{ FR_ON_PAUSE, FR_RUNNING, FR_PAUSED },
	{ FR_ON_RESUME, FR_PAUSED, FR_RUNNING },
	{ FR_ON_STOP, FR_RECORDING, FR_ENDING },
	{ FR_ON_FINISH, FR_ENDING, FR_ENDED },
	{ FR_ON_FREE, FR_ENDED, FR_OFF },
	{ FR_ON_EXIT, FR_RECORDING, FR_EXITING },
	{ FR_ON_FINISH, FR_EXITING, FR_EXITED },
	{ FR_ON_CRASH, FR_RECORDING | FR_ENDING | FR_EXITING, FR_CRASHING },
	{ FR_ON_FORK, ~(unsigned)FR_OFF, FR_OFF },
};

static _Atomic uint32_t state = FR_OFF;
/* Spares most steps a system call. */
static _Atomic uint32_t waiters;

bool fr_life_is(unsigned states)
{
	return atomic_load(&state) & states;
}

static const struct transition *find(enum fr_life_event event, uint32_t from)
{
	for (size_t i = 0; i < FR_COUNT(transitions); i++)
		if (transitions[i].event == event && (transitions[i].from & from))
			return &transitions[i];
	return NULL;
}

bool fr_life_step(enum fr_life_event event)
{
	uint32_t from = atomic_load(&state);
	const struct transition *transition;

	if (event == FR_ON_FORK)
		atomic_store(&waiters, 0);
	do
		transition = find(event, from);
	while (transition && !atomic_compare_exchange_weak(&state, &from, transition->to));
	if (transition && atomic_load(&waiters))
		fr_futex_wake(&state);
	return transition;
}

bool fr_life_await(unsigned states, int64_t deadline)
{
	uint32_t now;

	atomic_fetch_add(&waiters, 1);
	while (!((now = atomic_load(&state)) & states) && fr_now() < deadline)
		fr_futex_wait(&state, now, deadline);
	atomic_fetch_sub(&waiters, 1);
	return now & states;
}
