/* recctl/printing/shapes.c - see shapes.h. */
#include "recctl/printing/shapes.h"

#include "recctl/report.h"

#include <stdlib.h>

#define HALF 32	      /* most records fit in one */
#define RECORD_MAX 63 /* so that a word has a bit for each byte */
#define SLOT_BITS 10
#define SLOTS (1 << SLOT_BITS)
#define SHAPES_MAX (SLOTS / 4)

typedef uint64_t block __attribute__((vector_size(16)));

/* A record has this shape if its bytes, under `mask`, are `bits`. */
struct shape {
	uint8_t mask[2 * HALF];
	uint8_t bits[2 * HALF];
	uint32_t duration_at;
	uint32_t duration_mask; /* without the bits that say that a varint goes on */
	uint32_t type;		/* its index */
};

struct shapes {
	const uint8_t *last; /* where a record can begin and still have room for wide loads */
	size_t count;
	const struct shape *slots[SLOTS];
	struct shape known[SHAPES_MAX];
};

struct shapes *shapes_open(const struct fr_jfr_chunk *chunk)
{
	struct shapes *shapes = must(calloc(1, sizeof(*shapes)));

	/* Durations in other ticks are each rounded on their own. */
	shapes->last = chunk->data;
	if (chunk->header.ticks_per_second == FR_JFR_NS_PER_SECOND)
		shapes->last += chunk->header.size - (RECORD_MAX + sizeof(uint32_t));
	return shapes;
}

FR_INLINE uint32_t word_at(const uint8_t *at)
{
	uint32_t word;

	memcpy(&word, at, sizeof(word));
	return le32toh(word);
}

FR_INLINE block block_at(const uint8_t *at)
{
	block bytes;

	memcpy(&bytes, at, sizeof(bytes));
	return bytes;
}

FR_INLINE bool is_of(const struct shape *shape, const uint8_t *record, size_t size)
{
	block differences = { 0 };

#pragma GCC unroll 4
	for (size_t at = 0; at < size; at += sizeof(block))
		differences |= (block_at(record + at) & block_at(shape->mask + at)) ^
			       block_at(shape->bits + at);
	return !(differences[0] | differences[1]);
}

/* The slot of the record's shape, or else the free one for it. `size` is one half or both. */
FR_INLINE size_t slot_within(const struct shapes *shapes, const uint8_t *record, size_t size)
{
	uint64_t key = fr_jfr_continuations(record);
	size_t slot;

	if (size > HALF)
		key |= fr_jfr_continuations(record + HALF) << HALF;
	key = key << (-*record & 63) ^ (uint16_t)word_at(record);
	slot = (key ^ key >> 32) * 0x9e3779b97f4a7c15u >> (64 - SLOT_BITS);
	while (shapes->slots[slot] &&
	       __builtin_expect(!is_of(shapes->slots[slot], record, size), 0))
		slot = (slot + 1) % SLOTS;
	return slot;
}

FR_INLINE size_t slot_of(const struct shapes *shapes, const uint8_t *record)
{
	return __builtin_expect(*record <= HALF, 1) ? slot_within(shapes, record, HALF)
						    : slot_within(shapes, record, 2 * HALF);
}

FR_INLINE const struct shape *shape_of(const struct shapes *shapes, const uint8_t *at)
{
	return at < shapes->last && *at <= RECORD_MAX ? shapes->slots[slot_of(shapes, at)] : NULL;
}

/* One type's run of events is summed in registers: a store whose address is known so late would
 * hold up the next record's loads. */
const uint8_t *shapes_count(const struct shapes *shapes, const uint8_t *at,
			    struct shape_total *totals)
{
	for (const struct shape *shape = shape_of(shapes, at); shape;) {
		uint32_t type = shape->type, longest = 0;
		struct shape_total *total = &totals[type];
		uint64_t count = 0, sum = 0;
		const uint8_t *first = at;

		do {
			uint32_t duration = word_at(at + shape->duration_at) & shape->duration_mask;

			duration -= duration >> 1 & 0x3f803f80;
			duration -= 3 * (duration >> 16 << 14);
			sum += duration;
			longest = duration > longest ? duration : longest;
			count++;
			at += *at;
			__builtin_prefetch(at + 1024); /* Each address waits for the last load. */
			shape = shape_of(shapes, at);
		} while (shape && shape->type == type);
		total->count += count;
		total->bytes += (uint64_t)(at - first);
		total->duration_ns += (int64_t)sum;
		total->longest_ns = longest > total->longest_ns ? longest : total->longest_ns;
	}
	return at;
}

/* Returns whether a shape can describe the record. */
static bool describe(struct shape *shape, const uint8_t *record, const struct fr_jfr_event *event)
{
	const struct fr_jfr_type *type = event->type;
	struct fr_jfr_cursor in = event->body;

	memset(shape->mask, 0x80, event->size);
	memset(shape->mask, 0xff, (size_t)(in.at - record));
	for (size_t i = 0; i < type->field_count; i++) {
		size_t start = (size_t)(in.at - record), size;

		fr_jfr_skip_field(&in, &type->fields[i]);
		size = (size_t)(in.at - record) - start;
		if (i == 1 && type->timed) {
			if (size > sizeof(uint32_t))
				return false;
			shape->duration_at = (uint32_t)start;
			shape->duration_mask = 0x7f7f7f7f >> (32 - 8 * size);
		} else if (!fr_jfr_is_varint(&type->fields[i])) {
			bool has_length = record[start] > FR_JFR_POOLED;

			if (has_length && record[start + 1] >= 0x80)
				return false;
			memset(shape->mask + start, 0xff, 1u + has_length);
		}
	}
	for (size_t at = 0; at < event->size; at++)
		shape->bits[at] = record[at] & shape->mask[at];
	return true;
}

void shapes_learn(struct shapes *shapes, const struct fr_jfr_event *event)
{
	const uint8_t *record = event->body.end - event->size;
	struct shape *shape = &shapes->known[shapes->count];

	/* Only a type of varints and strings has runs. */
	if (shapes->count == SHAPES_MAX || !event->type->runs || record >= shapes->last ||
	    *record > RECORD_MAX || shape_of(shapes, record))
		return;
	*shape = (struct shape){ .type = (uint32_t)event->type->index };
	if (describe(shape, record, event)) {
		shapes->slots[slot_of(shapes, record)] = shape;
		shapes->count++;
	}
}
