/* profiler/handler.h - the handler of the sampling signal. It takes the samples of our timers, and
 * gives any other delivery to the host. Once installed it stays, since a signal may be pending.
 *
 * Threads: any.
 * Signals: safe, and errno is kept.
 */
#ifndef FR_HANDLER_H
#define FR_HANDLER_H

#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* Since the process began; all but `spent` are of the CPU timers alone. Relaxed: totals, which
 * guard nothing. */
extern struct fr_cpu_totals {
	_Atomic uint64_t signals;
	_Atomic uint64_t samples;
	_Atomic int64_t sampled; /* nanoseconds */
	_Atomic int64_t spent;	 /* in the handler, for either kind of timer */
} fr_cpu_totals;

/* The part of those that a child has left to its parent. */
extern struct fr_cpu_totals fr_cpu_handed_over;

/* While this is set, samples go to the parent or into the backlog, and it is called for each. */
extern void (*_Atomic fr_handler_on_backlog)(void);

/* Set by the recorder thread for a long sleep: the next sample clears it, and wakes that thread. */
extern atomic_bool fr_handler_must_wake;

/* Puts ours in front of whatever the signal has now, unless it is there. */
void fr_handler_install(int signal);
bool fr_handler_has(int signal);
/* Whether the host has a handler behind ours. */
bool fr_handler_is_shared(int signal);

/* sigaction() as the host sees it. False, with nothing done, unless the signal is ours. */
bool fr_handler_sigaction(int signal, const struct sigaction *action, struct sigaction *before);

#endif
