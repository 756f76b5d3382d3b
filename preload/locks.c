/* preload/locks.c - hooks the locking of mutexes and rwlocks. A lock is tried first, and only one
 * that is taken is timed.
 *
 * Threads: any.
 * Signals: as the functions that it hooks.
 */
#include "profiler/locks.h"
#include "preload/next.h"

#include <errno.h>
#include <pthread.h>

/* A robust mutex is held after EOWNERDEAD. Any other failure is the real call's to report. */
#define HOOK(name, try, parameters, arguments)                            \
	FR_DECLARE_NEXT(name);                                            \
	FR_HOOKED int name parameters                                     \
	{                                                                 \
		uint64_t began;                                           \
		int result;                                               \
                                                                          \
		if (!fr_knob(FR_KNOB_LOCKS))                              \
			return FR_NEXT(name) arguments; /* NOLINT */      \
		result = try(lock);                                       \
		if (__builtin_expect(!result, 1) || result == EOWNERDEAD) \
			return result;                                    \
		began = fr_shared_lock_begin();                           \
		result = FR_NEXT(name) arguments; /* NOLINT */            \
		fr_shared_lock_end(began, lock, FR_CALLER);               \
		return result;                                            \
	}

#define HOOK_ALL(kind, verb)                                                                   \
	HOOK(pthread_##kind##_##verb, pthread_##kind##_try##verb, (pthread_##kind##_t * lock), \
	     (lock))                                                                           \
	HOOK(pthread_##kind##_timed##verb, pthread_##kind##_try##verb,                         \
	     (pthread_##kind##_t * lock, const struct timespec *deadline), (lock, deadline))   \
	HOOK(pthread_##kind##_clock##verb, pthread_##kind##_try##verb,                         \
	     (pthread_##kind##_t * lock, clockid_t clock, const struct timespec *deadline),    \
	     (lock, clock, deadline))

HOOK_ALL(mutex, lock)
HOOK_ALL(rwlock, rdlock)
HOOK_ALL(rwlock, wrlock)
