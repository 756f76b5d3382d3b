/* repository/jfr/values.c - see values.h. */
#include "repository/jfr/parsing.h"

#define MISFIT "an event's fields do not fit its record"

static void skip_value(struct fr_jfr_cursor *in, const struct fr_jfr_type *type, unsigned depth);

static void skip_string(struct fr_jfr_cursor *in)
{
	switch (fr_jfr_take_byte(in)) {
	case FR_JFR_NULL:
	case FR_JFR_EMPTY:
		break;
	case FR_JFR_POOLED:
		fr_jfr_take_varint(in);
		break;
	case FR_JFR_UTF8:
	case FR_JFR_LATIN1:
		fr_jfr_take(in, fr_jfr_take_small(in));
		break;
	case FR_JFR_UTF16:
		for (size_t count = fr_jfr_take_count(in); count; count--)
			fr_jfr_take_small(in);
		break;
	default:
		fr_jfr_give_up(in);
	}
}

FR_INLINE void skip_field(struct fr_jfr_cursor *in, const struct fr_jfr_field *field,
			  unsigned depth)
{
	bool varint = fr_jfr_is_varint(field);

	if (varint && !field->array) {
		fr_jfr_take_varint(in);
		return;
	}
	for (size_t left = field->array ? fr_jfr_take_count(in) : 1; left && !in->failed; left--) {
		if (varint)
			fr_jfr_take_varint(in);
		else
			skip_value(in, field->type, depth);
	}
}

static void skip_value(struct fr_jfr_cursor *in, const struct fr_jfr_type *type, unsigned depth)
{
	switch (type->kind) {
	case FR_JFR_KIND_BOOLEAN:
	case FR_JFR_KIND_BYTE:
		fr_jfr_take_byte(in);
		break;
	case FR_JFR_KIND_FLOAT:
		fr_jfr_take(in, sizeof(float));
		break;
	case FR_JFR_KIND_DOUBLE:
		fr_jfr_take(in, sizeof(double));
		break;
	case FR_JFR_KIND_STRING:
		skip_string(in);
		break;
	case FR_JFR_KIND_STRUCT:
		/* Nested structs without fields would take any amount of time and no bytes. */
		if (!type->field_count || depth >= FR_JFR_DEPTH_MAX)
			fr_jfr_give_up(in);
		for (size_t i = 0; i < type->field_count && !in->failed; i++)
			skip_field(in, &type->fields[i], depth + 1);
		break;
	default:
		fr_jfr_take_varint(in);
	}
}

void fr_jfr_skip(struct fr_jfr_cursor *in, const struct fr_jfr_type *type)
{
	skip_value(in, type, 0);
}

void fr_jfr_skip_field(struct fr_jfr_cursor *in, const struct fr_jfr_field *field)
{
	skip_field(in, field, 0);
}

bool fr_jfr_body_is_whole(struct fr_jfr_chunk *chunk, const struct fr_jfr_type *type,
			  const uint8_t *at, const uint8_t *end)
{
	struct fr_jfr_cursor in = fr_jfr_cursor_at(chunk, at);

	in.end = end;
	fr_jfr_skip(&in, type);
	if (in.failed)
		fr_jfr_damaged(chunk, MISFIT);
	return !in.failed;
}

static double take_real(struct fr_jfr_cursor *in, enum fr_jfr_kind kind)
{
	union {
		uint64_t bits;
		double real;
	} wide = { 0 };
	union {
		uint32_t bits;
		float real;
	} narrow;

	for (int i = kind == FR_JFR_KIND_FLOAT ? 4 : 8; i; i--)
		wide.bits = wide.bits << 8 | fr_jfr_take_byte(in);
	narrow.bits = (uint32_t)wide.bits;
	return kind == FR_JFR_KIND_FLOAT ? narrow.real : wide.real;
}

static int64_t extend(uint64_t bits, unsigned width, bool is_unsigned)
{
	bits <<= 64 - width;
	return is_unsigned ? (int64_t)(bits >> (64 - width)) : (int64_t)bits >> (64 - width);
}

static struct fr_jfr_items fields_at(struct fr_jfr_cursor in, const struct fr_jfr_type *type)
{
	return (struct fr_jfr_items){ in, type->fields, (uint32_t)type->field_count, false };
}

/* Fills in a value whose type and field are set. Does not step over a struct. */
FR_INLINE void take_value(struct fr_jfr_chunk *chunk, struct fr_jfr_cursor *in,
			  struct fr_jfr_value *value)
{
	bool is_unsigned = value->field->is_unsigned;
	uint8_t tag;

	value->kind = value->type->kind;
	switch (value->kind) {
	case FR_JFR_KIND_BOOLEAN:
		value->integer = fr_jfr_take_byte(in) != 0;
		break;
	case FR_JFR_KIND_BYTE:
		value->integer = extend(fr_jfr_take_byte(in), 8, is_unsigned);
		break;
	case FR_JFR_KIND_SHORT:
	case FR_JFR_KIND_CHAR:
		is_unsigned |= value->kind == FR_JFR_KIND_CHAR;
		value->integer = extend(fr_jfr_take_varint(in), 16, is_unsigned);
		break;
	case FR_JFR_KIND_INT:
		value->integer = extend(fr_jfr_take_varint(in), 32, is_unsigned);
		break;
	case FR_JFR_KIND_LONG:
		value->integer = (int64_t)fr_jfr_take_varint(in);
		break;
	case FR_JFR_KIND_FLOAT:
	case FR_JFR_KIND_DOUBLE:
		value->real = take_real(in, value->kind);
		break;
	case FR_JFR_KIND_STRING:
		tag = fr_jfr_take_byte(in);
		if (tag == FR_JFR_POOLED) {
			value->kind = FR_JFR_KIND_KEY;
			value->key = fr_jfr_take_varint(in);
			break;
		}
		value->string = fr_jfr_take_string(chunk, in, tag);
		if (!value->string.bytes)
			value->kind = FR_JFR_KIND_NULL;
		break;
	default:
		value->items = fields_at(*in, value->type);
	}
}

struct fr_jfr_value fr_jfr_event_value(const struct fr_jfr_event *event)
{
	return (struct fr_jfr_value){ .kind = FR_JFR_KIND_STRUCT,
				      .type = event->type,
				      .items = fields_at(event->body, event->type) };
}

/* Apart, so that what fr_jfr_next() does itself needs no registers saved. */
static __attribute__((noinline)) bool
next_of_any_kind(struct fr_jfr_chunk *chunk, struct fr_jfr_items *items, struct fr_jfr_value *value)
{
	const struct fr_jfr_field *field = items->field;
	struct fr_jfr_cursor *in = &items->in;

	if (field->array && !items->array) {
		value->kind = FR_JFR_KIND_ARRAY;
		value->items = (struct fr_jfr_items){ .in = *in, .field = field, .array = true };
		value->items.left = (uint32_t)fr_jfr_take_count(&value->items.in);
		skip_field(in, field, 0);
	} else if (field->pooled) {
		value->kind = FR_JFR_KIND_KEY;
		value->key = fr_jfr_take_varint(in);
	} else {
		take_value(chunk, in, value);
		if (value->kind == FR_JFR_KIND_STRUCT)
			fr_jfr_skip(in, field->type);
	}
	if (in->failed) {
		items->left = 0;
		fr_jfr_damaged(chunk, MISFIT);
		return false;
	}
	items->left--;
	items->field += !items->array;
	return true;
}

bool fr_jfr_next(struct fr_jfr_chunk *chunk, struct fr_jfr_items *items, struct fr_jfr_value *value)
{
	const struct fr_jfr_field *field = items->field;
	const uint8_t *at = items->in.at;

	if (!items->left)
		return false;
	value->field = field;
	value->type = field->type;
	/* Most fields are keys or longs, which are a varint as it is. */
	if (field->array || !(field->pooled || field->type->kind == FR_JFR_KIND_LONG) ||
	    items->in.readable - at < FR_JFR_VARINT_MAX ||
	    (at = fr_jfr_load_modest(at, &value->key)) > items->in.end || items->in.failed)
		return next_of_any_kind(chunk, items, value);
	value->kind = field->pooled ? FR_JFR_KIND_KEY : FR_JFR_KIND_LONG;
	items->in.at = at;
	items->left--;
	items->field++;
	return true;
}

void fr_jfr_resolve(struct fr_jfr_chunk *chunk, struct fr_jfr_value *value)
{
	for (unsigned depth = 0; depth < FR_JFR_DEPTH_MAX; depth++) {
		if (value->kind == FR_JFR_KIND_KEY) {
			const uint8_t *at = fr_jfr_find_constant(chunk, value->type, value->key);
			struct fr_jfr_cursor in = fr_jfr_cursor_at(chunk, at);

			if (!at)
				break;
			take_value(chunk, &in, value);
		} else if (value->kind == FR_JFR_KIND_STRUCT && value->type->simple) {
			const struct fr_jfr_field *outer = value->field;
			struct fr_jfr_items items = value->items;

			if (!fr_jfr_next(chunk, &items, value))
				break;
			value->field = outer;
		} else {
			return;
		}
	}
	value->kind = FR_JFR_KIND_NULL;
}

struct fr_jfr_value fr_jfr_get(struct fr_jfr_chunk *chunk, struct fr_jfr_value of, const char *name)
{
	struct fr_jfr_value value;

	while (of.kind == FR_JFR_KIND_STRUCT && of.items.left) {
		if (strcmp(of.items.field->name, name) != 0) {
			skip_field(&of.items.in, of.items.field++, 0);
			of.items.left--;
		} else if (fr_jfr_next(chunk, &of.items, &value)) {
			fr_jfr_resolve(chunk, &value);
			return value;
		}
	}
	return (struct fr_jfr_value){ .kind = FR_JFR_KIND_NULL };
}

int64_t fr_jfr_get_integer(struct fr_jfr_chunk *chunk, struct fr_jfr_value of, const char *name)
{
	struct fr_jfr_value value = fr_jfr_get(chunk, of, name);

	return fr_jfr_is_integer(value.kind) ? value.integer : 0;
}

struct fr_jfr_string fr_jfr_get_string(struct fr_jfr_chunk *chunk, struct fr_jfr_value of,
				       const char *name)
{
	struct fr_jfr_value value = fr_jfr_get(chunk, of, name);

	return value.kind == FR_JFR_KIND_STRING ? value.string : (struct fr_jfr_string){ 0 };
}

int64_t fr_jfr_value_ns(const struct fr_jfr_chunk *chunk, const struct fr_jfr_value *value)
{
	const struct fr_jfr_field *field = value->field;

	if (value->integer == INT64_MIN || value->integer == INT64_MAX || field->unit_ns == 1)
		return value->integer;
	if (field->unit_ns)
		return fr_jfr_scale(value->integer, field->unit_ns, 1);
	if (field->unit == FR_JFR_UNIT_TIME)
		return fr_jfr_time_ns(&chunk->header, value->integer);
	return fr_jfr_span_ns(&chunk->header, value->integer);
}
