/* checkpoint/unwind/build_id.c - see build_id.h. */
#include "checkpoint/unwind/build_id.h"

#include "storage/hash.h"
#include "storage/memory.h"

bool fr_is_elf(const Elf64_Ehdr *header)
{
	return !memcmp(header->e_ident, ELFMAG, SELFMAG) &&
	       header->e_ident[EI_CLASS] == ELFCLASS64 && header->e_phentsize == sizeof(Elf64_Phdr);
}

size_t fr_build_id_from_notes(const uint8_t *notes, size_t size, uint64_t align,
			      struct fr_build_id *out)
{
	size_t pad = align == 8 ? 7 : 3;
	Elf64_Nhdr note;

	for (size_t at = 0; at + sizeof(note) <= size;) {
		size_t name = at + sizeof(note), content;

		memcpy(&note, notes + at, sizeof(note));
		content = (name + note.n_namesz + pad) & ~pad;
		if (content + note.n_descsz > size)
			return 0;
		if (note.n_type == NT_GNU_BUILD_ID && note.n_descsz && note.n_namesz == 4 &&
		    !memcmp(notes + name, "GNU", 4)) {
			*out = (struct fr_build_id){ 0 };
			out->size = FR_MIN(note.n_descsz, FR_BUILD_ID_MAX);
			memcpy(out->bytes, notes + content, out->size);
			return content;
		}
		at = (content + note.n_descsz + pad) & ~pad;
	}
	return 0;
}

void fr_build_id_from_headers(const Elf64_Phdr *headers, size_t count, struct fr_build_id *out)
{
	uint64_t digest = fr_hash(headers, count * sizeof(*headers));

	*out = (struct fr_build_id){ 0 };
	memcpy(out->bytes, &digest, sizeof(digest));
}
