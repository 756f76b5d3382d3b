/* checkpoint/pool.h - stores each distinct run of bytes once: the string pool, and the
 * stack-trace repository.
 *
 * A pool is a region of the arena that only grows, until the epoch shift clears it. A reference is
 * an entry's offset, and means something only in its generation.
 *
 *	bytes used | slots (open addressing) | entries
 *
 * Threads: any may find and add, inside an event of the pool's generation. Lock-free.
 * Signals: safe. Nothing in the region is trusted.
 */
#ifndef FR_POOL_H
#define FR_POOL_H

#include "storage/arena.h"

struct fr_constant {
	const void *bytes;
	uint32_t size;
	uint64_t hash;
};

static inline const struct fr_region *fr_pool_of(const struct fr_arena *arena,
						 enum fr_pool_kind kind, uint64_t generation)
{
	return &arena->pools[kind][generation % 2];
}

/* Both return a reference, or 0: not there; no room. Adding asks for a shift in good time. */
uint32_t fr_pool_find(const struct fr_region *pool, const struct fr_constant *constant);
uint32_t fr_pool_add(const struct fr_region *pool, const struct fr_constant *constant);

bool fr_pool_read(const struct fr_region *pool, uint32_t reference, struct fr_constant *constant);

/* Only when no thread and no record can refer to it. */
void fr_pool_clear(const struct fr_region *pool);

#endif
