/* recctl/profile/debug.h - later symbols: names, lines and inlined calls from ELF and DWARF.
 *
 * A file is used only if it has the module's build id. Nothing here uses a network.
 *
 * Threads: one.
 * Signals: not safe.
 */
#ifndef RECCTL_DEBUG_H
#define RECCTL_DEBUG_H

#include "recctl/profile/frame.h"

struct debug_call {
	const char *symbol; /* mangled if it can be; NULL if unknown */
	const char *file;   /* NULL if unknown */
	int64_t line;
};

struct debug;

/* The list ends with NULL, or is NULL, and must outlive the result. */
struct debug *debug_open(const char *const *dirs);
void debug_close(struct debug *debug);

/* The calls that are under way at an ELF address: the inlined ones, innermost first, and then the
 * function that holds them. They last until the next call. Returns how many; 0 if none is known. */
size_t debug_find(struct debug *debug, const struct stack_module *module, uint64_t address,
		  const struct debug_call **calls);

#endif
