/* recorder/crash.h - the handler for fatal signals.
 *
 * It first leaves a provisional record of the fault in the arena, and then calls the host's
 * earlier handler, which may recover, end the process or give the signal its default action. Only
 * when that action is due does it write the dump; then the signal takes its course.
 *
 * Threads: any may fault. One writes the dump, and the others wait for the end.
 * Signals: all is safe but installing and uninstalling.
 */
#ifndef FR_CRASH_H
#define FR_CRASH_H

#include <signal.h>
#include <stdbool.h>

/* Under the service lock. A handler that the host has replaced meanwhile stays in its chain. */
void fr_crash_install(void);
void fr_crash_uninstall(void);

/* sigaction() as the host sees it under the preload library, which keeps our handler in front.
 * False, with nothing done, unless the signal has our handler. */
bool fr_crash_has(int signal);
bool fr_crash_sigaction(int signal, const struct sigaction *action, struct sigaction *before);

/* For exit(). Waits for the end if another thread is writing a crash dump. Writes the dump, and
 * returns true, if it is the host's handler of a fault that is exiting. */
bool fr_crash_at_exit(void);

/* Whether fr_crash_at_exit() would have something to do. */
bool fr_crash_is_under_way(void);

/* After the last exit handler: from now on another thread's fault waits for the process's end. */
void fr_crash_hold_faults(void);

void fr_crash_after_fork(void);

/* Gives a dormant recording the arena that a dump needs. */
extern void (*_Atomic fr_crash_on_dormant)(void);

#endif
