/* storage/map.h - a hash map from nonzero 64-bit keys to 64-bit values, without malloc.
 *
 * Threads: one map belongs to one thread at a time.
 * Signals: safe.
 */
#ifndef FR_MAP_H
#define FR_MAP_H

#include <stddef.h>
#include <stdint.h>

struct fr_map_entry {
	uint64_t key;
	uint64_t value;
};

/* All zero is an empty map. */
struct fr_map {
	struct fr_map_entry *entries;
	size_t capacity;
	size_t count;
};

/* The key's value, 0 if the key is new. Valid until the next call; NULL if memory ran out. */
uint64_t *fr_map_at(struct fr_map *map, uint64_t key);

/* Leaves an empty map. */
void fr_map_free(struct fr_map *map);

#endif
