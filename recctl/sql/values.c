/* recctl/sql/values.c - see values.h. */
#include "recctl/sql/values.h"

#include "recctl/output/escape.h"
#include "recctl/profile/naming.h"
#include "recctl/recording.h"
#include "storage/hash.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

#define KEPT_MAX (4 * FR_MIB)
/* Constants can refer to each other in a circle. What lies beyond either bound is null. */
#define DEPTH_MAX 4
#define TEXT_MAX FR_MIB

/* In `kept`, followed by its text. */
struct constant {
	const struct fr_jfr_type *type;
	uint64_t key;
	uint64_t thread; /* the key of the thread that a stack was chosen for */
	int64_t tid;
	int64_t pid;
	uint32_t length;
	bool is_null;
	bool chosen;
};

static void forget(struct values *values)
{
	fr_map_free(&values->known);
	fr_bytes_clear(&values->kept);
}

void values_enter(struct values *values, struct fr_jfr_chunk *chunk)
{
	if (values->namer->user == values)
		values->namer->user = NULL;
	values->chunk = chunk;
	memset(values->labels, 0, sizeof(values->labels));
	forget(values);
}

void values_free(struct values *values)
{
	values_enter(values, NULL);
	fr_bytes_free(&values->kept);
	fr_bytes_free(&values->text);
}

static struct stacks *stacks_of(struct values *values)
{
	struct namer *namer = values->namer;

	stacks_trim(namer->stacks);
	if (namer->user != values)
		stacks_enter(namer->stacks, values->chunk);
	namer->user = values;
	return namer->stacks;
}

static bool is_a(const struct fr_jfr_value *value, const char *type)
{
	return value->kind == FR_JFR_KIND_STRUCT && !strcmp(value->type->name, type);
}

static void put_frames(struct fr_bytes *out, const struct stack *stack)
{
	for (size_t i = 0; i < stack->depth; i++) {
		put(out, i ? "\n" : "");
		for (const char *at = stack->frames[i]->label; *at; at += *at == '\n') {
			size_t length = strcspn(at, "\n");

			put_bytes(out, at, length);
			at += length;
			put(out, *at ? "\\n" : "");
		}
	}
}

/* Unlike put_escaped() it needs no locale, which in the extension is not ours to set. */
static void put_quoted(struct fr_bytes *out, const char *text, size_t length)
{
	put_char(out, '"');
	for (const char *at = text; at < text + length; at++) {
		if (*at == '"' || *at == '\\')
			put_char(out, '\\');
		if ((uint8_t)*at < ' ')
			put_format(out, "\\u%04x", *at);
		else
			put_char(out, *at);
	}
	put_char(out, '"');
}

/* The double nearest to what the float reads as, so that 0.1f equals 0.1. */
static double widened(double single)
{
	char text[32];

	for (int digits = FLT_DIG; digits <= FLT_DECIMAL_DIG; digits++) {
		snprintf(text, sizeof(text), "%.*g", digits, single);
		if (strtof(text, NULL) == single)
			break;
	}
	return strtod(text, NULL);
}

/* Of a resolved value: whether it goes by a name, which is then appended. */
static bool put_name(struct values *values, struct fr_bytes *out, const struct fr_jfr_value *value)
{
	struct fr_jfr_string name;

	if (value->kind == FR_JFR_KIND_CHAR) {
		put_utf16_unit(out, (uint16_t)value->integer);
	} else if (is_a(value, "java.lang.Thread")) {
		name = thread_of(values->chunk, *value).name;
		put_bytes(out, name.bytes, name.length);
	} else if (is_a(value, "java.lang.Class")) {
		name = fr_jfr_get_string(values->chunk, *value, "name");
		put_java_type(out, name.bytes ? name.bytes : "", name.length, false);
	} else if (is_a(value, "jdk.types.StackTrace")) {
		put_frames(out, stacks_read(stacks_of(values), *value));
	} else {
		return false;
	}
	return true;
}

/* Of a resolved value. Null for one that needs more work. */
static inline struct cell plain_cell(const struct values *values, const struct fr_jfr_value *value)
{
	if (fr_jfr_is_integer(value->kind) && value->kind != FR_JFR_KIND_CHAR) {
		enum fr_jfr_unit unit = value->field->unit;

		return integer_cell(unit == FR_JFR_UNIT_TIME || unit == FR_JFR_UNIT_SPAN
					    ? fr_jfr_value_ns(values->chunk, value)
					    : value->integer);
	}
	if (value->kind == FR_JFR_KIND_STRING)
		return text_cell(value->string.bytes, value->string.length);
	if (value->kind == FR_JFR_KIND_DOUBLE && !isnan(value->real))
		return (struct cell){ CELL_REAL, .real = value->real };
	if (value->kind == FR_JFR_KIND_FLOAT && !isnan(value->real))
		return (struct cell){ CELL_REAL, .real = widened(value->real) };
	return NULL_CELL;
}

static void put_json(struct values *values, struct fr_jfr_value *value, unsigned depth);

static void put_items(struct values *values, struct fr_jfr_items items, unsigned depth,
		      const size_t *skipped, size_t count)
{
	struct fr_bytes *out = &values->text;
	const char *comma = "";
	struct fr_jfr_value item;

	put_char(out, items.array ? '[' : '{');
	for (size_t index = 0; out->size < TEXT_MAX && fr_jfr_next(values->chunk, &items, &item);
	     index++) {
		bool wanted = true;

		for (size_t i = 0; i < count; i++)
			wanted &= skipped[i] != index;
		if (!wanted)
			continue;
		put(out, comma);
		if (!items.array) {
			put_quoted(out, item.field->name, strlen(item.field->name));
			put_char(out, ':');
		}
		put_json(values, &item, depth + 1);
		comma = ",";
	}
	put_char(out, items.array ? ']' : '}');
}

static void put_json(struct values *values, struct fr_jfr_value *value, unsigned depth)
{
	struct fr_bytes *out = &values->text, name = { 0 };
	struct cell cell;

	fr_jfr_resolve(values->chunk, value);
	cell = plain_cell(values, value);
	if (value->kind == FR_JFR_KIND_BOOLEAN)
		put(out, value->integer ? "true" : "false");
	else if (cell.kind == CELL_INTEGER && value->field->is_unsigned)
		put_unsigned(out, (uint64_t)cell.integer);
	else if (cell.kind == CELL_INTEGER)
		put_signed(out, cell.integer);
	else if (cell.kind == CELL_REAL)
		put_json_real(out, cell.real, false);
	else if (cell.kind == CELL_TEXT)
		put_quoted(out, cell.text, cell.length);
	else if (put_name(values, &name, value))
		put_quoted(out, name.size ? (const char *)name.data : "", name.size);
	else if ((value->kind == FR_JFR_KIND_STRUCT || value->kind == FR_JFR_KIND_ARRAY) &&
		 depth < DEPTH_MAX)
		put_items(values, value->items, depth, NULL, 0);
	else
		put(out, "null");
	fr_bytes_free(&name);
}

static struct cell made_text(const struct values *values)
{
	return text_cell(values->text.size ? (const char *)values->text.data : "",
			 values->text.size);
}

/* Of a resolved value for which plain_cell() has nothing. */
static struct cell composite_cell(struct values *values, struct fr_jfr_value *value)
{
	fr_bytes_clear(&values->text);
	if (put_name(values, &values->text, value))
		return made_text(values);
	if (value->kind != FR_JFR_KIND_STRUCT && value->kind != FR_JFR_KIND_ARRAY)
		return NULL_CELL;
	put_json(values, value, 0);
	return made_text(values);
}

static uint64_t *entry_of(struct values *values, const struct constant *which)
{
	uint64_t hash = fr_hash_mix(fr_hash_mix(which->type->index, which->thread), which->key);

	return must(fr_map_at(&values->known, hash | 1));
}

static const struct constant *recall(struct values *values, const struct constant *which)
{
	uint64_t at = *entry_of(values, which);
	const struct constant *known = at ? (void *)(values->kept.data + at - 1) : NULL;

	return known && known->type == which->type && known->key == which->key &&
			       known->thread == which->thread
		       ? known
		       : NULL;
}

static const struct constant *keep(struct values *values, struct constant *constant,
				   struct cell text)
{
	static const char padding[sizeof(uint64_t)];
	size_t at;

	if (values->kept.size > KEPT_MAX)
		forget(values);
	at = values->kept.size;
	constant->is_null = text.kind == CELL_NULL;
	constant->length = text.length;
	put_bytes(&values->kept, constant, sizeof(*constant));
	put_bytes(&values->kept, text.text, text.length);
	put_bytes(&values->kept, padding, -values->kept.size % sizeof(padding));
	*entry_of(values, constant) = at + 1;
	return (const struct constant *)(values->kept.data + at);
}

static struct cell kept_cell(const struct constant *constant)
{
	return text_cell(constant->is_null ? NULL : (const char *)(constant + 1), constant->length);
}

static struct cell any_cell(struct values *values, struct fr_jfr_value *value)
{
	bool shared = value->kind == FR_JFR_KIND_KEY;
	/* A thread that no event has: the other two functions keep other texts for the same key. */
	struct constant which = { value->type, shared ? value->key : 0, .thread = UINT64_MAX };
	const struct constant *known;
	struct cell cell;

	if (shared || value->kind == FR_JFR_KIND_STRUCT)
		fr_jfr_resolve(values->chunk, value);
	cell = plain_cell(values, value);
	if (cell.kind != CELL_NULL || value->kind == FR_JFR_KIND_NULL)
		return cell;
	if (!shared)
		return composite_cell(values, value);
	known = recall(values, &which);
	return kept_cell(known ? known : keep(values, &which, composite_cell(values, value)));
}

struct cell values_cell(struct values *values, struct fr_jfr_value *value)
{
	struct label *label;

	if (value->kind != FR_JFR_KIND_KEY || value->type != values->chunk->schema.string)
		return any_cell(values, value);
	label = &values->labels[value->key % VALUES_LABELS];
	if (label->key != value->key || label->cell.kind == CELL_NULL) {
		label->key = value->key;
		label->cell = any_cell(values, value);
	}
	return label->cell;
}

struct who values_thread(struct values *values, struct fr_jfr_value *thread)
{
	struct constant which = { .type = thread->type };
	const struct constant *known;

	if (thread->kind != FR_JFR_KIND_KEY)
		return (struct who){ 0 };
	which.key = thread->key;
	known = recall(values, &which);
	if (!known) {
		struct thread found;

		fr_jfr_resolve(values->chunk, thread);
		found = thread_of(values->chunk, *thread);
		which.tid = found.tid;
		which.pid = found.pid;
		known = keep(values, &which, text_cell(found.name.bytes, found.name.length));
	}
	return (struct who){ kept_cell(known), known->tid, known->pid };
}

static struct cell chosen_frames(struct values *values, const struct fr_jfr_value *stack,
				 const struct fr_jfr_value *thread, bool *chosen)
{
	struct stacks *stacks = stacks_of(values);
	const struct stack_thread *whose = stacks_thread(stacks, *thread);
	const struct stack *frames = stacks_select(stacks, stacks_read(stacks, *stack), whose);

	*chosen = frames;
	fr_bytes_clear(&values->text);
	if (!frames || !frames->depth)
		return NULL_CELL;
	put_frames(&values->text, frames);
	return made_text(values);
}

struct cell values_stack(struct values *values, struct fr_jfr_value *stack,
			 struct fr_jfr_value *thread, bool *chosen)
{
	struct constant which = { .type = stack->type };
	const struct constant *known;

	if (stack->kind != FR_JFR_KIND_KEY)
		return chosen_frames(values, stack, thread, chosen);
	which.key = stack->key;
	if (values->namer->by_thread && thread->kind == FR_JFR_KIND_KEY)
		which.thread = thread->key;
	known = recall(values, &which);
	if (!known)
		known = keep(values, &which, chosen_frames(values, stack, thread, &which.chosen));
	*chosen = known->chosen;
	return kept_cell(known);
}

struct cell values_object(struct values *values, struct fr_jfr_items fields, const size_t *skipped,
			  size_t count)
{
	fr_bytes_clear(&values->text);
	put_items(values, fields, 0, skipped, count);
	return made_text(values);
}
