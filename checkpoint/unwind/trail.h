/* checkpoint/unwind/trail.h - recognises a stack that the thread has walked before.
 *
 * A walk through modules that cannot be unloaded follows from where it starts and from the words
 * that it reads. A trail lists those words. If they are all the same again, so is the stack, and
 * comparing them is several times quicker than a walk, where each read waits for the one before.
 *
 * Trails from one place form a tree: the first word that differs leads to the next one to try.
 * When the room is used up no more are kept, so too many stacks cannot make them thrash.
 *
 * Threads: one set belongs to one thread, and must be cleared for another.
 * Signals: safe.
 */
#ifndef FR_TRAIL_H
#define FR_TRAIL_H

#include "checkpoint/unwind/readable.h"
#include "storage/hash.h"

#define FR_TRAIL_SLOTS 1024
#define FR_TRAIL_TRIES 16
#define FR_TRAIL_UNITS 3900 /* about a hundred stacks of 20 frames */

struct __attribute__((packed, aligned(4))) fr_trail_word {
	uintptr_t value;
	uint32_t above_sp;
};

struct fr_trail {
	uintptr_t sp, first;
	uint32_t note;
	uint32_t count;
	struct fr_trail_word words[];
};

struct fr_trails {
	uint32_t used;
	uint16_t slots[FR_TRAIL_SLOTS]; /* 0, or one more than a place in `units` */
	uint64_t units[FR_TRAIL_UNITS];
};

/* unwind.c. For a stack that is known, leaves `walk` alone and returns its note. Otherwise does as
 * fr_unwind_caller(), and returns a note of 0 for the caller to fill in, or NULL. */
uint32_t *fr_unwind_or_recall(struct fr_unwinder *unwinder, struct fr_trails *trails,
			      const void *return_address, struct fr_walk *walk);

static inline void fr_trails_clear(struct fr_trails *trails)
{
	trails->used = 0;
	memset(trails->slots, 0, sizeof(trails->slots));
}

/* The first word that is no longer on the stack, or NULL. Up to there, these are the very reads of
 * a walk, and they were found to be on the thread's own stack. */
static inline const struct fr_trail_word *fr_trail_departure(const struct fr_trail *trail,
							     uintptr_t sp)
{
#pragma GCC unroll 4
	for (const struct fr_trail_word *word = trail->words, *end = word + trail->count;
	     word != end; word++)
		if (fr_peek(sp + word->above_sp) != word->value)
			return word;
	return NULL;
}

/* Without a trail that fits, `*slot` is where a new one would go, or NULL. */
static inline struct fr_trail *fr_trail_find(struct fr_trails *trails, uintptr_t sp,
					     uintptr_t first, uint16_t **slot)
{
	uint64_t key = fr_hash_mix(sp << 16, first);

	for (int tries = 0; tries < FR_TRAIL_TRIES; tries++) {
		const struct fr_trail_word *word = NULL;
		struct fr_trail *trail;

		*slot = &trails->slots[key % FR_TRAIL_SLOTS];
		if (!**slot)
			return NULL;
		trail = (struct fr_trail *)&trails->units[**slot - 1];
		if (trail->sp == sp && trail->first == first &&
		    !(word = fr_trail_departure(trail, sp)))
			return trail;
		key = fr_hash_mix(key, word ? fr_peek(sp + word->above_sp) + word->above_sp : 1);
	}
	*slot = NULL;
	return NULL;
}

/* How many words the next trail may have. */
static inline size_t fr_trail_room(const struct fr_trails *trails)
{
	size_t left = (FR_TRAIL_UNITS - trails->used) * sizeof(*trails->units);

	return left > sizeof(struct fr_trail)
		       ? (left - sizeof(struct fr_trail)) / sizeof(struct fr_trail_word)
		       : 0;
}

/* Where to write the next trail; NULL if few stacks would fit. */
static inline struct fr_trail *fr_trail_next(struct fr_trails *trails)
{
	return fr_trail_room(trails) >= 64 ? (struct fr_trail *)&trails->units[trails->used] : NULL;
}

/* Keeps the trail that was written there. */
static inline void fr_trail_keep(struct fr_trails *trails, uint16_t *slot)
{
	const struct fr_trail *trail = (const struct fr_trail *)&trails->units[trails->used];
	size_t size = sizeof(*trail) + trail->count * sizeof(*trail->words);

	*slot = (uint16_t)(trails->used + 1);
	trails->used += (uint32_t)((size + sizeof(*trails->units) - 1) / sizeof(*trails->units));
}

#endif
