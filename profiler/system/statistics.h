/* profiler/system/statistics.h - the events that sum up the process once a period.
 *
 * Threads: the profiler thread.
 * Signals: not safe.
 */
#ifndef FR_STATISTICS_H
#define FR_STATISTICS_H

#include <stdint.h>

/* As their namesakes in system.h. */
int64_t fr_statistics_round(int64_t now);
void fr_statistics_end(void);
void fr_statistics_after_fork(void);

#endif
