/* storage/arena.c - see arena.h. */
#include "storage/arena.h"

#include "storage/buffer.h"

#include <errno.h>
#include <string.h>

#define MAGIC "FRECAREN"
#define ALIGNMENT (4 * FR_KIB)

static uint8_t *carve(uint8_t **at, size_t size)
{
	uint8_t *start = *at;

	*at += (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
	return start;
}

static struct fr_region carve_region(uint8_t **at, size_t size)
{
	size = size / ALIGNMENT * ALIGNMENT;
	return (struct fr_region){ carve(at, size), size };
}

static void lay_out(struct fr_arena *arena, uint8_t *memory, size_t size)
{
	uint8_t *at = memory;
	size_t blocks;

	*arena = (struct fr_arena){ .size = size };
	arena->header = (void *)carve(&at, sizeof(*arena->header));
	arena->journal = carve(&at, FR_JOURNAL_SIZE);
	arena->crash = carve(&at, FR_CRASH_SIZE);
	arena->types = carve(&at, FR_TYPES_SIZE);
	arena->modules = carve_region(&at, FR_MIN(FR_MAX(size / 128, 64 * FR_KIB), FR_MIB));
	arena->heap = carve_region(&at, FR_MIN(size / 16, 8 * FR_MIB));
	for (int half = 0; half < 2; half++)
		arena->pools[FR_LABELS][half] = carve_region(&at, size / 64);
	for (int half = 0; half < 2; half++)
		arena->pools[FR_STACKS][half] = carve_region(&at, size / 24);
	blocks = (size - (size_t)(at - memory) - ALIGNMENT) /
		 (FR_BLOCK_UNITS * (FR_UNIT_SIZE + sizeof(*arena->states)));
	arena->units = (uint32_t)blocks * FR_BLOCK_UNITS;
	arena->states = (void *)carve(&at, arena->units * sizeof(*arena->states));
	arena->blocks = at;
}

void fr_arena_format(struct fr_arena *arena, void *memory, size_t size)
{
	lay_out(arena, memory, size);
	arena->header->version = FR_ARENA_VERSION;
	arena->header->size = size;
	memcpy(arena->header->magic, MAGIC, sizeof(arena->header->magic));
	fr_buffers_format(arena);
	fr_losses_format(arena->header->losses);
}

int fr_arena_open(struct fr_arena *arena, void *memory, size_t size)
{
	const struct fr_arena_header *header = memory;

	if (size < FR_ARENA_MIN || size > FR_ARENA_MAX ||
	    memcmp(header->magic, MAGIC, sizeof(header->magic)) != 0)
		return -EINVAL;
	if (header->version != FR_ARENA_VERSION)
		return -EPROTONOSUPPORT;
	if (header->size != size)
		return -EINVAL;
	lay_out(arena, memory, size);
	return 0;
}
