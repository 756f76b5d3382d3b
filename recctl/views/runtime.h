/* recctl/views/runtime.h - tells the program's own code from what only acts for it.
 *
 * Threads: one.
 * Signals: not safe.
 */
#ifndef RECCTL_RUNTIME_H
#define RECCTL_RUNTIME_H

#include "recctl/profile/frame.h"

enum layer {
	LAYER_PROGRAM = 1,
	LAYER_LIBRARY, /* one that came with the system, or with the JDK */
	LAYER_RUNTIME, /* the language's own library, or a well-known wrapper of the next */
	LAYER_ENTRY,   /* an allocator, a lock, or our hook in front of one */
};

enum layer layer_of(const struct stack_frame *frame);

#endif
