/* repository/drain/schema.h - the types that a chunk declares: the built-in ones, and a checked,
 * private copy of the arena's.
 *
 * Threads: one schema belongs to one thread.
 * Signals: safe.
 */
#ifndef FR_DRAIN_SCHEMA_H
#define FR_DRAIN_SCHEMA_H

#include "checkpoint/type.h"
#include "repository/drain/declarations.h"

/* What transcoding needs of a type, in one place. */
struct fr_layout {
	uint32_t plain_head; /* of a record without a stack, if all fields are integers; else 0 */
	uint8_t packed_id[2];
	uint8_t id_size;
	bool timed;
	uint32_t offset; /* in the arena's types, and in the copy */
	uint16_t id;
	uint16_t narrow; /* a bit for each field of 32 bits */
	uint8_t field_count;
	uint8_t kinds[FR_FIELDS_MAX];
};

/* All zero is empty. */
struct fr_schema {
	struct fr_bytes types;
	struct fr_bytes layouts;
	uint32_t count;
};

/* Takes in the types that were defined since. Returns false if memory ran out. */
bool fr_schema_update(struct fr_schema *schema, const struct fr_arena *arena);

static inline const struct fr_layout *fr_schema_layouts(const struct fr_schema *schema)
{
	return (const struct fr_layout *)schema->layouts.data;
}

static inline const struct fr_type *fr_schema_type(const struct fr_schema *schema, uint32_t index)
{
	return (const void *)(schema->types.data + fr_schema_layouts(schema)[index].offset);
}

/* Adds the metadata record. */
void fr_schema_write(const struct fr_schema *schema, struct fr_bytes *out, int64_t ticks);

void fr_schema_free(struct fr_schema *schema);

#endif
