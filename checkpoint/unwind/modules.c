/* checkpoint/unwind/modules.c - the list of modules in a shared region; see modules.h.
 *
 * The region is a directory followed by entries, each with its path behind it. An entry is written
 * whole and only then entered in the directory. Threads that publish the same module at once each
 * write their own, so none depends on another's progress.
 */
#include "checkpoint/unwind/modules.h"

#include "checkpoint/unwind/image.h"
#include "storage/hash.h"
#include "storage/hook.h"
#include "storage/memory.h"

struct directory {
	_Atomic uint64_t used;			  /* Bytes of entries. */
	_Atomic uint32_t offsets[FR_MODULES_MAX]; /* From the region's start; 0 if absent. */
};

struct entry {
	uint64_t checksum; /* Of the other fields, the path and the module's number. */
	uint64_t bias, start, end;
	struct fr_build_id build_id;
	uint32_t path_length;
};

static uint64_t checksum(struct entry entry, const char *path, uint32_t number)
{
	entry.checksum = number;
	return fr_hash_mix(fr_hash(&entry, sizeof(entry)), fr_hash(path, entry.path_length));
}

/* Returns the offset of `need` bytes, or 0. Relaxed: this only hands out room. */
static uint32_t reserve(struct directory *directory, size_t size, size_t need)
{
	uint64_t room = FR_MIN(size, UINT32_MAX) - sizeof(*directory);
	uint64_t used = atomic_load_explicit(&directory->used, memory_order_relaxed);

	do {
		if (used > room || need > room - used)
			return 0;
	} while (!atomic_compare_exchange_weak_explicit(
		&directory->used, &used, used + need, memory_order_relaxed, memory_order_relaxed));
	return (uint32_t)(sizeof(*directory) + used);
}

static void add_entry(struct directory *directory, size_t size, uint32_t number)
{
	const struct fr_module_record *record = fr_image_record(number);
	struct entry entry = { 0 };
	uint32_t offset;

	if (!record)
		return;
	entry.path_length = (uint32_t)strlen(record->path);
	offset = reserve(directory, size, sizeof(entry) + entry.path_length);
	if (!offset ||
	    !fr_pages_reserve((char *)directory + offset, sizeof(entry) + entry.path_length))
		return;
	entry.bias = fr_frame_address((fr_frame)number << FR_FRAME_OFFSET_BITS);
	entry.start = entry.bias + fr_frame_offset(record->first);
	entry.end = entry.start + record->size;
	entry.build_id = record->build_id;
	entry.checksum = checksum(entry, record->path, number);
	memcpy((char *)directory + offset, &entry, sizeof(entry));
	memcpy((char *)directory + offset + sizeof(entry), record->path, entry.path_length);
	FR_HOOK("module-written");
	/* Release [module-entry], pairs with fr_modules_read() and fr_modules_publish(). */
	atomic_store_explicit(&directory->offsets[number], offset, memory_order_release);
}

void fr_modules_publish(void *region, size_t size, uint32_t number)
{
	struct directory *directory = region;

	if (!number || number >= FR_MODULES_MAX || size < sizeof(*directory))
		return;
	/* Acquire [module-entry], pairs with add_entry(): whoever sees what our caller publishes
	 * next must see the entry too, though another thread wrote it. */
	if (!atomic_load_explicit(&directory->offsets[number], memory_order_acquire))
		add_entry(directory, size, number);
}

bool fr_modules_read(const void *region, size_t size, uint32_t number, struct fr_module *out)
{
	const struct directory *directory = region;
	struct entry entry;
	size_t offset;

	if (number >= FR_MODULES_MAX || size < sizeof(*directory))
		return false;
	/* Acquire [module-entry], pairs with add_entry(): the entry is whole. */
	offset = atomic_load_explicit(&directory->offsets[number], memory_order_acquire);
	if (offset < sizeof(*directory) || offset > size - sizeof(entry))
		return false;
	memcpy(&entry, (const char *)region + offset, sizeof(entry));
	offset += sizeof(entry);
	if (entry.path_length >= sizeof(out->path) || entry.path_length > size - offset ||
	    entry.build_id.size > sizeof(out->build_id))
		return false;
	memcpy(out->path, (const char *)region + offset, entry.path_length);
	out->path[entry.path_length] = '\0';
	out->bias = entry.bias;
	out->start = entry.start;
	out->end = entry.end;
	memcpy(out->build_id, entry.build_id.bytes, sizeof(out->build_id));
	out->build_id_size = entry.build_id.size;
	return entry.checksum == checksum(entry, out->path, number);
}
