/* checkpoint/unwind/readable.h - reads stacks without ever faulting.
 *
 * Threads: any; one fr_window belongs to one walk.
 * Signals: safe, except fr_readable_init().
 *
 * The kernel is asked whether a page can be read. Only for the thread's own stack does the answer
 * outlast the walk: a fiber's or a signal stack may be unmapped before the next one.
 */
#ifndef FR_READABLE_H
#define FR_READABLE_H

#include "checkpoint/unwind/unwind.h"

/* The smallest page size. On larger pages it only means asking more often. */
#define FR_PAGE ((uintptr_t)4096)

/* For code that reads the memory of others, such as the red zones between their locals. */
#define FR_UNSANITIZED __attribute__((no_sanitize("address", "thread", "undefined")))

/* A word can be read at low + n for every n < span. All zero is an empty window. */
struct fr_window {
	uintptr_t low;
	uintptr_t span;
	bool own; /* It is the thread's own stack, so it never moves: all else is suspect. */
};

/* 0, or -ENOTSUP if the kernel's answers are of no use; then nothing counts as readable. */
int fr_readable_init(void);

/* One system call for each page. */
bool fr_readable(uintptr_t address, size_t size);

/* These two have the kernel do the reading, so they are safe even while another thread unmaps the
 * memory. Only under a seccomp filter does fr_copy() have to ask first, and then read. */
bool fr_copy(void *out, uintptr_t address, size_t size);
bool fr_holds_word(uintptr_t address, uint32_t word);

/* Widens what is known of the thread's own stack down to the page `bottom`, if that is on it. */
void fr_own_stack_extend(struct fr_unwinder *unwinder, uintptr_t bottom);

/* Reads a word outside the window, which is widened or moved to hold it unless it is `own`. */
bool fr_window_reach(struct fr_window *window, uintptr_t address, uintptr_t *out);

static inline struct fr_window fr_window_between(uintptr_t low, uintptr_t high)
{
	return (struct fr_window){ .low = low, .span = high - low - (sizeof(uintptr_t) - 1) };
}

/* The window for a walk from sp: empty unless sp is on the thread's own stack. */
static inline struct fr_window fr_window_open(struct fr_unwinder *unwinder, uintptr_t sp)
{
	uintptr_t bottom = sp & ~(FR_PAGE - 1);
	struct fr_window window;

	if (!unwinder->high || bottom < unwinder->low)
		fr_own_stack_extend(unwinder, bottom);
	if (bottom < unwinder->low || sp >= unwinder->high)
		return (struct fr_window){ 0 };
	window = fr_window_between(bottom, unwinder->high);
	window.own = true;
	return window;
}

static inline bool fr_window_holds(struct fr_window window, uintptr_t address)
{
	return address - window.low < window.span;
}

FR_UNSANITIZED static inline uintptr_t fr_peek(uintptr_t address)
{
	typedef uintptr_t __attribute__((aligned(1), may_alias)) any_word;

	/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): callers have checked it. */
	return *(const any_word *)address;
}

static inline bool fr_window_read(struct fr_window *window, uintptr_t address, uintptr_t *out)
{
	if (!fr_window_holds(*window, address))
		return fr_window_reach(window, address, out);
	*out = fr_peek(address);
	return true;
}

#endif
