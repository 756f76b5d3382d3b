/* checkpoint/unwind/locate.c - see image.h. Finds the module at an address, with no lock. */
#include "checkpoint/unwind/image.h"

#include "storage/memory.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>

/* Copies of what describes a fleeting module, which are too large for a signal stack. Sequentially
 * consistent `taken`. Whoever finds none free goes without the module. */
static struct copies {
	atomic_bool taken;
	Elf64_Phdr headers[64];
	char name[FR_MODULE_PATH_MAX];
	uint8_t notes[FR_NOTES_MAX];
} copies[16];

/* dlclose() unmaps a module before it takes it out of the table that _dl_find_object() reads. */
FR_UNSANITIZED static bool describe(const struct dl_find_object *object, struct fr_loaded *out)
{
	uintptr_t start = (uintptr_t)object->dlfo_map_start;
	const Elf64_Ehdr *header = object->dlfo_map_start;
	size_t size;

	if (start % FR_PAGE || (_r_debug.r_state == RT_DELETE && !fr_readable(start, 1)))
		return false;
	if (!fr_is_elf(header) || header->e_phoff % sizeof(uint64_t))
		return false;
	size = header->e_phnum * sizeof(Elf64_Phdr);
	if ((header->e_phoff > FR_PAGE || size > FR_PAGE - header->e_phoff) &&
	    !fr_readable(start + header->e_phoff, size))
		return false;
	*out = (struct fr_loaded){
		.name = object->dlfo_link_map->l_name,
		.bias = object->dlfo_link_map->l_addr,
		.headers = (const Elf64_Phdr *)(start + header->e_phoff),
		.count = header->e_phnum,
	};
	return true;
}

/* A piece at a time, since the page behind the name may not be there. */
static bool copy_name(char *out, uintptr_t name)
{
	for (size_t done = 0, size; done < FR_MODULE_PATH_MAX; done += size) {
		size = FR_MIN(FR_MODULE_PATH_MAX - done, FR_PAGE - (name + done) % FR_PAGE);
		if (!fr_copy(out + done, name + done, size))
			return false;
		if (memchr(out + done, '\0', size))
			return true;
	}
	return false;
}

static bool describe_by_copies(const struct dl_find_object *object, struct copies *room,
			       struct fr_loaded *out)
{
	uintptr_t start = (uintptr_t)object->dlfo_map_start;
	struct dl_find_object again;
	struct link_map map;
	Elf64_Ehdr header;

	if (!fr_copy(&header, start, sizeof(header)) || !fr_is_elf(&header) ||
	    header.e_phnum > FR_COUNT(room->headers) ||
	    !fr_copy(room->headers, start + header.e_phoff, header.e_phnum * sizeof(Elf64_Phdr)) ||
	    !fr_copy(&map, (uintptr_t)object->dlfo_link_map, sizeof(map)) ||
	    !copy_name(room->name, (uintptr_t)map.l_name))
		return false;
	*out = (struct fr_loaded){ room->name,	  NULL,		  map.l_addr,
				   room->headers, header.e_phnum, room->notes };
	/* The loader frees the name only after it has taken the module out of its table. */
	return !_dl_find_object(object->dlfo_map_start, &again) &&
	       again.dlfo_link_map == object->dlfo_link_map;
}

static void place(uint32_t number, uintptr_t start, uintptr_t address, struct fr_image *out)
{
	const struct fr_module_record *record = &fr_module_records[number];

	if (number && address - start < record->size)
		*out = (struct fr_image){ start,
					  record->size,
					  start - record->first,
					  number,
					  record->build_id.size > 0,
					  false };
}

static bool is_pinned_there(uint32_t number, uintptr_t address, struct fr_image *out)
{
	if (!fr_image_if_pinned(number, address, out))
		return false;
	/* Relaxed: a hint is checked before it is believed. */
	atomic_store_explicit(&fr_page_hints[address / FR_PAGE % FR_PAGE_HINTS], (uint16_t)number,
			      memory_order_relaxed);
	return true;
}

static void add_and_place(const struct fr_loaded *loaded, uintptr_t address, struct fr_image *out)
{
	uint32_t number = fr_image_add(loaded, false);

	if (!is_pinned_there(number, address, out))
		place(number, loaded->bias + fr_module_records[number].first, address, out);
}

static bool search_pinned(uintptr_t address, struct fr_image *out)
{
	for (uint32_t number = 1, count = fr_image_count(); number <= count; number++)
		if (is_pinned_there(number, address, out))
			return true;
	return false;
}

void fr_image_find(uintptr_t address, struct fr_image *out)
{
	struct dl_find_object object;
	struct fr_loaded loaded;

	if (fr_image_by_hint(address, out))
		return;
	*out = (struct fr_image){ 0 };
	if (_dl_find_object((void *)address, &object))
		return;
	/* For an executable with gaps between its segments, the loader gives only the one. */
	if (describe(&object, &loaded))
		add_and_place(&loaded, address, out);
	else
		search_pinned(address, out);
}

/* The module that was last seen at this place, if its build id is still there. */
static uint32_t recognise(uintptr_t start)
{
	for (uint32_t number = fr_image_count(); number; number--) {
		struct fr_module_record *record = &fr_module_records[number];
		uint32_t word;

		/* Acquire [module-placed], pairs with fr_image_add(): the record is filled. */
		if (atomic_load_explicit(&record->last_place, memory_order_acquire) != start)
			continue;
		memcpy(&word, record->build_id.bytes, sizeof(word));
		if (record->id_at && fr_holds_word(start - record->first + record->id_at, word))
			return number;
	}
	return 0;
}

void fr_image_find_warily(uintptr_t address, struct fr_image *out)
{
	struct dl_find_object object;
	struct fr_loaded loaded;

	if (fr_image_by_hint(address, out))
		return;
	*out = (struct fr_image){ 0 };
	if (_dl_find_object((void *)address, &object) || search_pinned(address, out))
		return;
	place(recognise((uintptr_t)object.dlfo_map_start), (uintptr_t)object.dlfo_map_start,
	      address, out);
	for (struct copies *room = copies; !out->number && room < copies + FR_COUNT(copies);
	     room++) {
		if (atomic_exchange(&room->taken, true))
			continue;
		if (describe_by_copies(&object, room, &loaded))
			add_and_place(&loaded, address, out);
		atomic_store(&room->taken, false);
		break;
	}
	out->fleeting = true;
}
