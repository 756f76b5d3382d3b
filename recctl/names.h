/* recctl/names.h - numbers byte strings from 0, in the order of their first appearance.
 *
 * Threads: one.
 * Signals: not safe.
 */
#ifndef RECCTL_NAMES_H
#define RECCTL_NAMES_H

#include "repository/jfr/values.h"
#include "storage/map.h"
#include "storage/memory.h"

/* All zero is an empty set. */
struct names {
	struct fr_map numbers; /* hash -> number + 1 */
	struct fr_bytes text;
	struct fr_bytes ends;
	size_t count;
};

size_t names_number(struct names *names, const void *bytes, size_t length);
/* Valid until another name is added. */
struct fr_jfr_string names_text(const struct names *names, size_t number);
void names_free(struct names *names);

/* A caller's own data on each name: the element of an array that grows as needed, with zeros. */
void *element_at(struct fr_bytes *array, size_t number, size_t size);

#endif
