/* repository/jfr/schema.c - see schema.h. Makes types of the metadata's elements. */
#include "repository/jfr/parsing.h"

#include "storage/sort.h"

#include <stdlib.h>

/* Ids below this are looked up in an array. */
#define DIRECT_IDS_MAX 65536
#define ID_DIGITS_MAX 20

static const char *const primitives[] = {
	[FR_JFR_KIND_BOOLEAN] = "boolean",
	[FR_JFR_KIND_BYTE] = "byte",
	[FR_JFR_KIND_SHORT] = "short",
	[FR_JFR_KIND_CHAR] = "char",
	[FR_JFR_KIND_INT] = "int",
	[FR_JFR_KIND_LONG] = "long",
	[FR_JFR_KIND_FLOAT] = "float",
	[FR_JFR_KIND_DOUBLE] = "double",
	[FR_JFR_KIND_STRING] = "java.lang.String",
};

static const struct {
	const char *annotation;
	const char *value; /* NULL: any */
	enum fr_jfr_unit unit;
	uint32_t unit_ns;
} units[] = {
	{ "jdk.jfr.Timestamp", "TICKS", FR_JFR_UNIT_TIME, 0 },
	{ "jdk.jfr.Timestamp", "NANOSECONDS_SINCE_EPOCH", FR_JFR_UNIT_TIME, 1 },
	{ "jdk.jfr.Timestamp", "MILLISECONDS_SINCE_EPOCH", FR_JFR_UNIT_TIME, 1000000 },
	{ "jdk.jfr.Timespan", "TICKS", FR_JFR_UNIT_SPAN, 0 },
	{ "jdk.jfr.Timespan", "NANOSECONDS", FR_JFR_UNIT_SPAN, 1 },
	{ "jdk.jfr.Timespan", "MICROSECONDS", FR_JFR_UNIT_SPAN, 1000 },
	{ "jdk.jfr.Timespan", "MILLISECONDS", FR_JFR_UNIT_SPAN, 1000000 },
	{ "jdk.jfr.Timespan", "SECONDS", FR_JFR_UNIT_SPAN, 1000000000 },
	{ "jdk.jfr.DataAmount", "BYTES", FR_JFR_UNIT_BYTES, 0 },
	{ "jdk.jfr.MemoryAddress", NULL, FR_JFR_UNIT_ADDRESS, 0 },
	{ "jdk.jfr.Percentage", NULL, FR_JFR_UNIT_FRACTION, 0 },
	{ "jdk.jfr.Frequency", NULL, FR_JFR_UNIT_HERTZ, 0 },
};

static bool is(const char *text, const char *expected)
{
	return text && !strcmp(text, expected);
}

static bool parse_id(const char *text, uint64_t *id)
{
	char *end;

	if (!text || strnlen(text, ID_DIGITS_MAX + 1) > ID_DIGITS_MAX)
		return false;
	*id = strtoull(text, &end, 10);
	return end > text && !*end;
}

static int by_id(const void *left, const void *right)
{
	const struct fr_jfr_type *a = left, *b = right;

	return (a->id > b->id) - (a->id < b->id);
}

const struct fr_jfr_type *fr_jfr_search_type(const struct fr_jfr_schema *schema, uint64_t id)
{
	struct fr_jfr_type wanted = { .id = id };

	return bsearch(&wanted, schema->types, schema->type_count, sizeof(wanted), by_id);
}

const struct fr_jfr_type *fr_jfr_type_numbered(const struct fr_jfr_schema *schema, const char *id)
{
	uint64_t number;

	return parse_id(id, &number) ? fr_jfr_type_of(schema, number) : NULL;
}

const struct fr_jfr_type *fr_jfr_type_named(const struct fr_jfr_schema *schema, const char *name)
{
	for (size_t i = 0; i < schema->type_count; i++)
		if (is(schema->types[i].name, name))
			return &schema->types[i];
	return NULL;
}

static size_t count_children(const struct fr_jfr_node *node, const char *name)
{
	size_t count = 0;

	for (uint32_t i = 0; i < node->child_count; i++)
		count += is(node->children[i].name, name);
	return count;
}

static void annotate(const struct fr_jfr_schema *schema, struct fr_jfr_field *field,
		     const struct fr_jfr_node *node)
{
	const struct fr_jfr_type *type =
		fr_jfr_type_numbered(schema, fr_jfr_attribute_of(node, "class"));
	const char *value = fr_jfr_attribute_of(node, "value");

	if (!type)
		return;
	field->is_unsigned |= is(type->name, "jdk.jfr.Unsigned");
	for (size_t i = 0; i < FR_COUNT(units); i++) {
		if (is(type->name, units[i].annotation) &&
		    (!units[i].value || is(value, units[i].value))) {
			field->unit = units[i].unit;
			field->unit_ns = units[i].unit_ns;
		}
	}
}

static int read_fields(struct fr_jfr_chunk *chunk, struct fr_jfr_type *type)
{
	size_t count = count_children(type->node, "field");

	if (count > FR_JFR_FIELDS_MAX)
		return fr_jfr_damaged(chunk, "a type has too many fields");
	type->fields = fr_jfr_alloc(chunk, count, sizeof(*type->fields));
	if (!type->fields)
		return chunk->err;
	for (uint32_t i = 0; i < type->node->child_count; i++) {
		const struct fr_jfr_node *node = &type->node->children[i];
		struct fr_jfr_field *field;

		if (!is(node->name, "field"))
			continue;
		field = &type->fields[type->field_count++];
		field->name = fr_jfr_attribute_of(node, "name");
		field->type =
			fr_jfr_type_numbered(&chunk->schema, fr_jfr_attribute_of(node, "class"));
		field->pooled = is(fr_jfr_attribute_of(node, "constantPool"), "true");
		field->array = is(fr_jfr_attribute_of(node, "dimension"), "1");
		if (!field->name || !field->type)
			return fr_jfr_damaged(chunk, "a field lacks a name or a declared type");
		for (uint32_t j = 0; j < node->child_count; j++)
			annotate(&chunk->schema, field, &node->children[j]);
	}
	return 0;
}

/* Makes a plain long count ticks, as the JDK does whatever its annotations say. */
static bool make_clock_field(struct fr_jfr_field *field, enum fr_jfr_unit unit)
{
	if (field->type->kind != FR_JFR_KIND_LONG || field->pooled || field->array)
		return false;
	field->unit = unit;
	field->unit_ns = 0;
	return true;
}

static uint64_t count_runs(const struct fr_jfr_type *type)
{
	uint64_t runs = 0;
	unsigned shift = 0;

	for (size_t i = 0; i < type->field_count; i++) {
		const struct fr_jfr_field *field = &type->fields[i];

		shift += fr_jfr_is_varint(field) ? 0 : 8;
		if (field->array || shift >= 64 || i >= UINT8_MAX ||
		    (!fr_jfr_is_varint(field) && field->type->kind != FR_JFR_KIND_STRING))
			return 0;
		runs += (uint64_t)1 << shift;
	}
	return runs;
}

static void classify(struct fr_jfr_type *type)
{
	if (type->kind != FR_JFR_KIND_STRUCT || !type->field_count)
		return;
	type->is_event = type->id > FR_JFR_CHECKPOINT &&
			 is(fr_jfr_attribute_of(type->node, "superType"), "jdk.jfr.Event") &&
			 make_clock_field(&type->fields[0], FR_JFR_UNIT_TIME);
	type->timed = type->is_event && type->field_count > 1 &&
		      is(type->fields[1].name, "duration") &&
		      make_clock_field(&type->fields[1], FR_JFR_UNIT_SPAN);
	type->runs = type->is_event ? count_runs(type) : 0;
	type->simple = !type->is_event && type->field_count == 1 &&
		       is(fr_jfr_attribute_of(type->node, "simpleType"), "true");
}

static int declare_types(struct fr_jfr_chunk *chunk, const struct fr_jfr_node *metadata)
{
	struct fr_jfr_schema *schema = &chunk->schema;
	size_t count = count_children(metadata, "class");

	if (count > FR_JFR_TYPES_MAX)
		return fr_jfr_damaged(chunk, "the metadata declares too many types");
	schema->types = fr_jfr_alloc(chunk, count, sizeof(*schema->types));
	if (!schema->types)
		return chunk->err;
	for (uint32_t i = 0; i < metadata->child_count; i++) {
		const struct fr_jfr_node *node = &metadata->children[i];
		struct fr_jfr_type *type;

		if (!is(node->name, "class"))
			continue;
		type = &schema->types[schema->type_count++];
		type->node = node;
		type->name = fr_jfr_attribute_of(node, "name");
		if (!type->name || !parse_id(fr_jfr_attribute_of(node, "id"), &type->id))
			return fr_jfr_damaged(chunk, "a type lacks a name or an id");
		type->kind = FR_JFR_KIND_BOOLEAN;
		while (type->kind < FR_JFR_KIND_STRUCT && !is(type->name, primitives[type->kind]))
			type->kind++;
	}
	/* glibc's qsort() asks the kernel for the size of memory, which a seccomp filter may
	 * forbid. */
	fr_sort_by_first_word(schema->types, count, sizeof(*schema->types) / sizeof(uint64_t));
	return 0;
}

static int index_types(struct fr_jfr_chunk *chunk)
{
	struct fr_jfr_schema *schema = &chunk->schema;

	for (size_t i = 0; i < schema->type_count; i++) {
		struct fr_jfr_type *type = &schema->types[i];

		if (i && type->id == type[-1].id)
			return fr_jfr_damaged(chunk, "two types have the same id");
		type->index = i;
		if (type->id < DIRECT_IDS_MAX)
			schema->direct_ids = type->id + 1;
		if (type->kind == FR_JFR_KIND_STRING)
			schema->string = type;
	}
	schema->by_id = fr_jfr_alloc(chunk, schema->direct_ids, sizeof(void *));
	if (!schema->by_id)
		return chunk->err;
	for (size_t i = 0; i < schema->type_count && schema->types[i].id < DIRECT_IDS_MAX; i++)
		schema->by_id[schema->types[i].id] = &schema->types[i];
	return 0;
}

int fr_jfr_read_types(struct fr_jfr_chunk *chunk)
{
	struct fr_jfr_schema *schema = &chunk->schema;
	uint32_t at = 0;
	int err;

	while (at < schema->root.child_count && !is(schema->root.children[at].name, "metadata"))
		at++;
	if (at == schema->root.child_count)
		return fr_jfr_damaged(chunk, "the metadata declares no types");
	err = declare_types(chunk, &schema->root.children[at]);
	if (!err)
		err = index_types(chunk);
	for (size_t i = 0; !err && i < schema->type_count; i++) {
		err = read_fields(chunk, &schema->types[i]);
		if (!err)
			classify(&schema->types[i]);
	}
	return err;
}
