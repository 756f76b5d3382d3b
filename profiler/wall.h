/* profiler/wall.h - keeps wall-clock sampling cheap: stretches its period, and lets sleepers sleep.
 *
 * The handler that finds a thread asleep keeps its stack and stops its timer: AWAKE becomes DOZING.
 * Once the recorder thread has seen that it went straight back to sleep, it is ASLEEP. The profiler
 * thread then emits its samples, until its CPU clock moves and it is AWAKE again.
 *
 * Threads: as each function says.
 * Signals: only fr_wall_sampled() and fr_wall_state() are safe.
 */
#ifndef FR_WALL_H
#define FR_WALL_H

#include "profiler/roster.h"
#include "profiler/sample.h"

#include <ucontext.h>

/* Any thread: the period in force, or 0. */
int64_t fr_wall_period(void);

/* The recorder thread. Sets the period by the knob and the number of threads. */
void fr_wall_stretch(void);

/* The recorder thread. Looks after some of the sleepers, and returns when to go on. */
int64_t fr_wall_round(int64_t now);

/* The handler: whether the signal found the thread in a system call. */
enum fr_thread_state fr_wall_state(const ucontext_t *context);

/* The handler, after a sample. */
void fr_wall_sampled(struct fr_member *member, const ucontext_t *context,
		     const struct fr_author *author, const struct fr_constant *stack);

/* Under the roster's lock. Whether the timer is to run; it is `fresh` if it was just made. */
bool fr_wall_may_arm(struct fr_member *member, bool fresh);

/* Under the roster's lock: whether a signal is long overdue. */
bool fr_wall_is_silent(const struct fr_member *member);

#endif
