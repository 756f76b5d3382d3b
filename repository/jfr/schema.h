/* repository/jfr/schema.h - the types that a chunk declares, as the reader gives them.
 *
 * Names are terminated and may hold any bytes. All of it lasts until the chunk is closed.
 *
 * Threads: any; a schema does not change once read.
 * Signals: not safe.
 */
#ifndef FR_JFR_SCHEMA_H
#define FR_JFR_SCHEMA_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum fr_jfr_kind {
	FR_JFR_KIND_NULL, /* values only */
	FR_JFR_KIND_BOOLEAN,
	FR_JFR_KIND_BYTE,
	FR_JFR_KIND_SHORT,
	FR_JFR_KIND_CHAR,
	FR_JFR_KIND_INT,
	FR_JFR_KIND_LONG,
	FR_JFR_KIND_FLOAT,
	FR_JFR_KIND_DOUBLE,
	FR_JFR_KIND_STRING,
	FR_JFR_KIND_STRUCT,
	FR_JFR_KIND_ARRAY, /* values only */
	FR_JFR_KIND_KEY,   /* values only: a constant that is not yet resolved */
};

enum fr_jfr_unit {
	FR_JFR_UNIT_NONE,
	FR_JFR_UNIT_TIME,
	FR_JFR_UNIT_SPAN,
	FR_JFR_UNIT_BYTES,
	FR_JFR_UNIT_ADDRESS,
	FR_JFR_UNIT_FRACTION,
	FR_JFR_UNIT_HERTZ,
};

struct fr_jfr_field {
	const char *name;
	const struct fr_jfr_type *type;
	enum fr_jfr_unit unit;
	uint32_t unit_ns; /* of a time or a span: nanoseconds in one unit, or 0 for ticks */
	bool pooled;
	bool array;
	bool is_unsigned;
};

struct fr_jfr_type {
	uint64_t id; /* first, for sorting */
	const char *name;
	enum fr_jfr_kind kind;
	bool is_event; /* then its first field is the start time */
	bool timed;    /* an event whose second field is the duration */
	bool simple;   /* stands for its only field */
	size_t index;  /* in the schema's types, for a caller's own tables */
	/* Of an event of only varints and a few strings, else 0. A byte for each run of fields,
	 * from the low end: how many it has. Each run but the first begins with a string. */
	uint64_t runs;
	size_t field_count;
	struct fr_jfr_field *fields;
	const struct fr_jfr_node *node;
};

struct fr_jfr_pair {
	const char *key;
	const char *value;
};

/* An element of the metadata, with everything that the types above leave out. */
struct fr_jfr_node {
	const char *name;
	struct fr_jfr_pair *attributes;
	struct fr_jfr_node *children;
	uint32_t attribute_count;
	uint32_t child_count;
};

struct fr_jfr_schema {
	struct fr_jfr_node root;
	struct fr_jfr_type *types; /* in order of id */
	size_t type_count;
	const struct fr_jfr_type *string; /* NULL if undeclared */
	const struct fr_jfr_type **by_id; /* the ids below direct_ids */
	size_t direct_ids;
};

static inline bool fr_jfr_is_varint(const struct fr_jfr_field *field)
{
	return field->pooled ||
	       (field->type->kind >= FR_JFR_KIND_SHORT && field->type->kind <= FR_JFR_KIND_LONG);
}

/* These give NULL for what is not there. */
const char *fr_jfr_attribute_of(const struct fr_jfr_node *node, const char *key);
const struct fr_jfr_type *fr_jfr_type_named(const struct fr_jfr_schema *schema, const char *name);
const struct fr_jfr_type *fr_jfr_search_type(const struct fr_jfr_schema *schema, uint64_t id);
/* The type whose id is the text of an attribute. */
const struct fr_jfr_type *fr_jfr_type_numbered(const struct fr_jfr_schema *schema, const char *id);

static inline const struct fr_jfr_type *fr_jfr_type_of(const struct fr_jfr_schema *schema,
						       uint64_t id)
{
	return id < schema->direct_ids ? schema->by_id[id] : fr_jfr_search_type(schema, id);
}

#endif
