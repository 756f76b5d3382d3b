/* checkpoint/unwind/symbols.h - names the function at an offset in a module, from its file.
 *
 * Threads: one fr_symbols belongs to one thread at a time. The module may be another process's.
 * Signals: safe; errno is kept.
 * Memory:  four bytes for each function of a module that was asked about. All else is read from
 *          the file at each call, which takes tens of system calls: keep the answers.
 */
#ifndef FR_SYMBOLS_H
#define FR_SYMBOLS_H

#include "checkpoint/unwind/modules.h"

/* All zero is empty. */
struct fr_symbols {
	struct fr_symbols_state *state;
};

struct fr_function {
	/* The symbol's start; else the function's by .eh_frame; else the offset itself. */
	uint64_t start;
	/* Mangled, and valid until the next call. NULL if no symbol covers the offset. */
	const char *name;
};

void fr_symbols_find(struct fr_symbols *symbols, uint32_t number, const struct fr_module *module,
		     uint64_t offset, struct fr_function *out);

/* Leaves it empty. */
void fr_symbols_free(struct fr_symbols *symbols);

#endif
