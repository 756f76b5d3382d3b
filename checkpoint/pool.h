/* checkpoint/pool.h - stores each distinct run of bytes once: the string pool, and the
 * stack-trace repository.
 *
 * A pool is a region of the arena that only grows, until the epoch shift clears it. A reference is
 * an entry's offset, and means something only in its generation. It has no memory until the
 * first addition.
 *
 *	bytes used | slots (open addressing) | entries
 *
 * Threads: any may find and add, inside an event of the pool's generation. Lock-free.
 * Signals: safe. Nothing in the region is trusted.
 */
#ifndef FR_POOL_H
#define FR_POOL_H

#include "storage/arena.h"
#include "storage/compiler.h"

#define FR_POOL_ALIGNMENT 32u
#define FR_POOL_GLANCES 8

struct fr_pool {
	_Atomic uint64_t used;
	_Alignas(64) _Atomic uint32_t slots[];
};

struct fr_pool_entry {
	uint64_t hash;
	uint64_t size;
	uint8_t bytes[];
};

struct fr_constant {
	const void *bytes;
	uint32_t size;
	uint64_t hash;
};

/* The smallest entries leave the table 88% full. */
static inline size_t fr_pool_slots(const struct fr_region *pool)
{
	return pool->size / FR_POOL_ALIGNMENT;
}

/* The slot at which a search starts. */
static inline size_t fr_pool_home(const struct fr_region *pool, uint64_t hash)
{
	return (uint32_t)hash * fr_pool_slots(pool) >> 32;
}

/* Finds most constants that are there, or gives 0. It goes by the hash alone, as the drain does.
 * The pool must have memory. */
static inline uint32_t fr_pool_glance(const struct fr_region *pool, uint64_t hash)
{
	const uint8_t *start = pool->start;
	size_t at = fr_pool_home(pool, hash), tries = FR_POOL_GLANCES;

	do {
		/* Acquire [pool-slot], pairs with fr_pool_add(): the entry is complete. */
		uint32_t reference = atomic_load_explicit(&((struct fr_pool *)start)->slots[at],
							  memory_order_acquire) &
				     ~(FR_POOL_ALIGNMENT - 1);

		if (!reference || reference >= pool->size)
			break;
		if (FR_LIKELY(((const struct fr_pool_entry *)(start + reference))->hash == hash))
			return reference;
	} while (--tries && ++at < fr_pool_slots(pool));
	return 0;
}

/* Both return a reference, or 0: not there; no room. Adding asks for a shift in good time. */
uint32_t fr_pool_find(const struct fr_region *pool, const struct fr_constant *constant);
uint32_t fr_pool_add(const struct fr_region *pool, const struct fr_constant *constant);

bool fr_pool_read(const struct fr_region *pool, uint32_t reference, struct fr_constant *constant);

/* Only when no thread and no record can refer to it. With `release`, its memory goes too. */
void fr_pool_clear(const struct fr_region *pool, bool release);

#endif
