/* checkpoint/unwind/aliases.h - finds code that this process has mapped a second time. V8 does so
 * with its built-in functions, and lists only the first place in its perf map.
 *
 * Threads: one fr_aliases belongs to one thread at a time.
 * Signals: safe, but errno is changed.
 */
#ifndef FR_ALIASES_H
#define FR_ALIASES_H

#include "checkpoint/unwind/modules.h"
#include "storage/memory.h"

/* All zero is empty. */
struct fr_aliases {
	struct fr_bytes mappings;
};

/* From /proc. */
void fr_aliases_read(struct fr_aliases *aliases);

/* The frame for the same byte of the same file, where a module has it; or 0. */
fr_frame fr_aliases_find(const struct fr_aliases *aliases, uint64_t address);

void fr_aliases_free(struct fr_aliases *aliases);

#endif
