/* checkpoint/unwind/elf_file.h - opens the file that a module was loaded from, and no other, and
 * finds its parts.
 *
 * Threads: one fr_elf_file belongs to one thread at a time.
 * Signals: safe, but errno is changed.
 */
#ifndef FR_ELF_FILE_H
#define FR_ELF_FILE_H

#include "checkpoint/unwind/build_id.h"
#include "checkpoint/unwind/eh_frame.h"
#include "checkpoint/unwind/file.h"

#define FR_SEGMENTS_MAX 64

/* Some kilobytes: too large for a signal stack. */
struct fr_elf_file {
	struct fr_file file;
	const char *path; /* As it was opened; NULL for the vDSO. */
	Elf64_Ehdr header;
	Elf64_Phdr segments[FR_SEGMENTS_MAX];
	uint8_t scratch[2048];
};

/* False, with nothing left open, unless a file with the module's build id is found. */
bool fr_elf_open(struct fr_elf_file *elf, const struct fr_module *module);

/* Any ELF file; its segments are not read. */
bool fr_elf_open_path(struct fr_elf_file *elf, const char *path);

/* This process's own. */
bool fr_vdso_open(struct fr_file *file);

/* By its sections, since in a debug file the program headers may not lead to the notes. */
bool fr_elf_has_build_id(struct fr_elf_file *elf, const struct fr_module *module);

/* The first section of that name. It lies within the file. */
bool fr_elf_section(struct fr_elf_file *elf, const char *name, Elf64_Shdr *out);

/* The sections of SHT_SYMTAB or SHT_DYNSYM, and of its names. Both lie within the file. */
bool fr_elf_symbol_table(const struct fr_elf_file *elf, uint32_t type, Elf64_Shdr *symbols,
			 Elf64_Shdr *names);

/* The function that holds the address, by .eh_frame. */
bool fr_elf_function(struct fr_elf_file *elf, uint64_t address, struct fr_span *out);

#endif
