/* storage/mutex.h - a mutex for short work that a fork must not interrupt.
 *
 * Its holder takes no signal, whose handler might fork and so wait for its own thread; and no hook
 * samples it.
 *
 * Threads: any.
 * Signals: a handler can only meet another thread's hold.
 */
#ifndef FR_MUTEX_H
#define FR_MUTEX_H

#include "storage/signals.h"
#include "storage/thread.h"

#include <pthread.h>
#include <signal.h>

struct fr_mutex {
	pthread_mutex_t mutex;
	sigset_t mask_before;
};

static inline void fr_mutex_lock(struct fr_mutex *mutex)
{
	sigset_t before;

	fr_signals_block(&before);
	fr_mute();
	pthread_mutex_lock(&mutex->mutex);
	mutex->mask_before = before;
}

static inline void fr_mutex_unlock(struct fr_mutex *mutex)
{
	sigset_t before = mutex->mask_before;

	pthread_mutex_unlock(&mutex->mutex);
	fr_unmute();
	fr_signals_restore(&before);
}

#endif
