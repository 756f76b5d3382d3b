/* profiler/backlog.h - keeps the timers' samples in private memory until the recording's threads
 * run. A handler must not set a recording up, and a process that execs at once is to make none.
 *
 * Threads: any may add; the recorder thread replays. Lock-free.
 * Signals: adding is safe.
 */
#ifndef FR_BACKLOG_H
#define FR_BACKLOG_H

#include "profiler/sample.h"

/* Takes a sample of the calling thread, with up to three numbers. If there is no room, it is
 * counted as lost, and the result is false. */
bool fr_backlog_add(const struct fr_sample *sample);
bool fr_backlog_is_empty(void);

/* Emits what has been added since the last call. */
void fr_backlog_replay(void);

/* While no handler runs: in the child of a fork. */
void fr_backlog_clear(void);

#endif
