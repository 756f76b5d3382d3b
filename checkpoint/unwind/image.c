/* checkpoint/unwind/image.c - see image.h. */
#include "checkpoint/unwind/image.h"

#include "storage/hash.h"
#include "storage/hook.h"
#include "storage/memory.h"
#include "storage/text.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

#define INDEX_SLOTS (2 * FR_MODULES_MAX)

struct fr_module_record fr_module_records[FR_MODULES_MAX];
_Atomic uint16_t fr_page_hints[FR_PAGE_HINTS];

/* Numbers by identity: open addressing, never more than half full, nothing is removed. */
static _Atomic uint16_t by_identity[INDEX_SLOTS];
static _Atomic size_t records_used;

static char paths[FR_MODULES_MAX * 256];
static _Atomic size_t paths_used;

/* Takes `amount` from a counter that stops at `limit`. Relaxed: it only hands out room. */
static bool take(_Atomic size_t *used, size_t amount, size_t limit, size_t *at)
{
	*at = atomic_load_explicit(used, memory_order_relaxed);
	do {
		if (amount > limit - *at)
			return false;
	} while (!atomic_compare_exchange_weak_explicit(
		used, at, *at + amount, memory_order_relaxed, memory_order_relaxed));
	return true;
}

static bool is_readable_segment(const Elf64_Phdr *header)
{
	return header->p_type == PT_LOAD && (header->p_flags & PF_R);
}

static bool is_mapped(const struct fr_loaded *loaded, const Elf64_Phdr *part)
{
	for (size_t i = 0; i < loaded->count; i++) {
		const Elf64_Phdr *segment = &loaded->headers[i];
		uint64_t into = part->p_vaddr - segment->p_vaddr;

		if (is_readable_segment(segment) && into < segment->p_filesz &&
		    part->p_filesz <= segment->p_filesz - into)
			return true;
	}
	return false;
}

/* Returns its address in the ELF file, or 0. */
static uintptr_t find_build_id(const struct fr_loaded *loaded, struct fr_build_id *out)
{
	for (size_t i = 0; i < loaded->count; i++) {
		const Elf64_Phdr *notes = &loaded->headers[i];
		const uint8_t *bytes = (const uint8_t *)(loaded->bias + notes->p_vaddr);
		size_t size = FR_MIN(notes->p_filesz, FR_NOTES_MAX), at;

		if (notes->p_type != PT_NOTE || !is_mapped(loaded, notes) ||
		    (loaded->notes_room && !fr_copy(loaded->notes_room, (uintptr_t)bytes, size)))
			continue;
		at = fr_build_id_from_notes(loaded->notes_room ? loaded->notes_room : bytes, size,
					    notes->p_align, out);
		if (at)
			return notes->p_vaddr + at;
	}
	fr_build_id_from_headers(loaded->headers, loaded->count, out);
	return 0;
}

/* .eh_frame may be in a neighbouring segment, so take the whole run that has no gap. */
static void find_tables(const struct fr_loaded *loaded, const Elf64_Phdr *hdr,
			struct fr_module_record *record)
{
	uintptr_t start = 0, end = 0;

	for (size_t i = 0; i < loaded->count; i++) {
		const Elf64_Phdr *segment = &loaded->headers[i];
		uintptr_t low = segment->p_vaddr & ~(FR_PAGE - 1);

		if (!is_readable_segment(segment))
			continue;
		if (!end || low > end) {
			if (end > hdr->p_vaddr)
				break;
			start = low;
		}
		end = (segment->p_vaddr + segment->p_filesz + FR_PAGE - 1) & ~(FR_PAGE - 1);
	}
	record->eh_frame_hdr = hdr->p_vaddr;
	record->tables_start = start;
	record->tables_end = end;
}

/* Returns the first segment. */
static const Elf64_Phdr *find_layout(const struct fr_loaded *loaded,
				     struct fr_module_record *record)
{
	const Elf64_Phdr *first = NULL;

	for (size_t i = 0; i < loaded->count; i++) {
		const Elf64_Phdr *header = &loaded->headers[i];

		if (header->p_type == PT_GNU_EH_FRAME && is_mapped(loaded, header))
			find_tables(loaded, header, record);
		if (header->p_type != PT_LOAD)
			continue;
		first = first ? first : header;
		record->first = first->p_vaddr & ~(FR_PAGE - 1);
		record->size = FR_MIN(header->p_vaddr + header->p_memsz - record->first,
				      FR_PAGE << FR_IMAGE_PAGE_BITS);
	}
	return first;
}

/* The kernel's name for the file, which is right even if the working directory has changed. */
static bool path_of_mapping(uintptr_t start, uintptr_t end, struct fr_text *path)
{
	uintptr_t pad = (uintptr_t)getpagesize() - 1;
	char room[64];
	struct fr_text link = fr_text_in(room, sizeof(room));
	ssize_t length;

	fr_text_add(&link, "/proc/self/map_files/");
	fr_text_add_number(&link, start & ~pad, 16, 1);
	fr_text_add(&link, "-");
	fr_text_add_number(&link, (end + pad) & ~pad, 16, 1);
	length = readlink(room, path->data, path->capacity - 1);
	if (length <= 0)
		return false;
	path->length = (size_t)length;
	path->data[length] = '\0';
	return true;
}

static void resolve_path(const struct fr_loaded *loaded, const Elf64_Phdr *first,
			 struct fr_text *path)
{
	uintptr_t start = loaded->bias + first->p_vaddr;

	if (path_of_mapping(start, start + first->p_filesz, path))
		return;
	/* glibc's getcwd() may allocate. */
	if (syscall(SYS_getcwd, path->data, path->capacity) > 0) {
		path->length = strlen(path->data);
		fr_text_add(path, "/");
	}
	fr_text_add(path, loaded->name);
}

static const char *keep_path(const struct fr_loaded *loaded, const Elf64_Phdr *first)
{
	const char *given = loaded->path ? loaded->path : loaded->name;
	bool relative = !loaded->path && given[0] != '/';
	size_t room = relative ? FR_MODULE_PATH_MAX : strnlen(given, FR_MODULE_PATH_MAX - 1) + 1;
	struct fr_text path;
	int saved = errno;
	size_t at;

	if (!take(&paths_used, room, sizeof(paths), &at))
		return "";
	path = fr_text_in(paths + at, room);
	if (relative)
		resolve_path(loaded, first, &path);
	else
		fr_text_add(&path, given);
	errno = saved;
	return path.data;
}

static uint16_t new_record(const struct fr_loaded *loaded, uint64_t name_hash,
			   const struct fr_build_id *build_id, uintptr_t id_at)
{
	struct fr_module_record *record;
	const Elf64_Phdr *first;
	size_t at;

	if (!take(&records_used, 1, FR_MODULES_MAX - 1, &at))
		return 0;
	record = &fr_module_records[at + 1];
	first = find_layout(loaded, record);
	record->path = first ? keep_path(loaded, first) : "";
	record->name_hash = name_hash;
	record->build_id = *build_id;
	record->id_at = id_at;
	return (uint16_t)(at + 1);
}

/* The loader's lock, which a sanitizer cannot see, orders its writes before these reads. */
FR_UNSANITIZED static uint64_t hash_name(const char *name)
{
	uint64_t hash = 0, word = 0;

	for (size_t i = 0; name[i]; i++) {
		word = word << 8 | (uint8_t)name[i];
		if (i % 8 == 7)
			hash = fr_hash_mix(hash, word);
	}
	return fr_hash_mix(hash, word);
}

/* Two threads that meet a new module each fill a record. One is entered; the other is wasted. */
static uint32_t number_of(const struct fr_loaded *loaded)
{
	uint64_t name_hash = hash_name(loaded->name);
	struct fr_build_id build_id;
	uintptr_t id_at = find_build_id(loaded, &build_id);
	uint16_t mine = 0;

	for (uint64_t i = name_hash ^ fr_hash(build_id.bytes, sizeof(build_id.bytes));; i++) {
		_Atomic uint16_t *slot = &by_identity[i % INDEX_SLOTS];
		/* Acquire [module-index], pairs with the exchange below: the record is filled. */
		uint16_t number = atomic_load_explicit(slot, memory_order_acquire);

		if (!number) {
			mine = mine ? mine : new_record(loaded, name_hash, &build_id, id_at);
			if (!mine)
				return 0;
			FR_HOOK("module-filled");
			/* Release and acquire [module-index], pairs with the load above. */
			if (atomic_compare_exchange_strong_explicit(slot, &number, mine,
								    memory_order_acq_rel,
								    memory_order_acquire))
				return mine;
		}
		if (fr_module_records[number].name_hash == name_hash &&
		    !memcmp(&fr_module_records[number].build_id, &build_id, sizeof(build_id)))
			return number;
	}
}

uint32_t fr_image_add(const struct fr_loaded *loaded, bool pinned)
{
	uint32_t number = number_of(loaded);
	struct fr_module_record *record = &fr_module_records[number];
	uintptr_t place = loaded->bias + record->first;

	if (!number)
		return 0;
	/* Relaxed: this only spares the cache line a store. */
	if (atomic_load_explicit(&record->last_place, memory_order_relaxed) != place)
		/* Release [module-placed], pairs with fr_image_record(). */
		atomic_store_explicit(&record->last_place, place, memory_order_release);
	if (pinned)
		/* Release [module-pinned], pairs with fr_image_if_pinned(). */
		atomic_store_explicit(&record->pinned_place, place, memory_order_release);
	return number;
}

const struct fr_module_record *fr_image_record(uint32_t number)
{
	/* Acquire [module-placed], pairs with fr_image_add(): the record is filled. */
	if (number >= FR_MODULES_MAX ||
	    !atomic_load_explicit(&fr_module_records[number].last_place, memory_order_acquire))
		return NULL;
	return &fr_module_records[number];
}

uint32_t fr_image_count(void)
{
	/* Relaxed: a record is looked at through its places, which say whether it is filled. */
	return (uint32_t)atomic_load_explicit(&records_used, memory_order_relaxed);
}

uintptr_t fr_frame_address(fr_frame frame)
{
	const struct fr_module_record *record = fr_image_record(fr_frame_module(frame));

	if (!record)
		return fr_frame_module(frame) ? 0 : frame;
	/* Relaxed: any place where the module has been will do. */
	return atomic_load_explicit(&record->last_place, memory_order_relaxed) -
	       fr_frame_offset(record->first) + fr_frame_offset(frame);
}
