/* repository/jfr/writer.c - see writer.h. */
#include "repository/jfr/writer.h"

#define CHECKPOINT_ENDS_FLUSH 1

uint8_t *fr_jfr_put_long_size(uint8_t *start, uint8_t *end)
{
	size_t body = (size_t)(end - start) - 1, width = 2;
	uint8_t size[FR_JFR_VARINT_MAX];

	while (body + width >= (size_t)1 << (7 * width))
		width++;
	fr_jfr_put_varint(size, body + width);
	memmove(start + width, start + 1, body);
	memcpy(start, size, width);
	return start + width + body;
}

void fr_jfr_add_byte(struct fr_bytes *out, uint8_t byte)
{
	fr_bytes_append(out, &byte, 1);
}

void fr_jfr_add_varint(struct fr_bytes *out, uint64_t value)
{
	uint8_t *at = fr_bytes_room(out, FR_JFR_VARINT_MAX);

	if (at)
		out->size += (size_t)(fr_jfr_put_varint(at, value) - at);
}

void fr_jfr_add_bytes(struct fr_bytes *out, const char *string, size_t length)
{
	/* An empty string is written out too: async-profiler's converter knows no other tag. */
	fr_jfr_add_byte(out, string ? FR_JFR_UTF8 : FR_JFR_NULL);
	if (string) {
		fr_jfr_add_varint(out, length);
		fr_bytes_append(out, string, length);
	}
}

void fr_jfr_add_string(struct fr_bytes *out, const char *string)
{
	fr_jfr_add_bytes(out, string, string ? strlen(string) : 0);
}

size_t fr_jfr_begin_record(struct fr_bytes *out, uint64_t type)
{
	size_t start = out->size;

	fr_jfr_add_byte(out, 0);
	fr_jfr_add_varint(out, type);
	return start;
}

void fr_jfr_end_record(struct fr_bytes *out, size_t start)
{
	uint8_t *end = fr_bytes_room(out, FR_JFR_SIZE_SLACK);

	if (end)
		out->size = (size_t)(fr_jfr_put_size(out->data + start, end) - out->data);
}

struct fr_bytes *fr_jfr_add_constant(struct fr_jfr_pool *pool, uint64_t key)
{
	pool->count++;
	fr_jfr_add_varint(&pool->entries, key);
	return &pool->entries;
}

void fr_jfr_add_checkpoint(struct fr_bytes *out, int64_t ticks, uint64_t back,
			   struct fr_jfr_pool *pools, size_t count)
{
	size_t start = fr_jfr_begin_record(out, FR_JFR_CHECKPOINT), used = 0;

	for (size_t i = 0; i < count; i++)
		used += pools[i].count > 0;
	fr_jfr_add_varint(out, (uint64_t)ticks);
	fr_jfr_add_varint(out, 0);
	fr_jfr_add_varint(out, -back);
	fr_jfr_add_byte(out, CHECKPOINT_ENDS_FLUSH);
	fr_jfr_add_varint(out, used);
	for (struct fr_jfr_pool *pool = pools; pool < pools + count; pool++) {
		if (!pool->count)
			continue; /* The JDK refuses an empty pool. */
		fr_jfr_add_varint(out, pool->type);
		fr_jfr_add_varint(out, pool->count);
		fr_bytes_append(out, pool->entries.data, pool->entries.size);
		out->failed |= pool->entries.failed;
		pool->count = 0;
		fr_bytes_clear(&pool->entries);
	}
	fr_jfr_end_record(out, start);
}
