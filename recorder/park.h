/* recorder/park.h - holds our threads still while the host reports its own crash.
 *
 * Such a handler may overwrite all private memory as a test, a piece at a time. A thread that
 * sleeps in the kernel throughout does not notice.
 *
 * Threads: any. The atomics are sequentially consistent.
 * Signals: safe.
 */
#ifndef FR_PARK_H
#define FR_PARK_H

#include "recorder/recorder.h"

#include <signal.h>

/* Waits a moment for them to stop. `signal` is a fault that has the crash handler. */
void fr_park(struct fr_recorder *recorder, int signal);
void fr_unpark(void);

/* For the crash handler: whether this is only fr_park() waking a thread. */
bool fr_park_is_nudge(const siginfo_t *info);

/* For our threads, where they hold no lock. They go on after a while in any case. */
bool fr_park_is_due(void);
void fr_park_point(void);

void fr_park_after_fork(void);

#endif
