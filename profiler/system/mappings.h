/* profiler/system/mappings.h - which file, if any, lies at an address of this process.
 *
 * Threads: one list belongs to one thread at a time.
 * Signals: not safe.
 */
#ifndef FR_MAPPINGS_H
#define FR_MAPPINGS_H

#include "storage/memory.h"

struct fr_mapping {
	uint64_t start, end;
	uint64_t offset; /* Of `start`, in the file. */
	uint32_t path;	 /* For fr_mapping_path(). */
	bool executable;
};

/* All zero is an empty list. */
struct fr_mappings {
	struct fr_bytes sorted; /* of struct fr_mapping; none overlap */
	struct fr_bytes paths;
};

/* Replaces the list by what the kernel shows now. The cost grows with the number of mappings. */
bool fr_mappings_read(struct fr_mappings *list);

/* Lays a new mapping over whatever was there. `name` is as the kernel gives it. */
void fr_mappings_add(struct fr_mappings *list, struct fr_mapping mapping, const char *name);

/* NULL if nothing is known there. Valid until the list changes. */
const struct fr_mapping *fr_mappings_find(const struct fr_mappings *list, uint64_t address);

/* NULL for anonymous memory. */
static inline const char *fr_mapping_path(const struct fr_mappings *list,
					  const struct fr_mapping *mapping)
{
	return mapping->path ? (const char *)list->paths.data + mapping->path : NULL;
}

static inline struct fr_mapping *fr_mappings_all(const struct fr_mappings *list, size_t *count)
{
	*count = list->sorted.size / sizeof(struct fr_mapping);
	return (void *)list->sorted.data;
}

void fr_mappings_free(struct fr_mappings *list);

#endif
