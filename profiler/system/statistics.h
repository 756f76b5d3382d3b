/* profiler/system/statistics.h - the events that sum up the process once a period.
 *
 * Threads: the recorder thread.
 * Signals: not safe.
 */
#ifndef FR_STATISTICS_H
#define FR_STATISTICS_H

#include <stdbool.h>
#include <stdint.h>

/* As their namesakes in system.h. */
/* While the host is `idle`, most periods repeat the last levels and ask the kernel nothing. */
int64_t fr_statistics_round(int64_t now, bool idle);
void fr_statistics_end(void);
void fr_statistics_after_fork(void);

#endif
