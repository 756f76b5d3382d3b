/* checkpoint/unwind/debug_file.h - finds the separate debug file of a stripped module, where gdb
 * would, and only if it is of the same build.
 *
 * Threads: one fr_debug_file belongs to one thread at a time.
 * Signals: safe, but errno is changed.
 */
#ifndef FR_DEBUG_FILE_H
#define FR_DEBUG_FILE_H

#include "checkpoint/unwind/elf_file.h"

#define FR_DEBUG_PATH_MAX (2 * FR_MODULE_PATH_MAX)

/* Tens of kilobytes. */
struct fr_debug_file {
	struct fr_elf_file elf;
	char path[FR_DEBUG_PATH_MAX];
	char real_path[FR_MODULE_PATH_MAX];
	char link[256 + 8];
	uint32_t crc_table[256];
	uint8_t block[32768];
};

/* Opens debug->elf, which then has a .symtab. `own` is the module's open file, or NULL if that is
 * gone; `root` stands for /usr/lib/debug. */
bool fr_debug_file_open(struct fr_debug_file *debug, const struct fr_module *module,
			struct fr_elf_file *own, const char *root);

#endif
