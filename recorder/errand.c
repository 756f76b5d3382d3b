/* recorder/errand.c - see recorder.h. How its threads ask each other for work and report trouble.
 */
#include "recorder/recorder.h"

#include "checkpoint/registry.h"
#include "storage/clock.h"

#include <errno.h>
#include <string.h>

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

void fr_problem(int err, const char *message)
{
	char text[256], cause[128];

	snprintf(text, sizeof(text), "%s%s%s", message, err ? ": " : "",
		 err ? strerror_r(-err, cause, sizeof(cause)) : "");
	frec_emit(fr_own_events[FR_EVENT_PROBLEM], &(frec_value){ .s = text });
}
