/* repository/jfr/values.h - decodes the fields of events and constants. Part of reader.h.
 *
 * A value points into its chunk and lasts until that is closed. Constants may refer to each
 * other in a circle, so whoever follows them all must set a bound.
 *
 * Threads: as the chunk.
 * Signals: not safe.
 */
#ifndef FR_JFR_VALUES_H
#define FR_JFR_VALUES_H

#include "repository/jfr/cursor.h"
#include "repository/jfr/schema.h"

struct fr_jfr_chunk;
struct fr_jfr_event;

/* UTF-8, though not always valid, and not terminated. A null string has no bytes. */
struct fr_jfr_string {
	const char *bytes;
	size_t length;
};

/* The fields of a struct, or the elements of an array, that are still to be read. */
struct fr_jfr_items {
	struct fr_jfr_cursor in;
	const struct fr_jfr_field *field;
	uint32_t left;
	bool array;
};

struct fr_jfr_value {
	enum fr_jfr_kind kind;
	const struct fr_jfr_type *type;
	const struct fr_jfr_field *field; /* that it came from; NULL for an event */
	union {
		int64_t integer; /* boolean to long; zero-extended if the field is unsigned */
		double real;
		struct fr_jfr_string string;
		struct fr_jfr_items items;
		uint64_t key;
	};
};

static inline bool fr_jfr_is_integer(enum fr_jfr_kind kind)
{
	return kind >= FR_JFR_KIND_BOOLEAN && kind <= FR_JFR_KIND_LONG;
}

/* The event as a struct. */
struct fr_jfr_value fr_jfr_event_value(const struct fr_jfr_event *event);

/* Reads the next item, and leaves a constant as its key. False at the end or at damage. */
bool fr_jfr_next(struct fr_jfr_chunk *chunk, struct fr_jfr_items *items,
		 struct fr_jfr_value *value);

/* Replaces a key by its constant, or by null, and a simple type by its only field. */
void fr_jfr_resolve(struct fr_jfr_chunk *chunk, struct fr_jfr_value *value);

/* A struct's field, resolved. Null if there is none, or if `of` is no struct. */
struct fr_jfr_value fr_jfr_get(struct fr_jfr_chunk *chunk, struct fr_jfr_value of,
			       const char *name);
/* The same, but 0 or the null string unless the field is of that kind. */
int64_t fr_jfr_get_integer(struct fr_jfr_chunk *chunk, struct fr_jfr_value of, const char *name);
struct fr_jfr_string fr_jfr_get_string(struct fr_jfr_chunk *chunk, struct fr_jfr_value of,
				       const char *name);

/* An integer whose unit is a time or a span, in nanoseconds. The least and the greatest long
 * mean "none" and "for ever", and stay as they are. */
int64_t fr_jfr_value_ns(const struct fr_jfr_chunk *chunk, const struct fr_jfr_value *value);

/* What fr_jfr_event_is_whole() leaves: steps over every field of a body. */
bool fr_jfr_body_is_whole(struct fr_jfr_chunk *chunk, const struct fr_jfr_type *type,
			  const uint8_t *at, const uint8_t *end);

/* Steps over a value. Takes at least one byte or fails, which is what bounds every loop. */
void fr_jfr_skip(struct fr_jfr_cursor *in, const struct fr_jfr_type *type);
void fr_jfr_skip_field(struct fr_jfr_cursor *in, const struct fr_jfr_field *field);

#endif
