/* recorder/loop.h - the recorder thread's work, for life.c, which starts and ends it.
 *
 * Threads: the recorder thread.
 * Signals: not safe.
 */
#ifndef FR_LOOP_H
#define FR_LOOP_H

#include "recorder/recorder.h"

/* Until the recording is to stop, and then stores the rest; `recorder->result` says how that went.
 * `before_the_rest` ends the threads that still emit. Returns the kind of dump that is due at the
 * end, with its history in `dump`; or NULL. */
const char *fr_loop_run(struct fr_recorder *recorder, void (*before_the_rest)(void *),
			void *context, struct fr_history *dump);

#endif
