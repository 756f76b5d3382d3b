/* checkpoint/pool.c - see pool.h. */
#include "checkpoint/pool.h"

#include "storage/hook.h"
#include "storage/postbox.h"
#include "storage/sanitizer.h"

#include <string.h>

#define PROBES_MAX 64
#define GROWTH (8 * FR_KIB)

static size_t first_entry(const struct fr_region *pool)
{
	return sizeof(struct fr_pool) + fr_pool_slots(pool) * sizeof(uint32_t);
}

bool fr_pool_read(const struct fr_region *pool, uint32_t reference, struct fr_constant *constant)
{
	const struct fr_pool_entry *entry;
	uint64_t size;

	if (!reference || reference % FR_POOL_ALIGNMENT || reference >= pool->size)
		return false;
	entry = (const struct fr_pool_entry *)(pool->start + reference);
	size = entry->size;
	*constant = (struct fr_constant){ entry->bytes, (uint32_t)size, entry->hash };
	return size <= pool->size - reference - sizeof(*entry);
}

static bool holds(const struct fr_region *pool, uint32_t reference,
		  const struct fr_constant *wanted)
{
	struct fr_constant found;

	return fr_pool_read(pool, reference, &found) && found.hash == wanted->hash &&
	       found.size == wanted->size && !memcmp(found.bytes, wanted->bytes, found.size);
}

/* Finds the constant; or, if `fresh` is an entry for it, puts that into the first empty slot. */
static uint32_t probe(const struct fr_region *pool, const struct fr_constant *constant,
		      uint32_t fresh)
{
	_Atomic uint32_t *slots = ((struct fr_pool *)pool->start)->slots;
	size_t at = fr_pool_home(pool, constant->hash);

	for (int i = 0; i < PROBES_MAX; i++, at = at + 1 < fr_pool_slots(pool) ? at + 1 : 0) {
		_Atomic uint32_t *slot = &slots[at];
		/* Acquire [pool-slot], pairs with the release below: the entry is complete. */
		uint32_t reference = atomic_load_explicit(slot, memory_order_acquire);

		if (!reference && (!fresh || atomic_compare_exchange_strong_explicit(
						     slot, &reference, fresh, memory_order_release,
						     memory_order_acquire)))
			return fresh;
		if (holds(pool, reference, constant))
			return reference;
	}
	/* Not to be found again, but a valid entry all the same. */
	return fresh;
}

static size_t reserved(const struct fr_region *pool)
{
	return pool->reserved ? atomic_load(pool->reserved) : pool->size;
}

static bool reserve_up_to(const struct fr_region *pool, size_t end)
{
	size_t before = reserved(pool);

	if (end <= before)
		return true;
	end = FR_MIN(end + GROWTH - end % GROWTH, pool->size);
	if (!fr_pages_reserve(pool->start + before, end - before))
		return false;
	while (before < end && !atomic_compare_exchange_weak(pool->reserved, &before, end))
		;
	return true;
}

uint32_t fr_pool_find(const struct fr_region *pool, const struct fr_constant *constant)
{
	return reserved(pool) ? probe(pool, constant, 0) : 0;
}

uint32_t fr_pool_add(const struct fr_region *pool, const struct fr_constant *constant)
{
	size_t size = (sizeof(struct fr_pool_entry) + constant->size + FR_POOL_ALIGNMENT - 1) &
		      ~(size_t)(FR_POOL_ALIGNMENT - 1);
	size_t room = pool->size - first_entry(pool), soon_full = room / 4 * 3;
	struct fr_pool_entry *entry;
	uint64_t used;

	if (!reserve_up_to(pool, first_entry(pool)))
		return 0;
	/* Relaxed: it only hands out distinct ranges. */
	used = atomic_fetch_add_explicit(&((struct fr_pool *)pool->start)->used, size,
					 memory_order_relaxed);
	if (used <= soon_full && used + size > soon_full)
		fr_post(FR_POST_SHIFT);
	if (size > room || used > room - size || used % FR_POOL_ALIGNMENT ||
	    !reserve_up_to(pool, first_entry(pool) + used + size))
		return 0;
	entry = (struct fr_pool_entry *)(pool->start + first_entry(pool) + used);
	entry->hash = constant->hash;
	entry->size = constant->size;
	fr_copy_shared(entry->bytes, constant->bytes, constant->size);
	FR_HOOK("pool.adding");
	return probe(pool, constant, (uint32_t)(first_entry(pool) + used));
}

void fr_pool_clear(const struct fr_region *pool, bool release)
{
	/* Relaxed: the epoch handshake has ordered all additions before this. */
	if (reserved(pool) &&
	    atomic_load_explicit(&((struct fr_pool *)pool->start)->used, memory_order_relaxed))
		memset(pool->start, 0, first_entry(pool));
	if (release && reserved(pool))
		fr_pages_release(pool->start, atomic_exchange(pool->reserved, 0));
}
