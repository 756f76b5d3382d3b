/* storage/arena.c - see arena.h. */
#include "storage/arena.h"

#include "storage/buffer.h"
#include "storage/hash.h"

#include <errno.h>
#include <string.h>

#define MAGIC "FRECAREN"
#define ALIGNMENT (4 * FR_KIB)
/* The children's region is mapped by itself, so it lies on pages of any size. */
#define LARGEST_PAGE (64 * FR_KIB)
/* Enough for the modules' directory. */
#define MODULES_AT_FIRST (12 * FR_KIB)

static size_t round_up(size_t size, size_t unit)
{
	return (size + unit - 1) / unit * unit;
}

static void plan(struct fr_extent regions[FR_REGIONS], size_t size, uint64_t version)
{
	const size_t sizes[FR_REGION_STATES] = {
		FR_JOURNAL_SIZE,
		FR_CRASH_SIZE,
		FR_TYPES_SIZE,
		FR_MIN(FR_MAX(size / 128, 64 * FR_KIB), FR_MIB),
		FR_MIN(size / 16, 8 * FR_MIB),
		size / 64,
		size / 64,
		size / 24,
		size / 24,
		version < 2 ? 0 : round_up(FR_MIN(size / 32, 2 * FR_MIB), LARGEST_PAGE),
	};
	size_t at = round_up(sizeof(struct fr_arena_header), ALIGNMENT), blocks;

	for (int i = 0; i < FR_REGION_STATES; i++) {
		if (i == FR_REGION_CHILDREN && sizes[i])
			at = round_up(at, LARGEST_PAGE);
		regions[i] = (struct fr_extent){ at, sizes[i] / ALIGNMENT * ALIGNMENT };
		at += regions[i].size;
	}
	blocks = (size - at - ALIGNMENT) / (FR_BLOCK_SIZE + FR_BLOCK_UNITS * sizeof(uint64_t));
	regions[FR_REGION_STATES] =
		(struct fr_extent){ at, blocks * FR_BLOCK_UNITS * sizeof(uint64_t) };
	at += round_up(regions[FR_REGION_STATES].size, ALIGNMENT);
	regions[FR_REGION_BLOCKS] = (struct fr_extent){ at, blocks * FR_BLOCK_SIZE };
}

/* They must lie in order and apart, and be large enough for what every reader takes as given. */
static bool is_sound(const struct fr_extent regions[FR_REGIONS], size_t size)
{
	static const size_t least[FR_REGIONS] = {
		FR_JOURNAL_SIZE, FR_CRASH_SIZE, FR_TYPES_SIZE, [FR_REGION_BLOCKS] = FR_BLOCK_SIZE
	};
	uint64_t end = sizeof(struct fr_arena_header);

	for (int i = 0; i < FR_REGIONS; i++) {
		if (regions[i].offset < end || regions[i].offset > size ||
		    regions[i].offset % ALIGNMENT || regions[i].size < least[i] ||
		    regions[i].size > size - regions[i].offset ||
		    (i < FR_REGION_STATES && regions[i].size % ALIGNMENT))
			return false;
		end = regions[i].offset + regions[i].size;
	}
	return regions[FR_REGION_STATES].size / sizeof(uint64_t) >=
	       regions[FR_REGION_BLOCKS].size / FR_UNIT_SIZE;
}

static void lay_out(struct fr_arena *arena, uint8_t *memory, size_t size,
		    const struct fr_extent extents[FR_REGIONS])
{
	struct fr_region regions[FR_REGIONS];

	for (int i = 0; i < FR_REGIONS; i++)
		regions[i] =
			(struct fr_region){ memory + extents[i].offset, extents[i].size, NULL };
	*arena = (struct fr_arena){
		.header = (void *)memory,
		.size = size,
		.journal = regions[FR_REGION_JOURNAL].start,
		.crash = regions[FR_REGION_CRASH].start,
		.types = regions[FR_REGION_TYPES].start,
		.modules = regions[FR_REGION_MODULES],
		.heap = regions[FR_REGION_HEAP],
		.children = regions[FR_REGION_CHILDREN],
		.states = (void *)regions[FR_REGION_STATES].start,
		.blocks = regions[FR_REGION_BLOCKS].start,
		.units =
			(uint32_t)(regions[FR_REGION_BLOCKS].size / FR_BLOCK_SIZE) * FR_BLOCK_UNITS,
	};
	memcpy(arena->pools, regions + FR_REGION_POOLS, sizeof(arena->pools));
}

int fr_arena_format(struct fr_arena *arena, void *memory, size_t size, struct fr_growth *growth)
{
	struct fr_arena_header *header = memory;
	struct fr_extent regions[FR_REGIONS];

	plan(regions, size, FR_ARENA_VERSION);
	lay_out(arena, memory, size, regions);
	arena->growth = growth;
	for (int kind = 0; kind < FR_POOL_KINDS; kind++)
		for (int half = 0; half < 2; half++)
			arena->pools[kind][half].reserved = &growth->pools[kind][half];
	if (!fr_pages_reserve(memory, regions[FR_REGION_TYPES].offset) ||
	    !fr_pages_reserve(arena->modules.start, MODULES_AT_FIRST) || !fr_buffers_format(arena))
		return -ENOSPC;
	fr_losses_format(header->losses);
	memcpy(header->regions, regions, sizeof(regions));
	header->regions_checksum = fr_hash(regions, sizeof(regions));
	header->version = FR_ARENA_VERSION;
	header->size = size;
	memcpy(header->magic, MAGIC, sizeof(header->magic));
	return 0;
}

int fr_arena_open(struct fr_arena *arena, void *memory, size_t size)
{
	const struct fr_arena_header *header = memory;
	struct fr_extent regions[FR_REGIONS];

	if (size < FR_ARENA_MIN || size > FR_ARENA_MAX ||
	    memcmp(header->magic, MAGIC, sizeof(header->magic)) != 0 || !header->version)
		return -EINVAL;
	if (header->version > FR_ARENA_VERSION)
		return -EPROTONOSUPPORT;
	memcpy(regions, header->regions, sizeof(regions));
	if (header->version == 1)
		plan(regions, size, 1);
	else if (header->regions_checksum != fr_hash(regions, sizeof(regions)))
		return -EINVAL;
	if (header->size != size || !is_sound(regions, size))
		return -EINVAL;
	lay_out(arena, memory, size, regions);
	return 0;
}
