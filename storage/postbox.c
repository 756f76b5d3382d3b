/* storage/postbox.c - see postbox.h. */
#include "storage/postbox.h"

#include "storage/clock.h"

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#define ASLEEP (UINT32_C(1) << 31)

struct fr_postbox fr_recorder_postbox;

void fr_futex_wait(_Atomic uint32_t *word, uint32_t value, int64_t deadline)
{
	struct timespec until = fr_timespec(deadline);
	int saved = errno;

	syscall(SYS_futex, word, FUTEX_WAIT_BITSET_PRIVATE, value, &until, NULL,
		FUTEX_BITSET_MATCH_ANY);
	errno = saved;
}

void fr_futex_wake(_Atomic uint32_t *word)
{
	int saved = errno;

	syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, INT_MAX);
	errno = saved;
}

void fr_post(struct fr_postbox *box, uint32_t requests)
{
	/* Every poster wakes, since the first may be preempted before it does.
	 * Release [post], pairs with fr_postbox_take(): the taker sees what the request is about.
	 */
	if (atomic_fetch_or_explicit(&box->word, requests, memory_order_release) & ASLEEP)
		fr_futex_wake(&box->word);
}

uint32_t fr_postbox_take(struct fr_postbox *box, int64_t deadline)
{
	uint32_t empty = 0;

	/* Relaxed: the kernel compares the word again before it sleeps. */
	if (deadline > fr_now() &&
	    atomic_compare_exchange_strong_explicit(&box->word, &empty, ASLEEP,
						    memory_order_relaxed, memory_order_relaxed))
		fr_futex_wait(&box->word, ASLEEP, deadline);
	/* Acquire [post], pairs with fr_post(). */
	return atomic_exchange_explicit(&box->word, 0, memory_order_acquire) & ~ASLEEP;
}
