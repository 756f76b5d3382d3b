/* profiler/profiler.h - the sources of samples, as the recorder drives them.
 *
 * Threads: as each function says.
 * Signals: not safe, unless a function says so.
 */
#ifndef FR_PROFILER_H
#define FR_PROFILER_H

#include "profiler/knobs.h"

#include <stdbool.h>
#include <stdio.h>

/* At load, before the threads' own key is made: a timer must go before its thread's slot does. */
void fr_profiler_init(void);

/* Any thread. Threads that have a timer already follow at the next round. */
void fr_profiler_configure(const int64_t knobs[FR_KNOBS]);

/* Whether any source but the statistics is on. */
bool fr_profiler_is_sampling(void);

/* Enters the calling thread, and starts its timers. One of flightrec's `own` gets none. */
void fr_profiler_enter(bool own);

/* From now on every thread enters by itself, so /proc is read less often; and locks are hooked. */
void fr_profiler_expect_hooks(void);
/* Whether that was called: the preload library is there. Safe. */
bool fr_profiler_has_hooks(void);

/* The host has a use of its own for the sampling signal, which needs it blocked. If that is one of
 * the two harmless signals, the timers move to the other. Any thread; safe. */
void fr_profiler_change_signal(void);

enum fr_round {
	FR_ROUND_USUAL,
	FR_ROUND_SETTLE, /* on return the knobs are in force, and all that was sampled is emitted */
	FR_ROUND_IDLE,	 /* no thread of the host has run since the last one */
};

/* The recorder thread. Returns when the next round is due; both times are on CLOCK_MONOTONIC. */
int64_t fr_profiler_round(int64_t now, enum fr_round kind);
/* The recorder thread, when it finds between two rounds that the host has run. */
void fr_profiler_note_activity(void);
void fr_profiler_last_round(void);

/* Any thread. Deletes the timers; unless the knobs are off, a round makes them again. Safe. */
void fr_profiler_halt(void);

/* When a recording has ended. `in_use` is whether a thread may still be in its arena. */
void fr_profiler_reset(bool in_use);

/* In the child, which has the knobs of its parent but no timer and no member. */
void fr_profiler_after_fork(void);

/* The recorder thread. Lines of a name, a tab and a value. */
void fr_profiler_status(FILE *out);

#endif
