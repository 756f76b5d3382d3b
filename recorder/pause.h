/* recorder/pause.h - holds our threads still while the host reports its own crash.
 *
 * Such a handler may overwrite all private memory as a test, a piece at a time. A thread that
 * sleeps in the kernel throughout does not notice.
 *
 * Threads: any. The atomics are sequentially consistent.
 * Signals: safe.
 */
#ifndef FR_PAUSE_H
#define FR_PAUSE_H

/* Waits a moment for them to stop. FR_ON_RESUME lets them go on. */
void fr_pause(void);

/* For our threads, where they hold no lock. They go on after a while in any case. */
void fr_pause_point(void);

void fr_pause_after_fork(void);

#endif
