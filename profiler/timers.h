/* profiler/timers.h - gives each thread a POSIX timer on its CPU clock, and one on the monotonic
 * clock, whose signals go to that thread alone.
 *
 * Threads: any, under the roster's lock.
 * Signals: fr_timer_identify() and fr_timer_set() are safe, and need no lock.
 */
#ifndef FR_TIMERS_H
#define FR_TIMERS_H

#include "profiler/roster.h"

#include <signal.h>
#include <stdio.h>

/* Makes, changes or deletes the member's timers, to match the knobs. */
void fr_timers_follow(struct fr_member *member);
void fr_timers_delete(struct fr_member *member);

/* Whether, since the last call, a thread was passed over that is worth another try soon. */
bool fr_timers_take_doubt(void);

/* The first expiry is `first` from now, and 0 disarms it. Returns how far off the next one was. */
int64_t fr_timer_set(const struct fr_member *member, enum fr_clock_kind kind, int64_t first);

/* Starts the wall timer again, from that time on CLOCK_MONOTONIC. */
void fr_timer_resume(const struct fr_member *member, int64_t due);

/* Whether the signal is from one of our timers; if so, which. */
bool fr_timer_identify(const siginfo_t *info, struct fr_member **member, enum fr_clock_kind *kind);

/* The profiler thread, about once a second and without the lock. Finds out which threads cannot be
 * sampled, records that, and tries them again. */
void fr_timers_check(void);

/* Without the lock. */
void fr_timers_status(FILE *out);
void fr_timers_after_fork(void);

#endif
