/* storage/lock.c - see lock.h. The word is the owner's tid, and a bit for waiters. */
#include "storage/lock.h"

#include "storage/clock.h"
#include "storage/postbox.h"

#include <errno.h>
#include <unistd.h>

#define WAITERS (UINT32_C(1) << 31)

int fr_lock(struct fr_lock *lock, int64_t patience)
{
	uint32_t self = (uint32_t)gettid();
	int64_t deadline = fr_now() + patience;

	for (;;) {
		uint32_t word = 0;

		/* Acquire [lock], pairs with fr_unlock(). */
		if (atomic_compare_exchange_strong_explicit(
			    &lock->word, &word, self, memory_order_acquire, memory_order_relaxed))
			return 0;
		if ((word & ~WAITERS) == self)
			return -EDEADLK;
		if (fr_now() >= deadline)
			return -ETIMEDOUT;
		/* Relaxed: the kernel compares the word again before it sleeps. */
		if (atomic_compare_exchange_strong_explicit(&lock->word, &word, word | WAITERS,
							    memory_order_relaxed,
							    memory_order_relaxed))
			fr_futex_wait(&lock->word, word | WAITERS, deadline);
	}
}

void fr_unlock(struct fr_lock *lock)
{
	/* Release [lock], pairs with fr_lock(). All waiters wake, and the losers mark it again. */
	if (atomic_exchange_explicit(&lock->word, 0, memory_order_release) & WAITERS)
		fr_futex_wake(&lock->word);
}
