/* storage/arena.h - the memory that holds all that is needed to read an undrained event.
 *
 * It is normally a shared mapping of a sparse file on tmpfs, and so outlives the process. Only what
 * is in use takes memory: whoever first needs a part reserves it, so that no store raises SIGBUS.
 * It holds offsets, never pointers. Its header lists its regions, and a process keeps that list in
 * private memory, so a wild write into the arena cannot make anyone reach outside it.
 *
 *	header | journal | crash | types | modules | heap | labels x2 | stacks x2 | children |
 *	states | blocks
 *
 * Threads: any; each region's module says who writes it.
 * Signals: safe.
 */
#ifndef FR_ARENA_H
#define FR_ARENA_H

#include "storage/loss.h"
#include "storage/memory.h"

#define FR_ARENA_VERSION 2
#define FR_ARENA_MIN FR_MIB
#define FR_ARENA_MAX (1024 * FR_MIB)
#define FR_JOURNAL_SIZE (4 * FR_KIB)
#define FR_CRASH_SIZE (4 * FR_KIB)
#define FR_TYPES_SIZE (256 * FR_KIB)

/* A block is one buffer of the largest order, or is split in four, down to single units. A unit
 * is a little over 1 KiB so that a block holds an event of 16 strings of the greatest length. */
#define FR_ORDERS 4
#define FR_UNIT_SIZE 1088u
#define FR_BLOCK_UNITS 64u
#define FR_BLOCK_SIZE ((size_t)FR_BLOCK_UNITS * FR_UNIT_SIZE)

enum fr_pool_kind {
	FR_LABELS,
	FR_STACKS,
	FR_POOL_KINDS
};

/* A total that emitters raise and the drain reports. */
struct fr_counter {
	_Atomic uint64_t total;
	struct fr_tally reported;
};

/* Relaxed: a total guards nothing. */
static inline void fr_counter_add(struct fr_counter *counter)
{
	atomic_fetch_add_explicit(&counter->total, 1, memory_order_relaxed);
}

enum fr_region_name {
	FR_REGION_JOURNAL,
	FR_REGION_CRASH,
	FR_REGION_TYPES,
	FR_REGION_MODULES,
	FR_REGION_HEAP,
	FR_REGION_POOLS, /* two of each kind */
	FR_REGION_CHILDREN = FR_REGION_POOLS + 2 * FR_POOL_KINDS,
	FR_REGION_STATES,
	FR_REGION_BLOCKS,
	FR_REGIONS
};

struct fr_extent {
	uint64_t offset, size;
};

struct fr_arena_header {
	char magic[8];
	uint64_t version;
	uint64_t size;
	_Atomic uint64_t commits;
	_Atomic uint64_t types_used;
	_Atomic uint64_t thread_keys;
	_Atomic uint64_t heap_sampled; /* ever */
	struct fr_counter overflows[FR_POOL_KINDS];
	_Atomic uint32_t bell;	      /* see postbox.h */
	_Atomic uint8_t has_children; /* whether that region is in use */
	_Atomic uint8_t has_exited;   /* in good order, but with no thread to store the events */

	/* Touched whenever a buffer changes hands. All but the tickets are only hints. */
	_Alignas(64) _Atomic uint64_t tickets;
	_Atomic int32_t full_units;
	_Atomic int32_t owned_units;
	_Atomic int32_t free_buffers[FR_ORDERS];
	_Atomic uint32_t cursors[FR_ORDERS];
	_Atomic uint32_t oldest_cursor;

	_Alignas(64) struct fr_loss losses[FR_LOSSES];

	/* From version 2. In version 1 the regions follow from the size. */
	struct fr_extent regions[FR_REGIONS];
	uint64_t regions_checksum;
};

_Static_assert(offsetof(struct fr_arena_header, tickets) == 128, "where version 1 has it");

struct fr_region {
	uint8_t *start;
	size_t size;
	_Atomic size_t *reserved; /* of a pool that grows: its bytes that may be touched */
};

/* How far a live arena has grown; in private memory. Counts are of blocks. */
struct fr_growth {
	_Atomic uint32_t reached; /* later blocks have never been used, and have no state yet */
	_Atomic uint32_t held;	  /* those that take memory */
	_Atomic uint32_t allowed; /* the most that may */
	_Atomic size_t pools[FR_POOL_KINDS][2];
};

/* One process's view of an arena. */
struct fr_arena {
	struct fr_arena_header *header;
	size_t size;
	void *journal;
	void *crash;
	uint8_t *types;
	struct fr_region modules;
	struct fr_region heap;
	struct fr_region pools[FR_POOL_KINDS][2];
	struct fr_region children;
	_Atomic uint64_t *states; /* one per unit */
	uint8_t *blocks;
	uint32_t units;
	struct fr_growth *growth;  /* NULL in a copy, all of which may be touched */
	uint64_t first_generation; /* while live: what is older belongs to another recording */
};

static inline const struct fr_region *fr_pool_of(const struct fr_arena *arena,
						 enum fr_pool_kind kind, uint64_t generation)
{
	return &arena->pools[kind][generation % 2];
}

/* Makes a new arena in zeroed memory of FR_ARENA_MIN to FR_ARENA_MAX bytes, with a zeroed `growth`.
 * Returns 0, or -ENOSPC if its first pages cannot be reserved. */
int fr_arena_format(struct fr_arena *arena, void *memory, size_t size, struct fr_growth *growth);

/* Returns 0, -EPROTONOSUPPORT for a later version's arena, or -EINVAL. */
int fr_arena_open(struct fr_arena *arena, void *memory, size_t size);

#endif
