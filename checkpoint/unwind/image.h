/* checkpoint/unwind/image.h - the table of modules, and which of them is loaded at an address.
 *
 * Threads: any. A record is filled before its number is given out; only its places change later.
 * Signals: safe.
 *
 * A pinned module can never be unloaded, so it is known by its address. Any other is looked up in
 * the loader's table and identified afresh each time, since another may have taken its place.
 */
#ifndef FR_IMAGE_H
#define FR_IMAGE_H

#include "checkpoint/unwind/build_id.h"
#include "checkpoint/unwind/readable.h"

#include <stdatomic.h>

#define FR_PAGE_HINTS 4096
/* A module is taken to end after 8 GiB, so that a page in it has a short number. */
#define FR_IMAGE_PAGE_BITS 21

#define FR_NOTES_MAX 1024

/* Addresses are the ELF file's, unless they are called places. */
struct fr_module_record {
	_Atomic uintptr_t pinned_place; /* Of `first`; 0 unless pinned. */
	_Atomic uintptr_t last_place;	/* Of `first`; 0 until the record is filled. */
	uintptr_t first, size;
	uintptr_t eh_frame_hdr;		    /* 0 if there is none. */
	uintptr_t tables_start, tables_end; /* The readable memory around it. */
	uintptr_t id_at;		    /* Of the build id's first word; 0 if there is none. */
	uint64_t name_hash;
	const char *path;
	struct fr_build_id build_id;
};

/* A module where it is loaded now. All zero is no module. */
struct fr_image {
	uintptr_t start, size;
	uintptr_t bias;
	uint32_t number;
	bool certain;  /* The number stands for exactly this code, so its rules may be kept. */
	bool fleeting; /* It may be unmapped at any moment: only fr_copy() may read it. */
};

/* What the loader says of a module. */
struct fr_loaded {
	const char *name;
	const char *path; /* NULL: follows from the name. */
	uintptr_t bias;
	const Elf64_Phdr *headers;
	size_t count;
	uint8_t *notes_room; /* For a fleeting module: FR_NOTES_MAX bytes to copy its notes to. */
};

extern struct fr_module_record fr_module_records[FR_MODULES_MAX];
/* The pinned module last seen at a page with these low bits. */
extern _Atomic uint16_t fr_page_hints[FR_PAGE_HINTS];

/* The module's number, new if need be; 0 if the table is full. */
uint32_t fr_image_add(const struct fr_loaded *loaded, bool pinned);

/* NULL if no module has that number. */
const struct fr_module_record *fr_image_record(uint32_t number);

/* No number is above this. */
uint32_t fr_image_count(void);

/* locate.c. For an address whose code is running, or will be returned to. */
void fr_image_find(uintptr_t address, struct fr_image *out);

/* For one that may be stale, in a module that another thread is just unloading. For a module that
 * is not pinned it takes a system call, or several if that is new here or has no build id. */
void fr_image_find_warily(uintptr_t address, struct fr_image *out);

static inline bool fr_image_if_pinned(uint32_t number, uintptr_t address, struct fr_image *out)
{
	struct fr_module_record *record = &fr_module_records[number];
	/* Acquire [module-pinned], pairs with fr_image_add(): the record is filled. */
	uintptr_t start = atomic_load_explicit(&record->pinned_place, memory_order_acquire);

	if (!start || address - start >= record->size)
		return false;
	*out = (struct fr_image){ start, record->size, start - record->first, number, true, false };
	return true;
}

/* The quick part of fr_image_find(). Leaves *out alone if it fails. */
static inline bool fr_image_by_hint(uintptr_t address, struct fr_image *out)
{
	/* Relaxed: a hint is checked before it is believed. */
	uint32_t number = atomic_load_explicit(&fr_page_hints[address / FR_PAGE % FR_PAGE_HINTS],
					       memory_order_relaxed);

	return fr_image_if_pinned(number, address, out);
}

/* gVisor's vDSO is linked at an address whose upper bits would spill into the number. */
static inline fr_frame fr_image_frame(const struct fr_image *image, uintptr_t address)
{
	return (fr_frame)image->number << FR_FRAME_OFFSET_BITS |
	       fr_frame_offset(address - image->bias);
}

#endif
