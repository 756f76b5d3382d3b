/* storage/lock.h - a lock that knows its owner, refuses recursion and never waits for long.
 *
 * Threads: any.
 * Signals: safe. A handler that interrupts the owner is refused instead of waiting for ever.
 */
#ifndef FR_LOCK_H
#define FR_LOCK_H

#include <stdatomic.h>
#include <stdint.h>

/* All zero is free. */
struct fr_lock {
	_Atomic uint32_t word;
};

/* Returns 0, -EDEADLK if the caller holds it, or -ETIMEDOUT after `patience` nanoseconds. */
int fr_lock(struct fr_lock *lock, int64_t patience);
void fr_unlock(struct fr_lock *lock);

#endif
