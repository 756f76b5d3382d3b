/* checkpoint/shift.h - the epoch shift, which gives pools and idle threads' buffers back.
 *
 * Two generations exist at a time. The old one is recycled once every thread has been seen
 * outside it and its records are drained. Nobody waits for that: while a stuck thread pins the
 * old generation, chunks rotate without a shift.
 *
 * Threads: the recorder thread.
 * Signals: safe.
 */
#ifndef FR_SHIFT_H
#define FR_SHIFT_H

#include "storage/arena.h"

/* All zero at the start of a recording. */
struct fr_shift {
	uint64_t old;  /* the generation that waits to be recycled, or 0 */
	int64_t since; /* when it began to wait */
	bool threads_left;
	bool lasted; /* so long that its pools are not worth keeping in memory */
};

/* Starts a new generation, unless the old one is still in use. */
bool fr_shift(struct fr_shift *shift);

/* Recycles the old generation if it can. Returns true if only its undrained records are in the
 * way: drain the full buffers and call again. */
bool fr_shift_recycle(struct fr_shift *shift, const struct fr_arena *arena);

#endif
