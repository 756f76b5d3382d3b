/* checkpoint/unwind/unwind.h - takes stack traces by .eh_frame, or else by frame pointers.
 *
 * Threads: any; one fr_unwinder serves one thread, one walk at a time.
 * Signals: safe, except fr_unwind_init(): no lock, no allocation, errno kept.
 */
#ifndef FR_UNWIND_H
#define FR_UNWIND_H

#include "checkpoint/unwind/modules.h"

/* What is known of the thread's own stack. All zero at first, and again for another thread. */
struct fr_unwinder {
	uintptr_t low, high; /* Readable for as long as the thread lives. */
	uintptr_t floor;     /* Nothing below this belongs to it. */
};

/* Why a walk did not reach the outermost frame. The numbers are part of the arena's layout. */
enum fr_cut {
	FR_WHOLE,
	FR_CUT_UNEXPLAINED, /* For stacks that are not from a walk. */
	FR_CUT_TOO_DEEP,
	FR_CUT_NO_TABLE, /* Nor was there a frame pointer. */
	FR_CUT_BAD_TABLE,
	FR_CUT_UNREADABLE,
	FR_CUT_BAD_RETURN,
	FR_CUTS
};

struct fr_walk {
	fr_frame *frames;
	uint32_t max;
	uint32_t count;
	enum fr_cut truncated;
};

/* Call before any walk; later calls repeat the first one's result, 0 or a negative errno. */
int fr_unwind_init(void);

/* Walks the calling thread. frames[0] is the frame that return_address returns to, which must be
 * a __builtin_return_address(0) taken a few calls further out. */
void fr_unwind_caller(struct fr_unwinder *unwinder, const void *return_address,
		      struct fr_walk *walk);

/* Walks from a signal's ucontext_t, on the thread that took it. frames[0] is the interrupted pc. */
void fr_unwind_context(struct fr_unwinder *unwinder, const void *ucontext, struct fr_walk *walk);

/* Whether the caller's stack, as far as it can be followed, has a signal frame in it. */
bool fr_unwind_in_signal_handler(void);

/* 1 if a frame of the caller's stack returns there, 0 if none does, -1 if there is no telling. */
int fr_unwind_returns_to(const void *return_address);

/* The run-time start of the function that holds pc, by its FDE; 0 if it has none. */
uintptr_t fr_unwind_function_start(uintptr_t pc);

/* The run-time address, by where the frame's module was last seen; 0 for an unknown module. */
uintptr_t fr_frame_address(fr_frame frame);

#endif
