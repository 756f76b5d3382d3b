/* profiler/timers.h - gives each thread a POSIX timer on its CPU clock, and one on the monotonic
 * clock, whose signals go to that thread alone.
 *
 * Threads: any, under the roster's lock.
 * Signals: fr_timers_identify() and fr_timers_set() are safe, and need no lock.
 */
#ifndef FR_TIMERS_H
#define FR_TIMERS_H

#include "profiler/roster.h"

#include <signal.h>
#include <stdio.h>

/* At load. */
void fr_timers_init(void);

/* Makes, changes or deletes the member's timers, to match the knobs. */
void fr_timers_follow(struct fr_member *member);
void fr_timers_delete(struct fr_member *member);
/* Deletes them, and takes the member off the roster. */
void fr_thread_forget(struct fr_member *member);
/* The recorder thread, without the lock. Brings the roster up to date with /proc. */
void fr_threads_rescan(void);

/* Whether, since the last call, a thread was passed over that is worth another try soon. */
bool fr_timers_take_doubt(void);

/* As fr_timer_arm(), with the member's period. */
int64_t fr_timers_set(const struct fr_member *member, enum fr_clock_kind kind, int flags,
		      int64_t first);

/* The handler, for each signal of a CPU timer. One whose phase lay before it was made has been set
 * to expire at the first tick, and counts only if that tick reaches back so far. */
bool fr_timers_first_signal_counts(struct fr_member *member);

/* Whether the signal is from one of our timers; if so, which. */
bool fr_timers_identify(const siginfo_t *info, struct fr_member **member, enum fr_clock_kind *kind);

/* The recorder thread, about once a second and without the lock. Finds out which threads cannot be
 * sampled, records that, and tries them again. */
void fr_timers_check(void);

/* Without the lock. */
void fr_timers_status(FILE *out);
void fr_timers_after_fork(void);

#endif
