/* checkpoint/unwind/debug_file.c - see debug_file.h. */
#include "checkpoint/unwind/debug_file.h"

#include "storage/memory.h"
#include "storage/text.h"

#include <string.h>
#include <unistd.h>

/* A CRC takes about a second for this much, while the drain or a crash dump waits. */
#define CRC_SIZE_MAX (256 * FR_MIB)
#define CRC_POLYNOMIAL 0xedb88320u

/* By hand, since the library does not link zlib. */
static bool has_crc(struct fr_debug_file *debug, uint32_t wanted)
{
	const struct fr_file *file = &debug->elf.file;
	uint32_t crc = UINT32_MAX;

	if (file->size > CRC_SIZE_MAX)
		return false;
	for (uint32_t byte = 0; byte < FR_COUNT(debug->crc_table); byte++) {
		uint32_t entry = byte;

		for (int bit = 0; bit < 8; bit++)
			entry = entry >> 1 ^ (entry & 1 ? CRC_POLYNOMIAL : 0);
		debug->crc_table[byte] = entry;
	}
	for (uint64_t done = 0; done < file->size; done += sizeof(debug->block)) {
		size_t size = FR_MIN(file->size - done, sizeof(debug->block));

		if (!fr_file_read(file, done, debug->block, size))
			return false;
		for (size_t i = 0; i < size; i++)
			crc = crc >> 8 ^ debug->crc_table[(crc ^ debug->block[i]) & 0xff];
	}
	return ~crc == wanted;
}

static bool open_if_same_build(struct fr_debug_file *debug, const struct fr_module *module,
			       uint32_t crc)
{
	Elf64_Shdr symbols, names;

	if (!fr_elf_open_path(&debug->elf, debug->path))
		return false;
	if (fr_elf_symbol_table(&debug->elf, SHT_SYMTAB, &symbols, &names) &&
	    (module->build_id_size ? fr_elf_has_build_id(&debug->elf, module)
				   : has_crc(debug, crc)))
		return true;
	fr_file_close(&debug->elf.file);
	return false;
}

static bool open_by_build_id(struct fr_debug_file *debug, const struct fr_module *module,
			     const char *root)
{
	struct fr_text path = fr_text_in(debug->path, sizeof(debug->path));

	if (module->build_id_size < 2)
		return false;
	fr_text_add(&path, root);
	fr_text_add(&path, "/.build-id/");
	fr_text_add_hex(&path, module->build_id, 1);
	fr_text_add(&path, "/");
	fr_text_add_hex(&path, module->build_id + 1, module->build_id_size - 1);
	fr_text_add(&path, ".debug");
	return open_if_same_build(debug, module, 0);
}

/* The section holds a file's name, zeros up to a multiple of four bytes, and the file's CRC. */
static bool read_link(struct fr_debug_file *debug, struct fr_elf_file *own, uint32_t *crc)
{
	Elf64_Shdr section;
	size_t size, length, crc_at;

	if (!fr_elf_section(own, ".gnu_debuglink", &section))
		return false;
	size = FR_MIN(section.sh_size, sizeof(debug->link));
	if (!fr_file_read(&own->file, section.sh_offset, debug->link, size))
		return false;
	length = strnlen(debug->link, size);
	crc_at = (length + 4) & ~(size_t)3;
	if (crc_at + sizeof(*crc) > size || memchr(debug->link, '/', length))
		return false;
	memcpy(crc, debug->link + crc_at, sizeof(*crc));
	return true;
}

static bool open_near(struct fr_debug_file *debug, const struct fr_module *module, const char *near,
		      const char *root, uint32_t crc)
{
	const char *places[][2] = { { "", "/" }, { "", "/.debug/" }, { root, "/" } };

	for (size_t i = 0; i < FR_COUNT(places) && near[0] == '/'; i++) {
		struct fr_text path = fr_text_in(debug->path, sizeof(debug->path));

		fr_text_add(&path, places[i][0]);
		fr_text_add_bytes(&path, near, (size_t)(strrchr(near, '/') - near));
		fr_text_add(&path, places[i][1]);
		fr_text_add(&path, debug->link);
		if (open_if_same_build(debug, module, crc))
			return true;
	}
	return false;
}

/* The loader's path may go through symbolic links. The recorder's descriptors are its own. */
static const char *real_path(struct fr_debug_file *debug, const struct fr_file *file)
{
	char room[64];
	struct fr_text link = fr_text_in(room, sizeof(room));
	ssize_t length;

	fr_text_add(&link, "/proc/thread-self/fd/");
	fr_text_add_number(&link, (uint64_t)file->fd, 10, 1);
	length = readlink(room, debug->real_path, sizeof(debug->real_path) - 1);
	debug->real_path[FR_MAX(length, 0)] = '\0';
	return debug->real_path;
}

bool fr_debug_file_open(struct fr_debug_file *debug, const struct fr_module *module,
			struct fr_elf_file *own, const char *root)
{
	uint32_t crc;

	if (open_by_build_id(debug, module, root))
		return true;
	if (!own || !own->path || !read_link(debug, own, &crc))
		return false;
	return open_near(debug, module, module->path, root, crc) ||
	       (strcmp(real_path(debug, &own->file), module->path) != 0 &&
		open_near(debug, module, debug->real_path, root, crc));
}
