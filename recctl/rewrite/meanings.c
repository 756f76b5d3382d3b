/* recctl/rewrite/meanings.c - see meanings.h. */
#include "recctl/rewrite/meanings.h"

#include "recctl/report.h"
#include "storage/hash.h"

struct visit {
	struct meanings *meanings;
	size_t recording;
	struct fr_jfr_chunk *chunk;
	const struct file_type *types;
	bool changed;
};

static void compare_and_learn(void *context, const struct fr_jfr_type *type, uint64_t key)
{
	struct visit *visit = context;
	const uint8_t *start = fr_jfr_find_constant(visit->chunk, type, key);
	struct fr_jfr_cursor in = fr_jfr_cursor_at(visit->chunk, start);
	uint64_t parts[] = { visit->recording, visit->types[type->index].name, key }, value;
	uint64_t *known =
		must(fr_map_at(&visit->meanings->values, fr_hash(parts, sizeof(parts)) | 1));

	fr_jfr_skip(&in, type);
	value = fr_hash(start, (size_t)(in.at - start)) | 1;
	visit->changed |= *known && *known != value;
	*known = value;
}

bool meanings_hold(struct meanings *meanings, size_t recording, struct fr_jfr_chunk *chunk,
		   const struct file_type *types)
{
	struct visit visit = { meanings, recording, chunk, types, false };

	fr_jfr_each_key(chunk, compare_and_learn, &visit);
	return !visit.changed;
}

void meanings_learn(struct meanings *meanings, size_t recording, struct fr_jfr_chunk *chunk,
		    const struct file_type *types)
{
	if (meanings->values.count > MEANINGS_MAX)
		meanings_free(meanings);
	meanings_hold(meanings, recording, chunk, types);
}

void meanings_free(struct meanings *meanings)
{
	fr_map_free(&meanings->values);
}
