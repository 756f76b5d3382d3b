/* profiler/sampled.c - see sampled.h.
 *
 * A key lies in any slot of the one bucket that it hashes to. Whoever swaps a key for WITHDRAWN
 * owns the slot and its entry. [heap-slot]: keys are stored with release and taken with acquire.
 */
#include "profiler/sampled.h"

#include "checkpoint/stack.h"
#include "profiler/heap.h"
#include "storage/hook.h"
#include "storage/lock.h"
#include "storage/random.h"

#include <math.h>

/* With a bucket for each entry, one in a million would overflow. */
#define BUCKET_SLOTS 8
#define WITHDRAWN 1
#define LOCK_PATIENCE FR_SECOND
#define FULL_AFTER_THINNING 0.75
#define NEARLY_EMPTY 0.2

struct slot {
	_Atomic uint64_t key; /* 0 if free */
	uint64_t own_key;     /* also while withdrawn */
	uint64_t size, weight;
	uint32_t entry;
};

struct table {
	struct fr_live *live;
	size_t buckets;
	int64_t relaxed_at;
	struct slot slots[];
};

static struct fr_lock lock;
static struct table *_Atomic current; /* [table]: release when made, acquire when used */
static _Atomic int64_t thinned_to;

_Atomic uint8_t fr_shared_heap_filter[1 << FR_HEAP_FILTER_BITS];

static size_t table_size(size_t buckets)
{
	return sizeof(struct table) + buckets * BUCKET_SLOTS * sizeof(struct slot);
}

static struct slot *bucket_of(struct table *table, uint64_t key)
{
	return &table->slots[fr_hash_mix(key, 0) % table->buckets * BUCKET_SLOTS];
}

uint64_t fr_sampled_weight(uint64_t size, int64_t interval)
{
	return interval ? (uint64_t)((double)size / -expm1(-(double)size / (double)interval) + 0.5)
			: size;
}

int64_t fr_sampled_interval(void)
{
	return atomic_load(&thinned_to);
}

static bool take(struct slot *slot, uint64_t key)
{
	return atomic_load_explicit(&slot->key, memory_order_relaxed) == key &&
	       atomic_compare_exchange_strong_explicit(&slot->key, &key, WITHDRAWN,
						       memory_order_acquire, memory_order_relaxed);
}

static void settle(struct table *table, struct slot *slot, bool freed)
{
	if (freed) {
		fr_live_retire(table->live, slot->entry);
		atomic_fetch_sub_explicit(fr_heap_filter_of(slot->own_key), 1,
					  memory_order_relaxed);
	}
	atomic_store_explicit(&slot->key, freed ? 0 : slot->own_key, memory_order_release);
}

static struct slot *find_and_take(struct table *table, uint64_t key)
{
	struct slot *bucket = bucket_of(table, key);

	for (struct slot *slot = bucket; slot < bucket + BUCKET_SLOTS; slot++)
		if (take(slot, key))
			return slot;
	return NULL;
}

/* The visit lasts until the slot is settled, and keeps both the arena and the table. */
void *fr_sampled_withdraw(uint64_t key)
{
	struct table *table =
		fr_epoch_visit() ? atomic_load_explicit(&current, memory_order_acquire) : NULL;
	struct slot *slot = table && key > WITHDRAWN ? find_and_take(table, key) : NULL;

	if (!slot)
		fr_epoch_end_visit();
	return slot;
}

void fr_sampled_settle(void *withdrawn, bool freed)
{
	struct table *table = atomic_load_explicit(&current, memory_order_acquire);
	struct slot *slot = withdrawn;

	FR_HOOK("heap.withdrawn");
	if (table && slot >= table->slots && slot < table->slots + table->buckets * BUCKET_SLOTS)
		settle(table, slot, freed);
	fr_epoch_end_visit();
}

/* Whether the block stays at that interval; if so, it gains the weight of those that do not. */
static bool survives(uint64_t size, uint64_t *weight, int64_t interval)
{
	uint64_t before = *weight;

	*weight = FR_MAX(fr_sampled_weight(size, interval), before);
	return fr_random_fraction() * (double)*weight <= (double)before;
}

static void thin_out(struct table *table, int64_t interval)
{
	for (size_t i = 0; i < table->buckets * BUCKET_SLOTS; i++) {
		struct slot *slot = &table->slots[i];
		uint64_t key = atomic_load_explicit(&slot->key, memory_order_acquire);

		/* One that stays is not taken, or a thread that frees it now would miss it. */
		if (key <= WITHDRAWN)
			continue;
		if (survives(slot->size, &slot->weight, interval))
			fr_live_set_weight(table->live, slot->entry, slot->weight);
		else if (take(slot, key))
			settle(table, slot, true);
	}
}

static bool make_room(struct table *table)
{
	int64_t interval = FR_MAX(atomic_load(&thinned_to), FR_MAX(fr_knob(FR_KNOB_HEAP), 1));

	do {
		if (interval > INT64_MAX / 2)
			return false;
		interval *= 2;
		atomic_store(&thinned_to, interval);
		thin_out(table, interval);
	} while (fr_live_fullness(table->live) > FULL_AFTER_THINNING);
	return true;
}

/* Once most of the heap is freed, new blocks can be kept more often again. */
static void relax(struct table *table)
{
	int64_t interval = atomic_load(&thinned_to);

	if (interval && fr_live_fullness(table->live) < NEARLY_EMPTY &&
	    fr_now() - table->relaxed_at > FR_SECOND) {
		table->relaxed_at = fr_now();
		atomic_store(&thinned_to, interval / 2 > fr_knob(FR_KNOB_HEAP) ? interval / 2 : 0);
	}
}

static struct slot *free_slot(struct table *table, uint64_t key)
{
	struct slot *bucket = bucket_of(table, key), *stale = find_and_take(table, key);

	/* It was freed in a way that no hook sees. */
	if (stale)
		settle(table, stale, true);
	for (struct slot *slot = bucket; slot < bucket + BUCKET_SLOTS; slot++)
		if (!atomic_load_explicit(&slot->key, memory_order_acquire))
			return slot;
	return NULL;
}

static void add(struct table *table, uint64_t key, struct fr_live_block *block,
		const struct fr_constant *stack)
{
	struct slot *slot = free_slot(table, key);
	int32_t entry = -1;

	relax(table);
	while (slot && survives(block->size, &block->weight, atomic_load(&thinned_to)) &&
	       (entry = fr_live_add(table->live, block, stack)) < 0 && make_room(table))
		;
	if (entry < 0)
		return;
	slot->own_key = key;
	slot->size = block->size;
	slot->weight = block->weight;
	slot->entry = (uint32_t)entry;
	atomic_fetch_add_explicit(fr_heap_filter_of(key), 1, memory_order_relaxed);
	settle(table, slot, false);
}

static struct table *open_table(const struct fr_arena *arena)
{
	size_t buckets = fr_live_capacity(arena);
	struct table *table = fr_pages_alloc(table_size(buckets));

	if (table && !(table->live = fr_live_open(arena))) {
		fr_pages_free(table, table_size(buckets));
		return NULL;
	}
	if (table)
		table->buckets = buckets;
	atomic_store_explicit(&current, table, memory_order_release);
	return table;
}

void fr_sampled_add(const struct fr_arena *arena, uint64_t key, struct fr_live_block *block,
		    const struct fr_constant *stack)
{
	struct table *table;

	if (fr_lock(&lock, LOCK_PATIENCE))
		return;
	table = atomic_load_explicit(&current, memory_order_acquire);
	if (table || (table = open_table(arena))) {
		/* The stack's own repository may have been full. */
		fr_stack_publish_modules(arena, stack);
		add(table, key, block, stack);
	}
	fr_unlock(&lock);
}

void fr_sampled_reset(bool in_use)
{
	struct table *table = atomic_exchange(&current, NULL);

	atomic_store(&lock.word, 0);
	atomic_store(&thinned_to, 0);
	if (!table)
		return;
	for (size_t i = 0; i < FR_COUNT(fr_shared_heap_filter); i++)
		atomic_store_explicit(&fr_shared_heap_filter[i], 0, memory_order_relaxed);
	if (in_use)
		return;
	fr_live_close(table->live);
	fr_pages_free(table, table_size(table->buckets));
}
