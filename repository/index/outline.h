/* repository/index/outline.h - the event types that a chunk declares, in a few bytes.
 *
 * The index keeps it, so that a query knows its columns without reading a chunk. For each type
 * it holds the name, then each field as its form's letter and its name, then an empty string.
 * All are terminated. The start and the duration come first, as in the type.
 *
 * Threads: any.
 * Signals: not safe.
 */
#ifndef FR_OUTLINE_H
#define FR_OUTLINE_H

#include "repository/jfr/schema.h"

enum fr_form {
	FR_FORM_START = '<',
	FR_FORM_DURATION = '>',
	FR_FORM_INTEGER = 'i',
	FR_FORM_UNSIGNED = 'u',
	FR_FORM_TIME = 'T',
	FR_FORM_SPAN = 'D',
	FR_FORM_BYTES = 'B',
	FR_FORM_ADDRESS = 'A',
	FR_FORM_REAL = 'r',
	FR_FORM_FRACTION = 'F',
	FR_FORM_TEXT = 't', /* also a struct or an array */
	FR_FORM_THREAD = 'h',
	FR_FORM_STACK = 's',
};

struct fr_outline {
	char *bytes; /* from malloc */
	size_t size;
};

/* Of an event type's field. */
enum fr_form fr_form_of(const struct fr_jfr_type *type, size_t index);

/* Returns 0 or -ENOMEM. */
int fr_outline_of(const struct fr_jfr_schema *schema, struct fr_outline *outline);

#endif
