/* profiler/system/thread_load.h - each thread's share of the processors, and its wait for them.
 *
 * Every thread's CPU clock is read each time, which is cheap. The rest (its name, its wait, and how
 * its time divides into user and system) costs twenty times as much, and is read only for threads
 * that ran: at once for the busy ones, and in turn for a few of the others. These are totals, so
 * what is read late is not lost.
 *
 * Threads: the recorder thread.
 * Signals: not safe.
 */
#ifndef FR_THREAD_LOAD_H
#define FR_THREAD_LOAD_H

#include "storage/loss.h"
#include "storage/memory.h"

#include <string.h>
#include <sys/types.h>

/* All zero at first. */
struct fr_thread_loads {
	struct fr_bytes tracks; /* by place in the roster */
	uint32_t turn;		/* The place at which the next few begin. */
	pid_t witness;		/* One of the host's threads, not the main one; or 0. */
	bool quiet;		/* None of the host's threads ran in the last period. */
};

struct fr_period {
	int64_t began, ended;
	double capacity; /* The nanoseconds that all processors had. */
};

/* Takes the totals that the first period starts from. */
void fr_thread_loads_begin(struct fr_thread_loads *loads);

/* Emits jdk.ThreadCPULoad. Returns how long the host's threads waited for a processor. */
int64_t fr_thread_loads_emit(struct fr_thread_loads *loads, const struct fr_period *period);

/* By name, which holds from a thread's birth until after its end, as the roster does not. */
static inline bool fr_author_is_own(const struct fr_author *author)
{
	return !strncmp(author->name, "frec-", strlen("frec-"));
}

#endif
