/* recctl/profile/frame.h - frames, stacks and threads, as stacks.h gives them.
 *
 * Each exists once, so equal pointers mean equal things, and each has a `number`, counted from 0,
 * for a caller's own arrays (element_at()). Text is terminated, never NULL, and may hold any other
 * byte: escape it on the way out.
 *
 * Threads: one.
 * Signals: not safe.
 */
#ifndef RECCTL_FRAME_H
#define RECCTL_FRAME_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* One build of an executable or library, whichever processes loaded it. */
struct stack_module {
	size_t number;
	const char *name;
	const char *path;     /* "" if unknown */
	const char *build_id; /* in hex; "" if unknown */
	uint64_t start;	      /* its ELF addresses; both 0 if unknown */
	uint64_t end;
};

enum frame_kind {
	FRAME_NATIVE,
	FRAME_INLINED,	 /* into the next frame of its stack */
	FRAME_GENERATED, /* by a JIT compiler */
	FRAME_INTERPRETED,
	FRAME_KERNEL,
	/* No code: */
	FRAME_THREAD, /* the root that STYLE_THREAD adds */
	FRAME_TYPE,   /* the leaf of a JVM's allocation: what was allocated */
	FRAME_ABSENT, /* [no stack], the only frame of a sample that has none */
};

struct stack_frame {
	size_t number;
	const char *label;   /* the name in the chosen style: what to show */
	size_t label_number; /* equal for equal labels, and small, but with gaps */
	enum frame_kind kind;
	bool java;
	const struct stack_module *module; /* NULL for Java and for what is no code */
	const char *function;		   /* bare: read, ns::f, java.util.HashMap.get, 0x1a2b0 */
	const char *mangled;		   /* the same as `function` if it has no other */

	/* With style.addresses; else "" and 0, as when unknown. A native call that was inlined has
	 * the address of the frame that holds it: together they are one of pprof's locations. */
	const char *file;
	int64_t line;
	uint64_t address; /* as in the ELF file; Java's bytecode index */
};

/* Whether it is the frame with which the recorder ends a stack that it has cut short. */
static inline bool marks_truncation(const struct stack_frame *frame)
{
	return !strncmp(frame->function, "[truncated", strlen("[truncated"));
}

struct stack {
	size_t number;
	bool truncated;
	size_t depth;
	const struct stack_frame *frames[]; /* innermost first */
};

struct stack_thread {
	size_t number;
	const char *name;
	int64_t tid; /* 0 for the thread of events that have none */
	int64_t pid; /* 0 if unknown */
};

#endif
