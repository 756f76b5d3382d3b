/* recorder/crash_dump.h - finishes the recording from a dying process, and writes its dump.
 *
 * It runs on a stack and with address space that were set aside at the start, and uses no malloc,
 * stdio or lock but the rotation lock, for which it does not wait long. The most valuable comes
 * first, and each step is whole before the next, so a fault in here keeps what was written.
 *
 * Threads: one, once per process.
 * Signals: safe, except for reserving and releasing.
 */
#ifndef FR_CRASH_DUMP_H
#define FR_CRASH_DUMP_H

#include "recorder/recorder.h"

void fr_crash_dump_reserve(void);
void fr_crash_dump_release(void);

/* Emitters are held from here until `deadline`: without us they would be dead already. Only if
 * this thread is `dying` may it lose the host's descriptors, to make room for ours. */
void fr_crash_dump(struct fr_recorder *recorder, const struct fr_crash *crash, int64_t deadline,
		   bool dying);

#endif
