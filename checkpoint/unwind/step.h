/* checkpoint/unwind/step.h - goes from any frame to its caller, by whatever means there is.
 *
 * Threads: any; one fr_walker belongs to one walk.
 * Signals: safe.
 */
#ifndef FR_STEP_H
#define FR_STEP_H

#include "checkpoint/unwind/rules.h"

struct fr_walker {
	struct fr_unwinder *unwinder;
	struct fr_window window;
	struct fr_image image;
	/* The next address may be garbage, and lead into a module that is being unloaded. That is
	 * so after a guess, and after a signal, since a table need only be right at calls. */
	bool wary;
	struct fr_image running; /* The module that a signal interrupted, which will stay. */
	/* Cached rules keep only sp and fp. This leaves them aside, and keeps every register. */
	bool thorough;
	struct fr_registers registers;
};

/* Where in the code the frame is: for a return address, inside the call. */
static inline uintptr_t fr_walker_address(const struct fr_walker *walker)
{
	return walker->registers.pc - !walker->registers.interrupted;
}

/* Sets walker->image to the frame's module. */
void fr_walker_locate(struct fr_walker *walker);

/* Whether an FDE covers the frame. */
bool fr_walker_has_table(struct fr_walker *walker);

/* walker->image must be the frame's module. */
enum fr_step fr_step(struct fr_walker *walker);

#endif
