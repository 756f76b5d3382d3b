/* checkpoint/unwind/symbols.h - names the function at an offset in a module, from its file or its
 * separate debug file.
 *
 * Threads: one fr_symbols belongs to one thread at a time. The module may be another process's.
 * Signals: safe; errno is kept.
 * Memory:  16 bytes for each function of a module that was asked about. Names stay in the file,
 *          and reading one takes six system calls: keep the answers.
 */
#ifndef FR_SYMBOLS_H
#define FR_SYMBOLS_H

#include "checkpoint/unwind/modules.h"

/* All zero is empty. */
struct fr_symbols {
	struct fr_symbols_state *state;
	const char *debug_root; /* NULL: /usr/lib/debug */
};

struct fr_function {
	/* The symbol's start; else the function's by .eh_frame; else the offset itself. */
	uint64_t start;
	/* Mangled, and valid until the next call. NULL if no symbol covers the offset. */
	const char *name;
};

void fr_symbols_find(struct fr_symbols *symbols, uint32_t number, const struct fr_module *module,
		     uint64_t offset, struct fr_function *out);

/* The start that fr_symbols_find() would give, if that is known without a system call. */
bool fr_symbols_start(const struct fr_symbols *symbols, uint32_t number, uint64_t offset,
		      uint64_t *start);

/* Frees what is kept for one module, or for all. */
void fr_symbols_forget(struct fr_symbols *symbols, uint32_t number);
void fr_symbols_free(struct fr_symbols *symbols);

#endif
