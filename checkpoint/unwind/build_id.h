/* checkpoint/unwind/build_id.h - what tells one build of a module from another, worked out in the
 * same way from the loaded image and from the file.
 *
 * Threads: any.
 * Signals: safe.
 */
#ifndef FR_BUILD_ID_H
#define FR_BUILD_ID_H

#include "checkpoint/unwind/modules.h"

#include <elf.h>

/* As in struct fr_module; unused bytes are zero, and a longer id is cut. */
struct fr_build_id {
	uint8_t bytes[FR_BUILD_ID_MAX];
	uint32_t size;
};

bool fr_is_elf(const Elf64_Ehdr *header);

/* Looks through the contents of one PT_NOTE segment, whose p_align is `align`. Returns the
 * id's offset in them, or 0. */
size_t fr_build_id_from_notes(const uint8_t *notes, size_t size, uint64_t align,
			      struct fr_build_id *out);

/* The stand-in for a module that has none. */
void fr_build_id_from_headers(const Elf64_Phdr *headers, size_t count, struct fr_build_id *out);

#endif
