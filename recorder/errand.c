/* recorder/errand.c - see recorder.h. How other threads ask ours for work. */
#include "recorder/recorder.h"

#include "storage/clock.h"

#include <errno.h>

uint32_t fr_errand_ask(struct fr_errand *errand)
{
	uint32_t ticket = atomic_fetch_add(&errand->asked, 1) + 1;

	fr_post(FR_POST_WAKE);
	return ticket;
}

static bool covers(uint32_t done, uint32_t ticket)
{
	return (int32_t)(done - ticket) >= 0;
}

bool fr_errand_is_done(struct fr_errand *errand, uint32_t ticket)
{
	return covers(atomic_load(&errand->done), ticket);
}

int fr_errand_run(struct fr_errand *errand, int64_t patience)
{
	uint32_t ticket = fr_errand_ask(errand), done;
	int64_t deadline = fr_now() + patience;

	while (!covers(done = atomic_load(&errand->done), ticket)) {
		if (fr_now() >= deadline)
			return -ETIMEDOUT;
		fr_futex_wait(&errand->done, done, deadline);
	}
	return atomic_load(&errand->result);
}

bool fr_errand_is_due(struct fr_errand *errand, uint32_t *ticket)
{
	*ticket = atomic_load(&errand->asked);
	return !fr_errand_is_done(errand, *ticket);
}

void fr_errand_finish(struct fr_errand *errand, uint32_t ticket, int result)
{
	if (fr_errand_is_done(errand, ticket))
		return;
	atomic_store(&errand->result, result);
	atomic_store(&errand->done, ticket);
	fr_futex_wake(&errand->done);
}
