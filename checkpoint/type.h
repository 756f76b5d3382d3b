/* checkpoint/type.h - an event type as the arena stores it, and the rules for its names.
 *
 * The arena's types lie back to back, in the order of their definition; a record names its type
 * by that order.
 *
 * Threads: any. Part of the arena's layout.
 * Signals: safe.
 */
#ifndef FR_TYPE_H
#define FR_TYPE_H

#include "storage/arena.h"
#include "storage/record.h"

#include <flightrec.h>

#define FR_TYPES_MAX 4096
#define FR_EVENT_NAME_MAX 128
#define FR_FIELD_NAME_MAX 64

enum fr_kind {
	FR_BOOL,
	FR_I32,
	FR_I64,
	FR_U32,
	FR_U64,
	FR_F64,
	FR_SIZE,
	FR_NANOS,
	FR_ADDR,
	FR_STR, /* from here on, strings */
	FR_STRN,
	FR_LABEL,
	FR_KINDS
};

struct fr_type {
	struct fr_counter throttled;
	uint16_t size; /* of all this, a multiple of 8 */
	uint8_t flags;
	uint8_t field_count;
	uint8_t kinds[FR_FIELDS_MAX];
	char names[]; /* the event's and then each field's, terminated */
};

#define FR_TYPE_SIZE_MAX \
	(sizeof(struct fr_type) + FR_EVENT_NAME_MAX + FR_FIELDS_MAX * (FR_FIELD_NAME_MAX + 1) + 8)

/* Why the name is refused, as the end of a sentence; NULL if it is good. */
const char *fr_event_name_fault(const char *name);
const char *fr_field_name_fault(const char *name);

/* Whether `room` bytes from an untrusted arena start with a type that is safe to write out. */
bool fr_type_is_sound(const struct fr_type *type, size_t room);

/* Equal but for the case of ASCII letters, whatever the locale. */
bool fr_same_name(const char *a, const char *b);

#endif
