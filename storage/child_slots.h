/* storage/child_slots.h - the arena's region in which forked children leave their first events.
 *
 * Most children end within moments. Such a one makes no files: it writes into a slot here, and its
 * parent's drain records that. A child that lives on takes its slot back into its own arena.
 *
 *	FREE -> TAKEN -> OWNED <-> BUSY		by the child, which writes only while BUSY
 *	OWNED -> BUSY -> FREE			the child takes it back
 *	OWNED -> DONE -> FREE			the child has ended, or is late; the drain commits
 *
 * Threads: any, in several processes. Lock-free; the atomics are sequentially consistent. Part of
 *          the arena's layout. A child is trusted no more than the rest of the arena.
 * Signals: safe.
 */
#ifndef FR_CHILD_SLOTS_H
#define FR_CHILD_SLOTS_H

#include "storage/buffer.h"

#include <sys/types.h>

#define FR_SLOT_SIZE (8 * FR_KIB)
/* A slot is a buffer, and from here on a pool of its stacks. */
#define FR_SLOT_POOL (3 * FR_KIB)
#define FR_SLOT_CAPACITY ((uint32_t)(FR_SLOT_POOL - sizeof(struct fr_buffer)))

enum fr_slot_state {
	FR_SLOT_FREE,
	FR_SLOT_TAKEN,
	FR_SLOT_OWNED,
	FR_SLOT_BUSY,
	FR_SLOT_DONE,
	FR_SLOT_STATES = 8
};

/* Of processes that have no recording of their own. */
struct fr_child_totals {
	_Atomic int64_t cpu, sampled; /* nanoseconds */
	_Atomic uint64_t signals, samples;
};

/* In place of slot 0. */
struct fr_child_slots {
	_Atomic pid_t pid, tid; /* of the thread that drains them; 0 once that takes no more */
	_Atomic uint64_t keys;
	struct fr_child_totals totals;
	_Atomic uint64_t words[]; /* the child's pid times FR_SLOT_STATES, plus the state */
};

static inline uint64_t fr_slot_word(pid_t pid, enum fr_slot_state state)
{
	return (uint64_t)(uint32_t)pid * FR_SLOT_STATES + state;
}

static inline pid_t fr_slot_pid(uint64_t word)
{
	return (pid_t)(word / FR_SLOT_STATES);
}

/* Slots are numbered from 1 to below this. */
static inline uint32_t fr_slot_count(const struct fr_region *region)
{
	return (uint32_t)FR_MIN(region->size / FR_SLOT_SIZE, FR_SLOT_SIZE / 16);
}

static inline struct fr_buffer *fr_slot_buffer(const struct fr_region *region, uint32_t slot)
{
	return (struct fr_buffer *)(region->start + slot * FR_SLOT_SIZE);
}

static inline struct fr_region fr_slot_pool(const struct fr_region *region, uint32_t slot)
{
	return (struct fr_region){ region->start + slot * FR_SLOT_SIZE + FR_SLOT_POOL,
				   FR_SLOT_SIZE - FR_SLOT_POOL, NULL };
}

/* NULL until the region is in use. */
struct fr_child_slots *fr_child_slots_of(const struct fr_arena *arena);

/* Puts it into use. NULL if it cannot be reserved. */
struct fr_child_slots *fr_child_slots_open(const struct fr_arena *arena);

/* The rest is for the drain. This makes DONE what children that have ended or are late have left;
 * with `all`, every slot. Returns false if one was being written. */
bool fr_child_slots_collect(const struct fr_arena *arena, bool all);

/* Frees the DONE slots whose events are committed. */
void fr_child_slots_free(const struct fr_arena *arena, uint64_t commits);

#endif
