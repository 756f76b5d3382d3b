/* recctl/rewrite/encode.c - see encode.h. */
#include "recctl/rewrite/encode.h"

#include "recctl/output/put.h"
#include "repository/jfr/writer.h"

#include <stdlib.h>

struct constant {
	const struct fr_jfr_type *type;
	const uint8_t *value;
	uint64_t key;
};

static int64_t span_ticks(const struct fr_jfr_header *clock, int64_t ns)
{
	if (clock->ticks_per_second == FR_JFR_NS_PER_SECOND)
		return ns;
	return fr_jfr_scale(ns, clock->ticks_per_second, FR_JFR_NS_PER_SECOND);
}

static int64_t time_ticks(const struct fr_jfr_header *clock, int64_t ns)
{
	int64_t since = span_ticks(clock, (int64_t)((uint64_t)ns - (uint64_t)clock->start_ns));

	return (int64_t)((uint64_t)clock->start_ticks + (uint64_t)since);
}

static int64_t convert_ticks(const struct encoder *encoder, enum fr_jfr_unit unit, int64_t ticks)
{
	const struct fr_jfr_header *from = &encoder->chunk->header;

	if (ticks == INT64_MIN || ticks == INT64_MAX)
		return ticks; /* "none" and "for ever" */
	if (unit == FR_JFR_UNIT_TIME)
		return time_ticks(encoder->clock, fr_jfr_time_ns(from, ticks));
	return span_ticks(encoder->clock, fr_jfr_span_ns(from, ticks));
}

/* Returns the key in the file, or 0, which no constant there has, if the chunk lacks this one.
 * Constants wait in a list, since they can form chains of any length. */
static uint64_t use(struct encoder *encoder, const struct fr_jfr_type *type, uint64_t key)
{
	struct constant constant = { type, fr_jfr_find_constant(encoder->chunk, type, key), 0 };
	uint64_t *used;

	if (!constant.value)
		return type && encoder->types[type->index].fixed_keys ? key : 0;
	used = must(fr_map_at(&encoder->used, (uintptr_t)constant.value));
	if (!*used) {
		constant.key = keys_translate(encoder->keys, encoder->recording,
					      &encoder->types[type->index], key);
		*used = constant.key + 1;
		put_bytes(&encoder->pending, &constant, sizeof(constant));
	}
	return *used - 1;
}

static void copy_value(struct encoder *encoder, struct fr_bytes *out, struct fr_jfr_cursor *in,
		       const struct fr_jfr_type *type);

static void copy_long(struct encoder *encoder, struct fr_bytes *out, struct fr_jfr_cursor *in,
		      const struct fr_jfr_type *owner, const struct fr_jfr_field *field)
{
	uint64_t value = fr_jfr_take_varint(in);
	const struct fr_jfr_type *named;

	if ((field->unit == FR_JFR_UNIT_TIME || field->unit == FR_JFR_UNIT_SPAN) && !field->unit_ns)
		value = (uint64_t)convert_ticks(encoder, field->unit, (int64_t)value);
	if (encoder->types[owner->index].names_type && !strcmp(field->name, "id")) {
		named = fr_jfr_type_of(&encoder->chunk->schema, value);
		value = named ? encoder->types[named->index].id : value;
	}
	fr_jfr_add_varint(out, value);
}

static void copy_field(struct encoder *encoder, struct fr_bytes *out, struct fr_jfr_cursor *in,
		       const struct fr_jfr_type *owner, const struct fr_jfr_field *field)
{
	size_t count = field->array ? fr_jfr_take_count(in) : 1;

	if (field->array)
		fr_jfr_add_varint(out, count);
	while (count--) {
		if (field->pooled)
			fr_jfr_add_varint(out, use(encoder, field->type, fr_jfr_take_varint(in)));
		else if (field->type->kind == FR_JFR_KIND_LONG)
			copy_long(encoder, out, in, owner, field);
		else
			copy_value(encoder, out, in, field->type);
	}
}

static void copy_value(struct encoder *encoder, struct fr_bytes *out, struct fr_jfr_cursor *in,
		       const struct fr_jfr_type *type)
{
	const uint8_t *start = in->at;
	uint64_t key;

	if (type->kind == FR_JFR_KIND_STRUCT) {
		for (size_t i = 0; i < type->field_count; i++)
			copy_field(encoder, out, in, type, &type->fields[i]);
	} else if (type->kind == FR_JFR_KIND_STRING && *start == FR_JFR_POOLED) {
		fr_jfr_take_byte(in);
		key = use(encoder, type, fr_jfr_take_varint(in));
		fr_jfr_add_byte(out, key ? FR_JFR_POOLED : FR_JFR_NULL);
		if (key)
			fr_jfr_add_varint(out, key);
	} else {
		fr_jfr_skip(in, type);
		put_bytes(out, start, (size_t)(in->at - start));
	}
}

void encoder_begin(struct encoder *encoder)
{
	static const uint8_t room[FR_JFR_HEADER_SIZE];

	fr_bytes_clear(encoder->out);
	put_bytes(encoder->out, room, sizeof(room));
}

void encode_event(struct encoder *encoder, const struct fr_jfr_event *event)
{
	size_t start = fr_jfr_begin_record(encoder->out, encoder->types[event->type->index].id);
	struct fr_jfr_cursor in = event->body;

	copy_value(encoder, encoder->out, &in, event->type);
	fr_jfr_end_record(encoder->out, start);
}

static void add_constants(struct encoder *encoder, int64_t ticks)
{
	size_t count = encoder->chunk->schema.type_count;
	struct fr_jfr_pool *pools = must(calloc(count + 1, sizeof(*pools)));
	struct constant constant;

	while (encoder->pending.size) {
		struct fr_jfr_pool *pool;
		struct fr_jfr_cursor in;

		encoder->pending.size -= sizeof(constant);
		memcpy(&constant, encoder->pending.data + encoder->pending.size, sizeof(constant));
		in = fr_jfr_cursor_at(encoder->chunk, constant.value);
		pool = &pools[constant.type->index];
		pool->type = encoder->types[constant.type->index].id;
		copy_value(encoder, fr_jfr_add_constant(pool, constant.key), &in, constant.type);
	}
	fr_jfr_add_checkpoint(encoder->out, ticks, 0, pools, count);
	for (size_t i = 0; i < count; i++)
		fr_bytes_free(&pools[i].entries);
	free(pools);
}

void encoder_finish(struct encoder *encoder, struct fr_jfr_header *header)
{
	struct fr_bytes *out = encoder->out;

	header->ticks_per_second = encoder->clock->ticks_per_second;
	header->start_ticks = time_ticks(encoder->clock, header->start_ns);
	header->checkpoint = out->size;
	add_constants(encoder, header->start_ticks);
	header->metadata = out->size;
	add_renumbered_metadata(out, &encoder->chunk->schema, encoder->types, header->start_ticks);
	header->size = out->size;
	if (out->failed)
		out_of_memory();
}

void encoder_free(struct encoder *encoder)
{
	free(encoder->types);
	fr_map_free(&encoder->used);
	fr_bytes_free(&encoder->pending);
}
