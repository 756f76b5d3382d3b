/* repository/drain/constants.c - see constants.h. Threads, labels and stacks.
 *
 * Labels and stacks are known by their 64-bit hash, not their place in a pool, so an epoch shift
 * costs the file nothing.
 */
#include "repository/drain/constants.h"

#include "repository/drain/schema.h"

/* Forgetting costs only new keys for old values. */
#define CONTENTS_KEPT 16384
#define CONTENTS_MAX 131072

static const enum fr_type_id pool_types[FR_POOLS] = {
	[FR_POOL_THREADS] = FR_ID_THREAD,	  [FR_POOL_STRINGS] = FR_ID_STRING,
	[FR_POOL_STACKS] = FR_ID_STACK_TRACE,	  [FR_POOL_METHODS] = FR_ID_METHOD,
	[FR_POOL_CLASSES] = FR_ID_CLASS,	  [FR_POOL_SYMBOLS] = FR_ID_SYMBOL,
	[FR_POOL_FRAME_TYPES] = FR_ID_FRAME_TYPE, [FR_POOL_THREAD_STATES] = FR_ID_THREAD_STATE,
};

void fr_constants_new_chunk(struct fr_constants *constants)
{
	constants->chunk++;
	constants->failed = false;
	for (int i = 0; i < FR_POOLS; i++) {
		fr_bytes_free(&constants->pools[i].entries);
		constants->pools[i] = (struct fr_jfr_pool){ .type = pool_types[i] };
	}
	fr_bytes_free(&constants->events);
	fr_map_free(&constants->threads);
	for (int kind = 0; kind < FR_POOL_KINDS; kind++)
		if (constants->contents[kind].count > CONTENTS_KEPT)
			fr_map_free(&constants->contents[kind]);
	fr_methods_trim(&constants->methods, constants->chunk);
}

void fr_constants_new_batch(struct fr_constants *constants, int64_t ticks)
{
	constants->ticks = ticks;
	/* Long before a tag could come round. */
	if (++constants->batch == 1 << 16) {
		constants->batch = 1;
		memset(constants->recent, 0, sizeof(constants->recent));
	}
}

uint32_t fr_next_key(struct fr_constants *constants, enum fr_key_space space, uint32_t first)
{
	return first + (uint32_t)(constants->keys[space]++ % (FR_JFR_KEY_MAX - first));
}

uint32_t fr_thread_key(struct fr_constants *constants, const struct fr_author *shared)
{
	struct fr_author author = *shared;
	uint32_t key = author.key ? 1 + (uint32_t)((author.key - 1) % FR_JFR_KEY_MAX) : 0;
	uint64_t *written = key ? fr_map_at(&constants->threads, key) : NULL;
	struct fr_bytes *out;

	constants->failed |= key && !written;
	if (!written || *written)
		return key;
	*written = true;
	out = fr_jfr_add_constant(&constants->pools[FR_POOL_THREADS], key);
	fr_jfr_add_bytes(out, author.name, strnlen(author.name, sizeof(author.name)));
	fr_jfr_add_varint(out, author.tid);
	fr_jfr_add_string(out, NULL);
	fr_jfr_add_varint(out, 0);
	fr_jfr_add_varint(out, (uint64_t)constants->thread_pid);
	return key;
}

/* Returns whether the chunk has yet to be given the constant. */
static bool find_key(struct fr_constants *constants, enum fr_pool_kind kind, uint64_t hash,
		     uint32_t *key)
{
	struct fr_map *map = &constants->contents[kind];
	uint64_t *known;

	if (map->count >= CONTENTS_MAX)
		fr_map_free(map);
	known = fr_map_at(map, hash ? hash : 1);
	*key = known ? (uint32_t)*known : 0;
	constants->failed |= !known;
	if (!known || *known >> 32 == constants->chunk)
		return false;
	if (!*key)
		*key = fr_next_key(constants, kind == FR_LABELS ? FR_STRING_KEYS : FR_STACK_KEYS,
				   1);
	*known = (uint64_t)constants->chunk << 32 | *key;
	return true;
}

static uint32_t label_key(struct fr_constants *constants, uint64_t generation, uint32_t reference)
{
	struct fr_constant label;
	uint32_t key = 0;

	if (fr_pool_read(fr_pool_of(constants->arena, FR_LABELS, generation), reference, &label) &&
	    label.size <= FR_STRING_MAX && find_key(constants, FR_LABELS, label.hash, &key))
		fr_jfr_add_bytes(fr_jfr_add_constant(&constants->pools[FR_POOL_STRINGS], key),
				 label.bytes, label.size);
	return key;
}

uint32_t fr_frames_key(struct fr_constants *constants, const struct fr_constant *stack)
{
	const fr_frame *frames = stack->bytes;
	size_t count = stack->size / sizeof(fr_frame) - 1;
	struct fr_bytes *out;
	uint32_t key = 0;
	bool explained;

	if (count > FR_FRAMES_MAX ||
	    !find_key(constants, FR_STACKS,
		      fr_functions_salt(constants, frames, count, stack->hash), &key))
		return key;
	out = fr_jfr_add_constant(&constants->pools[FR_POOL_STACKS], key);
	fr_jfr_add_byte(out, frames[count] != 0);
	explained = frames[count] > FR_CUT_UNEXPLAINED && frames[count] < FR_CUTS;
	fr_jfr_add_varint(out, count + explained);
	for (size_t i = 0; i < count; i++)
		fr_add_frame(constants, frames[i], out);
	if (explained)
		fr_add_frame(constants, FR_MARKER_FRAME(frames[count]), out);
	return key;
}

static uint32_t stack_key(struct fr_constants *constants, uint64_t generation, uint32_t reference)
{
	static const fr_frame marker[] = { FR_OVERFLOW_FRAME, FR_CUT_UNEXPLAINED };
	struct fr_constant stack = { marker, sizeof(marker), .hash = 2 };

	if (reference != FR_STACK_OVERFLOWED &&
	    !fr_pool_read(fr_pool_of(constants->arena, FR_STACKS, generation), reference, &stack))
		return 0;
	return fr_frames_key(constants, &stack);
}

uint32_t fr_find_pooled_key(struct fr_constants *constants, enum fr_pool_kind kind,
			    uint64_t generation, uint32_t reference)
{
	return (kind == FR_LABELS ? label_key : stack_key)(constants, generation, reference);
}

void fr_constants_free(struct fr_constants *constants)
{
	fr_constants_new_chunk(constants);
	for (int kind = 0; kind < FR_POOL_KINDS; kind++)
		fr_map_free(&constants->contents[kind]);
	fr_functions_free(&constants->methods.functions);
}
