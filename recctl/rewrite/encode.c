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

/* The value that it replaces was whole, which bounds the depth. */
static void add_empty(struct fr_bytes *out, const struct file_type *types,
		      const struct fr_jfr_field *field)
{
	static const uint8_t zeros[sizeof(double)];
	enum fr_jfr_kind kind =
		field->pooled || field->array ? FR_JFR_KIND_LONG : field->type->kind;

	if (kind == FR_JFR_KIND_FLOAT || kind == FR_JFR_KIND_DOUBLE)
		put_bytes(out, zeros, kind == FR_JFR_KIND_FLOAT ? sizeof(float) : sizeof(double));
	else if (kind != FR_JFR_KIND_STRUCT)
		put_bytes(out, zeros, 1);
	for (size_t i = 0; kind == FR_JFR_KIND_STRUCT && i < field->type->field_count; i++)
		if (fate_of(&types[field->type->index], i) != FIELD_DROPPED)
			add_empty(out, types, &field->type->fields[i]);
}

static void copy_struct(struct encoder *encoder, struct fr_bytes *out, struct fr_jfr_cursor *in,
			const struct fr_jfr_type *type)
{
	for (size_t i = 0; i < type->field_count; i++) {
		enum field_fate fate = fate_of(&encoder->types[type->index], i);

		if (fate == FIELD_KEPT) {
			copy_field(encoder, out, in, type, &type->fields[i]);
			continue;
		}
		fr_jfr_skip_field(in, &type->fields[i]);
		if (fate == FIELD_EMPTIED)
			add_empty(out, encoder->types, &type->fields[i]);
	}
}

static void copy_value(struct encoder *encoder, struct fr_bytes *out, struct fr_jfr_cursor *in,
		       const struct fr_jfr_type *type)
{
	const uint8_t *start = in->at;
	uint64_t key;

	if (type->kind == FR_JFR_KIND_STRUCT) {
		copy_struct(encoder, out, in, type);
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

/* async-profiler's converter tells native frames by which frame types the file has. */
static void use_if_fixed(void *context, const struct fr_jfr_type *type, uint64_t key)
{
	struct encoder *encoder = context;

	if (encoder->types[type->index].fixed_keys)
		use(encoder, type, key);
}

void encoder_begin(struct encoder *encoder)
{
	static const uint8_t room[FR_JFR_HEADER_SIZE];

	fr_bytes_clear(encoder->out);
	put_bytes(encoder->out, room, sizeof(room));
	encoder->pools =
		must(calloc(encoder->chunk->schema.type_count + 1, sizeof(*encoder->pools)));
	fr_jfr_each_key(encoder->chunk, use_if_fixed, encoder);
}

void encode_event(struct encoder *encoder, const struct fr_jfr_event *event)
{
	size_t start = fr_jfr_begin_record(encoder->out, encoder->types[event->type->index].id);
	struct fr_jfr_cursor in = event->body;

	copy_value(encoder, encoder->out, &in, event->type);
	fr_jfr_end_record(encoder->out, start);
}

void encode_constants(struct encoder *encoder)
{
	struct constant constant;

	while (encoder->pending.size) {
		struct fr_jfr_pool *pool;
		struct fr_jfr_cursor in;

		encoder->pending.size -= sizeof(constant);
		memcpy(&constant, encoder->pending.data + encoder->pending.size, sizeof(constant));
		in = fr_jfr_cursor_at(encoder->chunk, constant.value);
		pool = &encoder->pools[constant.type->index];
		pool->type = encoder->types[constant.type->index].id;
		copy_value(encoder, fr_jfr_add_constant(pool, constant.key), &in, constant.type);
	}
}

void encoder_forget(struct encoder *encoder, const uint8_t *constant)
{
	*(uint64_t *)must(fr_map_at(&encoder->used, (uintptr_t)constant)) = 1;
}

bool encoder_uses(struct encoder *encoder, const uint8_t *constant)
{
	return constant && *(uint64_t *)must(fr_map_at(&encoder->used, (uintptr_t)constant)) > 1;
}

void encoder_finish(struct encoder *encoder, struct fr_jfr_header *header)
{
	struct fr_bytes *out = encoder->out;

	header->ticks_per_second = encoder->clock->ticks_per_second;
	header->start_ticks = time_ticks(encoder->clock, header->start_ns);
	header->checkpoint = out->size;
	encode_constants(encoder);
	fr_jfr_add_checkpoint(out, header->start_ticks, 0, encoder->pools,
			      encoder->chunk->schema.type_count);
	header->metadata = out->size;
	add_renumbered_metadata(out, &encoder->chunk->schema, encoder->types, header->start_ticks);
	header->size = out->size;
	if (out->failed)
		out_of_memory();
}

void encoder_free(struct encoder *encoder)
{
	for (size_t i = 0; i < encoder->chunk->schema.type_count; i++) {
		free(encoder->types[i].fates);
		if (encoder->pools)
			fr_bytes_free(&encoder->pools[i].entries);
	}
	free(encoder->pools);
	free(encoder->types);
	fr_map_free(&encoder->used);
	fr_bytes_free(&encoder->pending);
}
