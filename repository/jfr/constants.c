/* repository/jfr/constants.c - finds the entries of a chunk's constant pools. See reader.h. */
#include "repository/jfr/parsing.h"

/* Where in the chunk each key's value begins. */
struct fr_jfr_constants {
	struct fr_map offsets;
	uint64_t offset_of_zero; /* a key that the map cannot hold */
};

/* A later entry replaces an earlier one, and checkpoints are read from the last to the first:
 * this settles duplicate keys as the JDK does. */
static int load_pool(struct fr_jfr_chunk *chunk, struct fr_jfr_cursor *in)
{
	const struct fr_jfr_type *type = fr_jfr_type_of(&chunk->schema, fr_jfr_take_small(in));
	size_t count = fr_jfr_take_count(in);

	if (count && !type)
		return fr_jfr_damaged(chunk, "a constant pool is of an undeclared type");
	while (count--) {
		struct fr_jfr_constants *pool = &chunk->pools[type->index];
		uint64_t key = fr_jfr_take_varint(in), *entry;
		const uint8_t *value = in->at;

		fr_jfr_skip(in, type);
		if (in->failed)
			break;
		entry = key ? fr_map_at(&pool->offsets, key) : &pool->offset_of_zero;
		if (!entry)
			return fr_jfr_out_of_memory(chunk);
		*entry = (uint64_t)(value - chunk->data);
	}
	return 0;
}

static int load_checkpoints(struct fr_jfr_chunk *chunk)
{
	uint64_t offset = chunk->header.checkpoint, later = chunk->header.size;

	chunk->pools = fr_jfr_alloc(chunk, chunk->schema.type_count, sizeof(*chunk->pools));
	if (!chunk->pools)
		return chunk->err;
	while (offset) {
		struct fr_jfr_cursor in = fr_jfr_record_at(chunk, offset, FR_JFR_CHECKPOINT);
		uint64_t back;
		int err = 0;

		/* Checkpoints that overlap could have the same bytes read without end. */
		if (in.end > chunk->data + later)
			fr_jfr_give_up(&in);
		fr_jfr_take_varint(&in); /* start */
		fr_jfr_take_varint(&in); /* duration */
		back = -fr_jfr_take_varint(&in);
		fr_jfr_take_byte(&in); /* kind */
		for (size_t pools = fr_jfr_take_count(&in); pools && !err && !in.failed; pools--)
			err = load_pool(chunk, &in);
		if (err)
			return err;
		if (in.failed || fr_jfr_left(&in) || back > offset - FR_JFR_HEADER_SIZE)
			return fr_jfr_damaged(chunk, "a checkpoint is malformed");
		later = offset;
		offset = back ? offset - back : 0;
	}
	return 0;
}

int fr_jfr_load_pools(struct fr_jfr_chunk *chunk)
{
	if (!chunk->pools_tried) {
		chunk->pools_tried = true;
		chunk->pools_err = load_checkpoints(chunk);
	}
	return chunk->pools_err;
}

const uint8_t *fr_jfr_find_constant(struct fr_jfr_chunk *chunk, const struct fr_jfr_type *type,
				    uint64_t key)
{
	struct fr_jfr_constants *pool;
	const uint64_t *offset;

	if (!chunk->pools_tried)
		fr_jfr_load_pools(chunk); /* What was found before any damage is still of use. */
	if (!chunk->pools || !type)
		return NULL;
	pool = &chunk->pools[type->index];
	offset = key ? fr_map_at(&pool->offsets, key) : &pool->offset_of_zero;
	if (!offset)
		fr_jfr_out_of_memory(chunk);
	return offset && *offset ? chunk->data + *offset : NULL;
}

void fr_jfr_each_key(struct fr_jfr_chunk *chunk,
		     void (*visit)(void *context, const struct fr_jfr_type *type, uint64_t key),
		     void *context)
{
	fr_jfr_load_pools(chunk);
	for (size_t i = 0; chunk->pools && i < chunk->schema.type_count; i++) {
		const struct fr_jfr_constants *pool = &chunk->pools[i];

		if (pool->offset_of_zero)
			visit(context, &chunk->schema.types[i], 0);
		for (size_t j = 0; j < pool->offsets.capacity; j++)
			if (pool->offsets.entries[j].value)
				visit(context, &chunk->schema.types[i],
				      pool->offsets.entries[j].key);
	}
}

void fr_jfr_free_pools(struct fr_jfr_chunk *chunk)
{
	for (size_t i = 0; chunk->pools && i < chunk->schema.type_count; i++)
		fr_map_free(&chunk->pools[i].offsets);
}
