/* repository/jfr/metadata.c - see metadata.h. */
#include "repository/jfr/metadata.h"

#include "repository/jfr/writer.h"
#include "storage/hash.h"
#include "storage/text.h"

static void add_index(struct fr_jfr_metadata *metadata, const char *string)
{
	struct fr_bytes *strings = &metadata->strings;
	size_t start = strings->size, length = strlen(string);
	uint64_t *known = fr_map_at(&metadata->known, fr_hash(string, length) | 1);

	fr_jfr_add_bytes(strings, string, length);
	if (!known || strings->failed) {
		metadata->tree.failed = true;
		return;
	}
	if (*known &&
	    !memcmp(strings->data + (*known >> 32), strings->data + start, strings->size - start))
		strings->size = start;
	else
		*known = (uint64_t)start << 32 | ++metadata->string_count;
	fr_jfr_add_varint(&metadata->tree, (uint32_t)*known - 1);
}

void fr_jfr_element(struct fr_jfr_metadata *metadata, const char *name, uint32_t attributes,
		    uint32_t children)
{
	add_index(metadata, name);
	fr_jfr_add_varint(&metadata->tree, attributes);
	metadata->attributes_left = attributes;
	metadata->children = children;
	if (!attributes)
		fr_jfr_add_varint(&metadata->tree, children);
}

void fr_jfr_attribute(struct fr_jfr_metadata *metadata, const char *key, const char *value)
{
	add_index(metadata, key);
	add_index(metadata, value);
	if (--metadata->attributes_left == 0)
		fr_jfr_add_varint(&metadata->tree, metadata->children);
}

void fr_jfr_attribute_number(struct fr_jfr_metadata *metadata, const char *key, uint64_t value)
{
	char room[24];
	struct fr_text text = fr_text_in(room, sizeof(room));

	fr_text_add_number(&text, value, 10, 1);
	fr_jfr_attribute(metadata, key, room);
}

void fr_jfr_add_metadata(struct fr_bytes *out, struct fr_jfr_metadata *metadata, int64_t ticks)
{
	struct fr_bytes *strings = &metadata->strings, *tree = &metadata->tree;
	uint64_t id = fr_hash_mix(fr_hash(strings->data, strings->size),
				  fr_hash(tree->data, tree->size) >> 1);
	size_t start = fr_jfr_begin_record(out, FR_JFR_METADATA);

	fr_jfr_add_varint(out, (uint64_t)ticks);
	fr_jfr_add_varint(out, 0);
	fr_jfr_add_varint(out, id >> 1);
	fr_jfr_add_varint(out, metadata->string_count);
	fr_bytes_append(out, strings->data, strings->size);
	fr_bytes_append(out, tree->data, tree->size);
	fr_jfr_end_record(out, start);
	out->failed |= tree->failed;

	fr_bytes_free(strings);
	fr_bytes_free(tree);
	fr_map_free(&metadata->known);
	*metadata = (struct fr_jfr_metadata){ 0 };
}
