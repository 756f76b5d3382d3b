/* checkpoint/unwind/elf_file.c - see elf_file.h.
 *
 * open(), pread() and close() are cancellation points, and a crash handler may run on a thread
 * that is being cancelled: hence syscall().
 */
#include "checkpoint/unwind/elf_file.h"

#include "checkpoint/unwind/eh_frame.h"
#include "storage/hash.h"
#include "storage/hook.h"
#include "storage/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool lies_within(const struct fr_elf_file *file, uint64_t offset, uint64_t size)
{
	return offset <= file->size && size <= file->size - offset;
}

bool fr_elf_read(const struct fr_elf_file *file, uint64_t offset, void *out, size_t size)
{
	long got;

	FR_HOOK("elf-read");
	if (!lies_within(file, offset, size))
		return false;
	if (file->memory) {
		memcpy(out, file->memory + offset, size);
		return true;
	}
	do
		got = syscall(SYS_pread64, (long)file->fd, out, size, offset);
	while (got < 0 && errno == EINTR);
	return got == (long)size;
}

static void find_build_id(struct fr_elf_file *file, struct fr_build_id *out)
{
	for (size_t i = 0; i < file->header.e_phnum; i++) {
		const Elf64_Phdr *notes = &file->segments[i];
		size_t size = FR_MIN(notes->p_filesz, sizeof(file->scratch));

		if (notes->p_type == PT_NOTE &&
		    fr_elf_read(file, notes->p_offset, file->scratch, size) &&
		    fr_build_id_from_notes(file->scratch, size, notes->p_align, out))
			return;
	}
	fr_build_id_from_headers(file->segments, file->header.e_phnum, out);
}

static bool is_module(struct fr_elf_file *file, const struct fr_module *module)
{
	const Elf64_Ehdr *header = &file->header;
	struct fr_build_id id;

	if (!fr_elf_read(file, 0, &file->header, sizeof(*header)) || !fr_is_elf(header) ||
	    header->e_phnum > FR_SEGMENTS_MAX ||
	    !fr_elf_read(file, header->e_phoff, file->segments,
			 header->e_phnum * sizeof(Elf64_Phdr)))
		return false;
	find_build_id(file, &id);
	return id.size == module->build_id_size &&
	       !memcmp(id.bytes, module->build_id, id.size ? id.size : sizeof(id.bytes));
}

static uint64_t stamp_of(const struct stat *status)
{
	uint64_t facts[] = { status->st_dev, status->st_ino, (uint64_t)status->st_size,
			     (uint64_t)status->st_mtim.tv_sec, (uint64_t)status->st_mtim.tv_nsec };

	return fr_hash(facts, sizeof(facts)) | 1;
}

static bool open_path(struct fr_elf_file *file, const char *path, const struct fr_module *module)
{
	const long flags = O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY;
	struct stat status;

	/* Look first, since merely opening a device or a FIFO has effects. */
	if (stat(path, &status) || !S_ISREG(status.st_mode))
		return false;
	file->memory = NULL;
	file->fd = (int)syscall(SYS_openat, (long)AT_FDCWD, path, flags);
	if (file->fd < 0)
		return false;
	if (!syscall(SYS_fstat, (long)file->fd, &status) && S_ISREG(status.st_mode)) {
		file->size = (uint64_t)status.st_size;
		file->stamp = stamp_of(&status);
		if (is_module(file, module))
			return true;
	}
	syscall(SYS_close, (long)file->fd);
	return false;
}

/* Our own vDSO is a whole ELF file, and the same as any other process's under this kernel. */
static bool open_vdso(struct fr_elf_file *file, const struct fr_module *module)
{
	const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);

	if (!header)
		return false;
	file->memory = (const uint8_t *)header;
	file->size = header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr);
	file->stamp = 1;
	return is_module(file, module);
}

bool fr_elf_open(struct fr_elf_file *file, const struct fr_module *module)
{
	if (!memchr(module->path, '\0', sizeof(module->path)))
		return false;
	return (module->path[0] == '/' ? open_path(file, module->path, module)
				       : open_vdso(file, module)) ||
	       open_path(file, "/proc/self/exe", module);
}

bool fr_elf_close(struct fr_elf_file *file)
{
	struct stat status;
	bool unchanged;

	if (file->memory)
		return true;
	unchanged =
		!syscall(SYS_fstat, (long)file->fd, &status) && stamp_of(&status) == file->stamp;
	syscall(SYS_close, (long)file->fd);
	return unchanged;
}

static bool read_section(const struct fr_elf_file *file, uint64_t index, Elf64_Shdr *out)
{
	return fr_elf_read(file, file->header.e_shoff + index * sizeof(*out), out, sizeof(*out));
}

static bool find_table(const struct fr_elf_file *file, uint32_t type, Elf64_Shdr *symbols,
		       Elf64_Shdr *names)
{
	for (size_t i = 0; i < file->header.e_shnum && read_section(file, i, symbols); i++)
		if (symbols->sh_type == type)
			return symbols->sh_entsize == sizeof(Elf64_Sym) &&
			       lies_within(file, symbols->sh_offset, symbols->sh_size) &&
			       read_section(file, symbols->sh_link, names) &&
			       names->sh_type == SHT_STRTAB &&
			       lies_within(file, names->sh_offset, names->sh_size);
	return false;
}

bool fr_elf_symbol_table(const struct fr_elf_file *file, Elf64_Shdr *symbols, Elf64_Shdr *names)
{
	return find_table(file, SHT_SYMTAB, symbols, names) ||
	       find_table(file, SHT_DYNSYM, symbols, names);
}

/* An address is not an offset: lld, for one, shifts each segment by a different amount. */
static struct fr_cursor view_file(const struct fr_tables *tables, uint64_t address, uint64_t size)
{
	struct fr_elf_file *file = tables->source;

	for (size_t i = 0; i < file->header.e_phnum; i++) {
		const Elf64_Phdr *segment = &file->segments[i];
		uint64_t into = address - segment->p_vaddr;

		if (segment->p_type != PT_LOAD || into >= segment->p_filesz)
			continue;
		size = FR_MIN(size, segment->p_filesz - into);
		size = FR_MIN(size, sizeof(file->scratch));
		if (fr_elf_read(file, segment->p_offset + into, file->scratch, size))
			return (struct fr_cursor){ file->scratch, size, address, false };
	}
	return (struct fr_cursor){ .at = file->scratch, .failed = true };
}

uint64_t fr_elf_function_start(struct fr_elf_file *file, uint64_t address)
{
	struct fr_tables tables = { .view = view_file, .source = file };
	struct fr_fde fde;

	for (size_t i = 0; i < file->header.e_phnum; i++)
		if (file->segments[i].p_type == PT_GNU_EH_FRAME)
			tables.hdr = file->segments[i].p_vaddr;
	return fr_fde_find(&tables, address, &fde) ? fde.start : address;
}
