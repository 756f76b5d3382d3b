/* storage/timer.h - the kernel's POSIX timers, past glibc, whose timer_create() may allocate.
 *
 * Threads: any.
 * Signals: safe.
 */
#ifndef FR_TIMER_H
#define FR_TIMER_H

#include <stdint.h>
#include <sys/types.h>

/* Its signal carries `value`, and goes to that thread, or with 0 to the process. Returns the timer,
 * or -1 and sets errno. */
int fr_timer_create(clockid_t clock, int signal, pid_t tid, uintptr_t value);

/* `flags` is 0 or TIMER_ABSTIME. A `first` of 0 disarms it, and with a `period` of 0 it expires
 * once. Returns how far off its next expiry was. */
int64_t fr_timer_arm(int timer, int flags, int64_t first, int64_t period);

void fr_timer_delete(int timer);

#endif
