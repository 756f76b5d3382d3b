/* checkpoint/live.c - see live.h.
 *
 * [live]: every word in the arena is stored with release and loaded with acquire, and an entry's
 * serial is stored last. A reader that finds the same serial before and after has therefore read
 * one block, and nodes that were its own throughout.
 */
#include "checkpoint/live.h"

#include "storage/hash.h"
#include "storage/hook.h"

#include <string.h>

/* A third of this for the entry, and the rest for its frames. */
#define BYTES_PER_ENTRY 256
#define BLOCK_WORDS (sizeof(struct fr_live_block) / 8)
#define WEIGHT_WORD (offsetof(struct fr_live_block, weight) / 8)

/* These two are part of the arena's layout. Node 0 is the root, and has no frame. */
struct shared_entry {
	_Atomic uint64_t serial; /* 0 if free */
	_Atomic uint64_t leaf;
	_Atomic uint64_t block[BLOCK_WORDS];
};

struct shared_node {
	_Atomic uint64_t frame;
	_Atomic uint64_t parent;
};

struct entry {
	uint32_t leaf;
	uint32_t next; /* free or retired, plus one */
};

struct node {
	fr_frame frame;
	uint32_t parent;
	uint32_t users; /* entries and children */
	uint32_t next;	/* in its bucket, or free */
	uint32_t first; /* of the bucket that has this node's number */
};

/* Numbers up to `reached` have been used; those that are free again form a list. */
struct supply {
	uint32_t limit, reached, used, free;
};

struct fr_live {
	const struct fr_arena *arena;
	size_t size;
	uint64_t serial;
	_Atomic uint32_t retired; /* [retired]: pushed with release, taken with acquire */
	struct supply entry_supply, node_supply;
	struct entry *entries;
	struct node nodes[];
};

uint32_t fr_live_capacity(const struct fr_arena *arena)
{
	return (uint32_t)(arena->heap.size / BYTES_PER_ENTRY);
}

static struct shared_entry *shared_entries(const struct fr_arena *arena)
{
	return (struct shared_entry *)arena->heap.start;
}

static struct shared_node *shared_nodes(const struct fr_arena *arena)
{
	return (struct shared_node *)(shared_entries(arena) + fr_live_capacity(arena));
}

static uint32_t node_capacity(const struct fr_arena *arena)
{
	return (uint32_t)(fr_live_capacity(arena) *
			  (BYTES_PER_ENTRY - sizeof(struct shared_entry)) /
			  sizeof(struct shared_node));
}

static uint64_t load(_Atomic uint64_t *word)
{
	return atomic_load_explicit(word, memory_order_acquire);
}

static void store(_Atomic uint64_t *word, uint64_t value)
{
	atomic_store_explicit(word, value, memory_order_release);
}

bool fr_live_read(const struct fr_arena *arena, uint32_t entry, struct fr_live_block *block,
		  fr_frame frames[FR_FRAMES_MAX + 1], struct fr_constant *stack)
{
	struct shared_entry *shared = &shared_entries(arena)[entry];
	struct shared_node *nodes = shared_nodes(arena);
	uint64_t serial = load(&shared->serial), words[BLOCK_WORDS], node;
	uint32_t count = 0;

	if (!serial)
		return false;
	for (size_t i = 0; i < BLOCK_WORDS; i++)
		words[i] = load(&shared->block[i]);
	memcpy(block, words, sizeof(*block));
	FR_HOOK("live.reading");
	for (node = load(&shared->leaf);
	     node && node < node_capacity(arena) && count <= FR_FRAMES_MAX;
	     node = load(&nodes[node].parent))
		frames[count++] = load(&nodes[node].frame);
	*stack = (struct fr_constant){ frames, count * (uint32_t)sizeof(*frames), 0 };
	stack->hash = fr_hash(frames, stack->size);
	return !node && load(&shared->serial) == serial;
}

struct fr_live *fr_live_open(const struct fr_arena *arena)
{
	uint32_t entries = fr_live_capacity(arena), nodes = node_capacity(arena);
	size_t size = sizeof(struct fr_live) + nodes * sizeof(struct node) +
		      entries * sizeof(struct entry);
	struct fr_live *live =
		fr_pages_reserve(arena->heap.start, arena->heap.size) ? fr_pages_alloc(size) : NULL;

	if (!live)
		return NULL;
	live->arena = arena;
	live->size = size;
	live->entry_supply.limit = entries;
	live->node_supply.limit = nodes - 1;
	live->entries = (struct entry *)(live->nodes + nodes);
	store(&arena->header->heap_sampled, true);
	return live;
}

void fr_live_close(struct fr_live *live)
{
	if (live)
		fr_pages_free(live, live->size);
}

static uint32_t *bucket_of(struct fr_live *live, uint32_t parent, fr_frame frame)
{
	return &live->nodes[fr_hash_mix(frame, (uint64_t)parent << 28) % live->node_supply.limit]
			.first;
}

/* Frees the node, and so on outwards, as far as nobody else uses them. */
static void prune(struct fr_live *live, uint32_t number)
{
	while (number && !live->nodes[number].users) {
		struct node *node = &live->nodes[number];
		uint32_t *link = bucket_of(live, node->parent, node->frame);

		while (*link != number)
			link = &live->nodes[*link].next;
		*link = node->next;
		node->next = live->node_supply.free;
		live->node_supply.free = number;
		live->node_supply.used--;
		number = node->parent;
		live->nodes[number].users--;
	}
}

/* Finds or makes it. Returns 0 if there is no room. */
static uint32_t child_of(struct fr_live *live, uint32_t parent, fr_frame frame)
{
	struct supply *supply = &live->node_supply;
	uint32_t *bucket = bucket_of(live, parent, frame), number;
	struct shared_node *shared;
	struct node *node;

	for (number = *bucket; number; number = live->nodes[number].next)
		if (live->nodes[number].parent == parent && live->nodes[number].frame == frame)
			return number;
	if (supply->used == supply->limit)
		return 0;
	number = supply->free ? supply->free : ++supply->reached;
	node = &live->nodes[number];
	supply->free = node->next;
	supply->used++;
	node->frame = frame;
	node->parent = parent;
	node->next = *bucket;
	*bucket = number;
	live->nodes[parent].users++;
	shared = &shared_nodes(live->arena)[number];
	store(&shared->frame, frame);
	store(&shared->parent, parent);
	return number;
}

static void take_back_retired(struct fr_live *live)
{
	uint32_t next = atomic_exchange_explicit(&live->retired, 0, memory_order_acquire);

	for (uint32_t number = next; number; number = next) {
		struct entry *entry = &live->entries[number - 1];

		next = entry->next;
		live->nodes[entry->leaf].users--;
		prune(live, entry->leaf);
		entry->next = live->entry_supply.free;
		live->entry_supply.free = number;
		live->entry_supply.used--;
	}
}

int32_t fr_live_add(struct fr_live *live, const struct fr_live_block *block,
		    const struct fr_constant *stack)
{
	struct supply *supply = &live->entry_supply;
	const fr_frame *frames = stack->bytes;
	uint64_t words[BLOCK_WORDS];
	struct shared_entry *shared;
	uint32_t leaf = 0, number;

	take_back_retired(live);
	if (supply->used == supply->limit)
		return -1;
	for (size_t i = stack->size / sizeof(*frames); i-- > 0;) {
		uint32_t parent = leaf;

		leaf = child_of(live, parent, frames[i]);
		if (!leaf) {
			prune(live, parent);
			return -1;
		}
	}
	live->nodes[leaf].users++;
	number = (supply->free ? supply->free : ++supply->reached) - 1;
	supply->free = live->entries[number].next;
	supply->used++;
	live->entries[number].leaf = leaf;

	shared = &shared_entries(live->arena)[number];
	memcpy(words, block, sizeof(words));
	for (size_t i = 0; i < BLOCK_WORDS; i++)
		store(&shared->block[i], words[i]);
	store(&shared->leaf, leaf);
	store(&shared->serial, ++live->serial);
	return (int32_t)number;
}

void fr_live_set_weight(struct fr_live *live, uint32_t entry, uint64_t weight)
{
	store(&shared_entries(live->arena)[entry].block[WEIGHT_WORD], weight);
}

void fr_live_retire(struct fr_live *live, uint32_t entry)
{
	uint32_t first = atomic_load_explicit(&live->retired, memory_order_relaxed);

	store(&shared_entries(live->arena)[entry].serial, 0);
	do
		live->entries[entry].next = first;
	while (!atomic_compare_exchange_weak_explicit(&live->retired, &first, entry + 1,
						      memory_order_release, memory_order_relaxed));
}

double fr_live_fullness(struct fr_live *live)
{
	take_back_retired(live);
	return FR_MAX((double)live->entry_supply.used / live->entry_supply.limit,
		      (double)live->node_supply.used / live->node_supply.limit);
}
