/* recctl/rewrite/types.h - gives each type one id for the whole file, and each id one type.
 *
 * Types are the same if their names and their fields are. A type keeps the id that it came with
 * if that is free.
 *
 * Threads: one.
 * Signals: not safe.
 */
#ifndef RECCTL_REWRITE_TYPES_H
#define RECCTL_REWRITE_TYPES_H

#include "recctl/names.h"

enum field_fate {
	FIELD_KEPT,
	FIELD_EMPTIED, /* null, 0 or false */
	FIELD_DROPPED, /* from the declaration too */
};

/* What a chunk's type is in the file. */
struct file_type {
	uint64_t id;
	size_t name;	 /* numbered; the tools that go by name have one set of keys for each */
	bool describes;	 /* see describes_chunk() */
	bool fixed_keys; /* tools know its constants by their keys */
	bool names_type; /* its field `id` is a type's id */
	bool undeclared;
	enum field_fate *fates; /* by field; NULL if all are kept */
};

static inline enum field_fate fate_of(const struct file_type *type, size_t field)
{
	return type->fates ? type->fates[field] : FIELD_KEPT;
}

/* All zero is a file without types. */
struct type_ids {
	struct names names;
	struct names layouts;
	struct fr_bytes by_layout;
	struct fr_map taken;
	uint64_t last_made;
	uint64_t schemas;
};

/* One for each of the schema's types, to be freed by the caller. */
struct file_type *type_ids_assign(struct type_ids *ids, const struct fr_jfr_schema *schema);
void type_ids_free(struct type_ids *ids);

/* Declares again each type that a declared one refers to. */
void declare_what_is_needed(const struct fr_jfr_schema *schema, struct file_type *types);

/* Adds the schema's metadata record, with the file's ids, and without what is undeclared or
 * dropped. */
void add_renumbered_metadata(struct fr_bytes *out, const struct fr_jfr_schema *schema,
			     const struct file_type *types, int64_t ticks);

#endif
