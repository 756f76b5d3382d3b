/* recorder/errand.c - see recorder.h. How its threads ask each other for work. */
#include "recorder/recorder.h"

#include "storage/clock.h"

#include <errno.h>

int fr_errand_run(struct fr_errand *errand, struct fr_postbox *box, int64_t deadline)
{
	uint32_t ticket = atomic_fetch_add(&errand->asked, 1) + 1, done;

	fr_post(box, FR_POST_WAKE);
	while ((int32_t)((done = atomic_load(&errand->done)) - ticket) < 0) {
		if (fr_now() >= deadline)
			return -ETIMEDOUT;
		fr_futex_wait(&errand->done, done, deadline);
	}
	return atomic_load(&errand->result);
}

void fr_errand_finish(struct fr_errand *errand, uint32_t ticket, int result)
{
	if (ticket == atomic_load(&errand->done))
		return;
	atomic_store(&errand->result, result);
	atomic_store(&errand->done, ticket);
	fr_futex_wake(&errand->done);
}
