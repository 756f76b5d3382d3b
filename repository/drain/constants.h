/* repository/drain/constants.h - gives keys to what events refer to, and gathers the constants
 * that the open chunk does not have yet.
 *
 * The JDK remembers a key from one chunk to the next, so a key is never given another meaning;
 * and its tools group by key, so a thread or a function keeps its key across chunks. Every chunk
 * repeats the constants that it uses, and so reads alone.
 *
 * Threads: one set belongs to one thread.
 * Signals: safe if `demangle` is NULL.
 */
#ifndef FR_DRAIN_CONSTANTS_H
#define FR_DRAIN_CONSTANTS_H

#include "checkpoint/pool.h"
#include "repository/drain/functions.h"
#include "repository/drain/journal.h"
#include "repository/jfr/writer.h"
#include "storage/map.h"

enum fr_pool_index {
	FR_POOL_THREADS,
	FR_POOL_STRINGS,
	FR_POOL_STACKS,
	FR_POOL_METHODS,
	FR_POOL_CLASSES,
	FR_POOL_SYMBOLS,
	FR_POOL_FRAME_TYPES,
	FR_POOL_THREAD_STATES,
	FR_POOLS
};

/* Functions and modules: see methods.c. */
struct fr_methods {
	struct fr_functions functions;
	uint32_t module_chunks[FR_GENERATED + 1]; /* the last chunk to list each */
	uint32_t statics_chunk;
};

#define FR_RECENT_KEYS 1024

/* The key that a place in a pool was given. It holds for one batch, during which no pool that the
 * batch refers to is cleared. */
struct fr_recent_key {
	uint64_t tag;
	uint32_t key;
};

/* All zero but for the first five members, and then fr_constants_new_chunk(). */
struct fr_constants {
	const struct fr_arena *arena;
	uint64_t *keys; /* the commit record's counts */
	int64_t pid;
	int64_t thread_pid; /* that of a child, while its events are written */
	fr_demangler *demangle;

	uint32_t chunk; /* only tells one chunk from the next */
	int64_t ticks;	/* for the events below */
	struct fr_jfr_pool pools[FR_POOLS];
	struct fr_bytes events; /* flightrec.Module and flightrec.Symbol */
	bool failed;		/* memory ran out */

	struct fr_map threads;
	struct fr_map contents[FR_POOL_KINDS];
	struct fr_methods methods;

	uint64_t batch; /* only tells one batch from the next */
	struct fr_recent_key recent[FR_RECENT_KEYS];
};

void fr_constants_new_chunk(struct fr_constants *constants);
void fr_constants_new_batch(struct fr_constants *constants, int64_t ticks);

/* Each returns the key to write; 0, which reads as null, for what is damaged. */
uint32_t fr_thread_key(struct fr_constants *constants, const struct fr_author *author);
uint32_t fr_find_pooled_key(struct fr_constants *constants, enum fr_pool_kind kind,
			    uint64_t generation, uint32_t reference);

/* The same, at once for a label or a stack that the batch has used before. */
static inline uint32_t fr_pooled_key(struct fr_constants *constants, enum fr_pool_kind kind,
				     uint64_t generation, uint32_t reference)
{
	struct fr_recent_key *recent =
		&constants->recent[reference * 0x9e3779b1u / (UINT32_MAX / FR_RECENT_KEYS + 1)];
	uint64_t tag =
		((constants->batch * 2 + generation % 2) * FR_POOL_KINDS + kind) << 32 | reference;

	if (recent->tag != tag)
		*recent = (struct fr_recent_key){ tag, fr_find_pooled_key(constants, kind,
									  generation, reference) };
	return recent->key;
}

/* For frames that are not in a pool, laid out as if they were. */
uint32_t fr_frames_key(struct fr_constants *constants, const struct fr_constant *stack);

void fr_constants_free(struct fr_constants *constants);

/* Between constants.c and methods.c. */
uint32_t fr_next_key(struct fr_constants *constants, enum fr_key_space space, uint32_t first);
void fr_add_frame(struct fr_constants *constants, fr_frame frame, struct fr_bytes *out);
void fr_methods_trim(struct fr_methods *methods, uint32_t chunk);

#endif
