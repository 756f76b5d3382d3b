/* checkpoint/unwind/elf_file.h - opens the file that a module was loaded from, and no other.
 *
 * Threads: one fr_elf_file belongs to one thread at a time.
 * Signals: safe, but errno is changed.
 *
 * The file is read and never mapped, so that its being cut short cannot raise SIGBUS.
 */
#ifndef FR_ELF_FILE_H
#define FR_ELF_FILE_H

#include "checkpoint/unwind/build_id.h"

#define FR_SEGMENTS_MAX 64

/* Some kilobytes: too large for a signal stack. */
struct fr_elf_file {
	int fd;
	const uint8_t *memory; /* Instead of fd, for the vDSO. */
	uint64_t size;
	uint64_t stamp; /* Differs once the file has been changed or replaced. */
	Elf64_Ehdr header;
	Elf64_Phdr segments[FR_SEGMENTS_MAX];
	uint8_t scratch[2048];
};

/* False, with nothing left open, unless a file with the module's build id is found. */
bool fr_elf_open(struct fr_elf_file *file, const struct fr_module *module);

/* False if the file changed while it was open: then nothing read from it can be believed. */
bool fr_elf_close(struct fr_elf_file *file);

/* All of it or false. */
bool fr_elf_read(const struct fr_elf_file *file, uint64_t offset, void *out, size_t size);

/* The sections of .symtab, else of .dynsym, and of its names. Both lie within the file. */
bool fr_elf_symbol_table(const struct fr_elf_file *file, Elf64_Shdr *symbols, Elf64_Shdr *names);

/* The start of the function by .eh_frame, or else the address itself. */
uint64_t fr_elf_function_start(struct fr_elf_file *file, uint64_t address);

#endif
