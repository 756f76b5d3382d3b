/* storage/map.c - see map.h. Open addressing, at most half full. */
#include "storage/map.h"

#include "storage/hash.h"
#include "storage/memory.h"

static struct fr_map_entry *probe(const struct fr_map *map, uint64_t key)
{
	size_t mask = map->capacity - 1, at = fr_hash_mix(0, key) & mask;

	while (map->entries[at].key && map->entries[at].key != key)
		at = (at + 1) & mask;
	return &map->entries[at];
}

static bool grow(struct fr_map *map)
{
	struct fr_map larger = { .capacity = FR_MAX(2 * map->capacity, 256), .count = map->count };

	larger.entries = fr_pages_alloc(larger.capacity * sizeof(*larger.entries));
	if (!larger.entries)
		return false;
	for (size_t i = 0; i < map->capacity; i++)
		if (map->entries[i].key)
			*probe(&larger, map->entries[i].key) = map->entries[i];
	fr_map_free(map);
	*map = larger;
	return true;
}

uint64_t *fr_map_at(struct fr_map *map, uint64_t key)
{
	struct fr_map_entry *entry;

	if (2 * map->count >= map->capacity && !grow(map))
		return NULL;
	entry = probe(map, key);
	if (!entry->key) {
		entry->key = key;
		map->count++;
	}
	return &entry->value;
}

void fr_map_free(struct fr_map *map)
{
	fr_pages_free(map->entries, map->capacity * sizeof(*map->entries));
	*map = (struct fr_map){ 0 };
}
