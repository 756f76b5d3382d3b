/* checkpoint/unwind/elf_file.c - see elf_file.h. */
#include "checkpoint/unwind/elf_file.h"

#include "storage/memory.h"

#include <string.h>
#include <sys/auxv.h>

static bool read_notes(struct fr_elf_file *elf, uint64_t offset, uint64_t size, uint64_t align,
		       struct fr_build_id *out)
{
	size = FR_MIN(size, sizeof(elf->scratch));
	return fr_file_read(&elf->file, offset, elf->scratch, size) &&
	       fr_build_id_from_notes(elf->scratch, size, align, out);
}

static void find_build_id(struct fr_elf_file *elf, struct fr_build_id *out)
{
	for (size_t i = 0; i < elf->header.e_phnum; i++) {
		const Elf64_Phdr *notes = &elf->segments[i];

		if (notes->p_type == PT_NOTE &&
		    read_notes(elf, notes->p_offset, notes->p_filesz, notes->p_align, out))
			return;
	}
	fr_build_id_from_headers(elf->segments, elf->header.e_phnum, out);
}

static bool is_id_of(const struct fr_build_id *id, const struct fr_module *module)
{
	return id->size == module->build_id_size &&
	       !memcmp(id->bytes, module->build_id, id->size ? id->size : sizeof(id->bytes));
}

static bool is_module(struct fr_elf_file *elf, const struct fr_module *module)
{
	const Elf64_Ehdr *header = &elf->header;
	struct fr_build_id id;

	if (header->e_phnum > FR_SEGMENTS_MAX ||
	    !fr_file_read(&elf->file, header->e_phoff, elf->segments,
			  header->e_phnum * sizeof(Elf64_Phdr)))
		return false;
	find_build_id(elf, &id);
	return is_id_of(&id, module);
}

static bool read_header(struct fr_elf_file *elf)
{
	return fr_file_read(&elf->file, 0, &elf->header, sizeof(elf->header)) &&
	       fr_is_elf(&elf->header);
}

bool fr_elf_open_path(struct fr_elf_file *elf, const char *path)
{
	elf->path = path;
	if (!fr_file_open(&elf->file, path, true))
		return false;
	if (read_header(elf))
		return true;
	fr_file_close(&elf->file);
	return false;
}

static bool open_if_module(struct fr_elf_file *elf, const char *path,
			   const struct fr_module *module)
{
	if (!fr_elf_open_path(elf, path))
		return false;
	if (is_module(elf, module))
		return true;
	fr_file_close(&elf->file);
	return false;
}

/* It is a whole ELF file, and the same as any other process's under this kernel. */
bool fr_vdso_open(struct fr_file *file)
{
	const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);

	if (!header)
		return false;
	file->memory = (const uint8_t *)header;
	file->size = header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr);
	file->stamp = 1;
	return true;
}

static bool open_if_vdso(struct fr_elf_file *elf, const struct fr_module *module)
{
	elf->path = NULL;
	return fr_vdso_open(&elf->file) && read_header(elf) && is_module(elf, module);
}

bool fr_elf_open(struct fr_elf_file *elf, const struct fr_module *module)
{
	if (!memchr(module->path, '\0', sizeof(module->path)))
		return false;
	return (module->path[0] == '/' ? open_if_module(elf, module->path, module)
				       : open_if_vdso(elf, module)) ||
	       open_if_module(elf, "/proc/self/exe", module);
}

static bool read_section(const struct fr_elf_file *elf, uint64_t index, Elf64_Shdr *out)
{
	return index < elf->header.e_shnum &&
	       fr_file_read(&elf->file, elf->header.e_shoff + index * sizeof(*out), out,
			    sizeof(*out));
}

static bool is_in_file(const struct fr_elf_file *elf, const Elf64_Shdr *section)
{
	return fr_file_holds(&elf->file, section->sh_offset, section->sh_size);
}

bool fr_elf_has_build_id(struct fr_elf_file *elf, const struct fr_module *module)
{
	struct fr_build_id id;
	Elf64_Shdr notes;

	for (size_t i = 0; read_section(elf, i, &notes); i++)
		if (notes.sh_type == SHT_NOTE &&
		    read_notes(elf, notes.sh_offset, notes.sh_size, notes.sh_addralign, &id))
			return is_id_of(&id, module);
	return false;
}

bool fr_elf_section(struct fr_elf_file *elf, const char *name, Elf64_Shdr *out)
{
	size_t size = strlen(name) + 1;
	Elf64_Shdr names;

	if (!read_section(elf, elf->header.e_shstrndx, &names))
		return false;
	for (size_t i = 0; read_section(elf, i, out); i++)
		if (fr_file_read(&elf->file, names.sh_offset + out->sh_name, elf->scratch, size) &&
		    !memcmp(elf->scratch, name, size))
			return is_in_file(elf, out);
	return false;
}

bool fr_elf_symbol_table(const struct fr_elf_file *elf, uint32_t type, Elf64_Shdr *symbols,
			 Elf64_Shdr *names)
{
	for (size_t i = 0; read_section(elf, i, symbols); i++)
		if (symbols->sh_type == type)
			return symbols->sh_entsize == sizeof(Elf64_Sym) &&
			       is_in_file(elf, symbols) &&
			       read_section(elf, symbols->sh_link, names) &&
			       names->sh_type == SHT_STRTAB && is_in_file(elf, names);
	return false;
}

/* An address is not an offset: lld, for one, shifts each segment by a different amount. */
static struct fr_cursor view_file(const struct fr_tables *tables, uint64_t address, uint64_t size)
{
	struct fr_elf_file *elf = tables->source;

	for (size_t i = 0; i < elf->header.e_phnum; i++) {
		const Elf64_Phdr *segment = &elf->segments[i];
		uint64_t into = address - segment->p_vaddr;

		if (segment->p_type != PT_LOAD || into >= segment->p_filesz)
			continue;
		size = FR_MIN(size, segment->p_filesz - into);
		size = FR_MIN(size, sizeof(elf->scratch));
		if (fr_file_read(&elf->file, segment->p_offset + into, elf->scratch, size))
			return (struct fr_cursor){ elf->scratch, size, address, false };
	}
	return (struct fr_cursor){ .at = elf->scratch, .failed = true };
}

bool fr_elf_function(struct fr_elf_file *elf, uint64_t address, struct fr_span *out)
{
	struct fr_tables tables = { .view = view_file, .source = elf };
	struct fr_fde fde;

	for (size_t i = 0; i < elf->header.e_phnum; i++)
		if (elf->segments[i].p_type == PT_GNU_EH_FRAME)
			tables.hdr = elf->segments[i].p_vaddr;
	if (!fr_fde_find(&tables, address, &fde))
		return false;
	*out = (struct fr_span){ fde.start, fde.size };
	return true;
}
