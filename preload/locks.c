/* preload/locks.c - hooks the locking of mutexes and rwlocks. A lock is tried first, and only one
 * that is taken is timed.
 *
 * Threads: any.
 * Signals: as the functions that it hooks.
 */
#include "profiler/locks.h"
#include "preload/next.h"
#include "storage/compiler.h"

#include <errno.h>
#include <pthread.h>

/* glibc's flag in a mutex's kind. */
#define ROBUST 16

/* Trying a robust mutex is not free of effects, so one of those is always timed. */
static inline int try_mutex_lock(pthread_mutex_t *lock)
{
	return __atomic_load_n(&lock->__data.__kind, __ATOMIC_RELAXED) & ROBUST
		       ? EBUSY
		       : pthread_mutex_trylock(lock);
}

#define try_rwlock_rdlock pthread_rwlock_tryrdlock
#define try_rwlock_wrlock pthread_rwlock_trywrlock

/* Any failure of the try is the real call's to report. */
#define HOOK(name, try, parameters, arguments)                       \
	FR_DECLARE_NEXT(name);                                       \
	FR_HOOKED int name parameters                                \
	{                                                            \
		uint64_t began;                                      \
		int result;                                          \
                                                                     \
		if (!fr_knob(FR_KNOB_LOCKS))                         \
			return FR_NEXT(name) arguments; /* NOLINT */ \
		result = try(lock);                                  \
		if (FR_LIKELY(!result))                              \
			return result;                               \
		began = fr_shared_lock_begin();                      \
		result = FR_NEXT(name) arguments; /* NOLINT */       \
		fr_shared_lock_end(began, lock, FR_CALLER);          \
		return result;                                       \
	}

#define HOOK_ALL(kind, verb)                                                                    \
	HOOK(pthread_##kind##_##verb, try_##kind##_##verb, (pthread_##kind##_t * lock), (lock)) \
	HOOK(pthread_##kind##_timed##verb, try_##kind##_##verb,                                 \
	     (pthread_##kind##_t * lock, const struct timespec *deadline), (lock, deadline))    \
	HOOK(pthread_##kind##_clock##verb, try_##kind##_##verb,                                 \
	     (pthread_##kind##_t * lock, clockid_t clock, const struct timespec *deadline),     \
	     (lock, clock, deadline))

HOOK_ALL(mutex, lock)
HOOK_ALL(rwlock, rdlock)
HOOK_ALL(rwlock, wrlock)
