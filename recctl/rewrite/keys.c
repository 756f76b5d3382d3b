/* recctl/rewrite/keys.c - see keys.h. */
#include "recctl/rewrite/keys.h"

#include "recctl/report.h"
#include "repository/jfr/reader.h"

#include <stdlib.h>

struct reservation {
	struct keys *keys;
	const struct file_type *types;
	const struct fr_jfr_type *type; /* the last one seen, whose space is known */
	uint64_t space;
};

static uint64_t *entry_of(struct fr_map *map, uint64_t group, uint32_t member)
{
	return must(fr_map_at(map, (group + 1) << 32 | member));
}

static bool contains(struct fr_map *set, uint64_t group, uint64_t key)
{
	return *entry_of(set, group, (uint32_t)key / 64) >> key % 64 & 1;
}

/* Returns whether the key is new. */
static bool insert(struct fr_map *set, uint64_t group, uint64_t key)
{
	uint64_t *word = entry_of(set, group, (uint32_t)key / 64), before = *word;

	*word |= (uint64_t)1 << key % 64;
	return *word != before;
}

static uint64_t space_of(struct keys *keys, size_t recording, size_t name, uint64_t key)
{
	uint64_t parts[] = { recording, name, key >> 32 };

	return names_number(&keys->spaces, parts, sizeof(parts));
}

static bool is_usable(uint64_t key)
{
	return key && key <= FR_JFR_KEY_MAX;
}

static void reserve(void *context, const struct fr_jfr_type *type, uint64_t key)
{
	struct reservation *reservation = context;
	size_t name = reservation->types[type->index].name;

	if (!is_usable(key))
		return;
	if (type != reservation->type)
		reservation->space = space_of(reservation->keys, 0, name, key);
	reservation->type = type;
	insert(&reservation->keys->taken, name, key);
	insert(&reservation->keys->kept, reservation->space, key);
}

void keys_reserve(struct keys *keys, struct fr_jfr_chunk *chunk, const struct file_type *types)
{
	fr_jfr_each_key(chunk, reserve, &(struct reservation){ .keys = keys, .types = types });
}

static uint64_t make_key(struct keys *keys, size_t name)
{
	uint64_t *last = element_at(&keys->last_made, name, sizeof(*last));

	while (is_usable(++*last))
		if (insert(&keys->taken, name, *last))
			return *last;
	exit(report(STATUS_FAILED, "there are too many constants for one file"));
}

uint64_t keys_translate(struct keys *keys, size_t recording, const struct file_type *type,
			uint64_t key)
{
	uint64_t space, *moved;

	if (type->fixed_keys)
		return key;
	space = space_of(keys, recording, type->name, key);
	if (is_usable(key)) {
		if (insert(&keys->taken, type->name, key))
			insert(&keys->kept, space, key);
		if (contains(&keys->kept, space, key))
			return key;
	}
	moved = entry_of(&keys->moved, space, (uint32_t)key);
	if (!*moved)
		*moved = make_key(keys, type->name);
	return *moved;
}

void keys_free(struct keys *keys)
{
	fr_map_free(&keys->taken);
	fr_bytes_free(&keys->last_made);
	names_free(&keys->spaces);
	fr_map_free(&keys->kept);
	fr_map_free(&keys->moved);
}
