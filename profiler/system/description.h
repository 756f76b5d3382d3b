/* profiler/system/description.h - the machine, the system and the libraries, for each chunk.
 *
 * All is read once and kept. The libraries are read again when they may have changed.
 *
 * Threads: the recorder thread.
 * Signals: not safe.
 */
#ifndef FR_DESCRIPTION_H
#define FR_DESCRIPTION_H

#include "repository/drain/drain.h"

void fr_description_write(struct fr_drain *drain);
void fr_description_after_fork(void);

#endif
