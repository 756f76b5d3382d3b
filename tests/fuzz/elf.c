/* tests/fuzz/elf.c - takes the input for the file that a module was loaded from, and names
 * addresses in it by its symbols and its .eh_frame. A debug link named "debug" leads to the input
 * too, which is thus also tried as a debug file. */
#include "checkpoint/unwind/debug_file.h"
#include "checkpoint/unwind/demangle.h"
#include "checkpoint/unwind/symbols.h"
#include "repository/io.h"
#include "tests/fuzz/fuzz.h"

#include <stdio.h>
#include <sys/auxv.h>

#define PROBES 16
#define NAME "module"

static struct fr_module module;
static int file, debug_file;

/* A file is read only if it has the module's build id, so the module is given the file's. */
static void adopt_build_id(const uint8_t *data, size_t size)
{
	Elf64_Phdr segments[FR_SEGMENTS_MAX];
	struct fr_build_id id;
	Elf64_Ehdr header;
	bool found = false;

	if (size < sizeof(header))
		return;
	memcpy(&header, data, sizeof(header));
	if (header.e_phnum > FR_SEGMENTS_MAX || header.e_phoff > size ||
	    header.e_phnum * sizeof(*segments) > size - header.e_phoff)
		return;
	memcpy(segments, data + header.e_phoff, header.e_phnum * sizeof(*segments));
	for (Elf64_Phdr *notes = segments; notes < segments + header.e_phnum && !found; notes++)
		found = notes->p_type == PT_NOTE && notes->p_offset <= size &&
			fr_build_id_from_notes(data + notes->p_offset,
					       FR_MIN(notes->p_filesz, size - notes->p_offset),
					       notes->p_align, &id);
	if (!found)
		fr_build_id_from_headers(segments, header.e_phnum, &id);
	memcpy(module.build_id, id.bytes, sizeof(id.bytes));
	module.build_id_size = id.size;
}

/* fr_symbols_find() looks for a debug file only if the module has no .symtab. */
static void follow_debug_link(void)
{
	static struct fr_debug_file debug;
	static struct fr_elf_file own;

	if (!fr_elf_open(&own, &module))
		return;
	if (fr_debug_file_open(&debug, &module, &own, fuzz_dir_path()))
		REQUIRE(fr_file_close(&debug.elf.file));
	REQUIRE(fr_file_close(&own.file));
}

static void name_address(struct fr_symbols *symbols, uint64_t address)
{
	struct fr_function function;
	char shown[64];

	fr_symbols_find(symbols, 1, &module, address, &function);
	REQUIRE(function.start <= address);
	if (!function.name)
		return;
	REQUIRE(*function.name && !strchr(function.name, '@'));
	if (fr_demangle(function.name, shown, sizeof(shown)))
		REQUIRE(memchr(shown, '\0', sizeof(shown)));
}

void fuzz_one(const uint8_t *data, size_t size)
{
	struct fr_symbols symbols = { 0 };

	fuzz_fill(file, data, size);
	fuzz_fill(debug_file, data, size);
	memset(module.build_id, 0, sizeof(module.build_id));
	adopt_build_id(data, size);
	follow_debug_link();
	/* A small file's addresses are its offsets, and its code is in the first half. */
	for (size_t i = 0; i < PROBES; i++)
		name_address(&symbols, size / 2 * i / PROBES);
	name_address(&symbols, fr_frame_offset(UINT64_MAX));
	fr_symbols_free(&symbols);
}

/* The run script adds a library built from some of the product's files. */
void fuzz_start(void)
{
	const Elf64_Ehdr *vdso = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);

	file = fr_create_at(fuzz_dir(), NAME, 0600);
	debug_file = fr_create_at(fuzz_dir(), "debug", 0600);
	REQUIRE(snprintf(module.path, sizeof(module.path), "%s/" NAME, fuzz_dir_path()) <
		(int)sizeof(module.path));
	if (vdso)
		fuzz_seed(vdso, vdso->e_shoff + vdso->e_shnum * sizeof(Elf64_Shdr));
}
