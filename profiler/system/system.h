/* profiler/system/system.h - what the kernel knows of the process: its statistics, its page faults,
 * and the description of it that each chunk gets.
 *
 * Threads: the recorder thread, unless a function says otherwise.
 * Signals: not safe.
 */
#ifndef FR_SYSTEM_H
#define FR_SYSTEM_H

#include "profiler/profiler.h"
#include "repository/drain/drain.h"

#include <stdio.h>

/* Follows the knobs, and emits what is due. Returns when it next has work, on CLOCK_MONOTONIC. */
int64_t fr_system_round(int64_t now, enum fr_round kind);

/* While page faults are on, sleeps in the postbox's stead, so that a burst of them wakes the
 * thread; a post then waits for the deadline, which is near. Returns whether it did. */
bool fr_system_wait(int64_t deadline);

/* As the recorder thread ends: emits what is waiting, and gives everything back. */
void fr_system_end(void);

/* In the child, whose descriptors and threads are not those that were in use. */
void fr_system_after_fork(void);

/* The recorder thread. Lines of a name, a tab and a value. */
void fr_system_status(FILE *out);

/* The recorder thread, as a chunk begins. */
void fr_system_describe(struct fr_drain *drain);

#endif
