/* repository/drain/schema.h - the types that a chunk declares: the built-in ones, and a checked,
 * private copy of the arena's.
 *
 * Threads: one schema belongs to one thread.
 * Signals: safe.
 */
#ifndef FR_DRAIN_SCHEMA_H
#define FR_DRAIN_SCHEMA_H

#include "checkpoint/type.h"

/* Part of the file format: the same in every process and release. */
enum fr_type_id {
	FR_ID_BOOLEAN = 2,
	FR_ID_SHORT,
	FR_ID_INT,
	FR_ID_LONG,
	FR_ID_FLOAT,
	FR_ID_DOUBLE,
	FR_ID_STRING,

	FR_ID_CONTENT_TYPE = 10,
	FR_ID_TIMESTAMP,
	FR_ID_TIMESPAN,
	FR_ID_DATA_AMOUNT,
	FR_ID_MEMORY_ADDRESS,
	FR_ID_UNSIGNED,

	FR_ID_THREAD = 20,
	FR_ID_SYMBOL,
	FR_ID_FRAME_TYPE,
	FR_ID_THREAD_STATE,
	FR_ID_CLASS_LOADER,
	FR_ID_PACKAGE,
	FR_ID_CLASS,
	FR_ID_METHOD,
	FR_ID_STACK_FRAME,
	FR_ID_STACK_TRACE,

	FR_ID_RECORDING = 32,
	FR_ID_MODULE,
	FR_ID_MANGLED,
	FR_ID_LOSS,
	FR_ID_THROTTLED,
	FR_ID_OVERFLOW,
	FR_ID_CRASH,

	FR_ID_FIRST_DEFINED = 64,
};

/* What transcoding needs of a type, in one place. */
struct fr_layout {
	uint32_t offset; /* in the arena's types, and in the copy */
	uint16_t id;
	uint16_t narrow; /* a bit for each field of 32 bits */
	bool timed;
	bool integers_only;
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
