/* profiler/locks.h - records a wait for a lock. The preload library's hooks do the timing.
 *
 * Threads: any.
 * Signals: safe, and errno is kept.
 */
#ifndef FR_LOCKS_H
#define FR_LOCKS_H

#include "profiler/knobs.h"

FR_PRIVATE uint64_t fr_shared_lock_begin(void);

/* The stack starts at the return address `caller`. */
FR_PRIVATE void fr_shared_lock_end(uint64_t began, const void *lock, const void *caller);

#endif
