/* tests/unit/jfr/builder.c - see builder.h. */
#include "tests/unit/jfr/builder.h"

#include "repository/jfr/metadata.h"
#include "storage/hash.h"

static const struct type_spec common[] = {
	{ .id = T_BOOLEAN, .name = "boolean" },
	{ .id = T_BYTE, .name = "byte" },
	{ .id = T_SHORT, .name = "short" },
	{ .id = T_CHAR, .name = "char" },
	{ .id = T_INT, .name = "int" },
	{ .id = T_LONG, .name = "long" },
	{ .id = T_FLOAT, .name = "float" },
	{ .id = T_DOUBLE, .name = "double" },
	{ .id = T_STRING, .name = "java.lang.String" },
	{ A_TIMESTAMP, "jdk.jfr.Timestamp", ANNOTATION, { FIELD("value", T_STRING) } },
	{ A_TIMESPAN, "jdk.jfr.Timespan", ANNOTATION, { FIELD("value", T_STRING) } },
	{ A_AMOUNT, "jdk.jfr.DataAmount", ANNOTATION, { FIELD("value", T_STRING) } },
	{ .id = A_ADDRESS, .name = "jdk.jfr.MemoryAddress", .role = ANNOTATION },
	{ .id = A_UNSIGNED, .name = "jdk.jfr.Unsigned", .role = ANNOTATION },
};

static void add_field(struct fr_jfr_metadata *metadata, const struct field_spec *field)
{
	fr_jfr_element(metadata, "field", 2 + (field->form != PLAIN), field->annotation != 0);
	fr_jfr_attribute(metadata, "name", field->name);
	fr_jfr_attribute_number(metadata, "class", field->type);
	if (field->form == POOLED)
		fr_jfr_attribute(metadata, "constantPool", "true");
	if (field->form == ARRAY)
		fr_jfr_attribute(metadata, "dimension", "1");
	if (!field->annotation)
		return;
	fr_jfr_element(metadata, "annotation", 1 + (field->value != NULL), 0);
	fr_jfr_attribute_number(metadata, "class", field->annotation);
	if (field->value)
		fr_jfr_attribute(metadata, "value", field->value);
}

static void add_type(struct fr_jfr_metadata *metadata, const struct type_spec *type)
{
	uint32_t count = 0;

	while (count < FR_COUNT(type->fields) && type->fields[count].name)
		count++;
	fr_jfr_element(metadata, "class", 2 + (type->role != VALUE), count);
	fr_jfr_attribute_number(metadata, "id", type->id);
	fr_jfr_attribute(metadata, "name", type->name);
	if (type->role == SIMPLE)
		fr_jfr_attribute(metadata, "simpleType", "true");
	if (type->role == EVENT)
		fr_jfr_attribute(metadata, "superType", "jdk.jfr.Event");
	if (type->role == ANNOTATION)
		fr_jfr_attribute(metadata, "superType", "java.lang.annotation.Annotation");
	for (uint32_t i = 0; i < count; i++)
		add_field(metadata, &type->fields[i]);
}

void builder_begin(struct builder *builder, int64_t start_ns, int64_t start_ticks)
{
	static const uint8_t room[FR_JFR_HEADER_SIZE];

	builder->header = (struct fr_jfr_header){ .major = 2,
						  .minor = 1,
						  .start_ns = start_ns,
						  .start_ticks = start_ticks,
						  .ticks_per_second = 1000000000,
						  .flags = FR_JFR_VARINTS };
	fr_bytes_clear(&builder->out);
	fr_bytes_append(&builder->out, room, sizeof(room));
}

void builder_checkpoint(struct builder *builder, struct fr_jfr_pool *pools, size_t count)
{
	uint64_t previous = builder->header.checkpoint, here = builder->out.size;

	fr_jfr_add_checkpoint(&builder->out, builder->header.start_ticks,
			      previous ? here - previous : 0, pools, count);
	builder->header.checkpoint = here;
	for (size_t i = 0; i < count; i++)
		fr_bytes_free(&pools[i].entries);
}

void builder_finish(struct builder *builder, const struct type_spec *types, size_t count)
{
	struct fr_jfr_metadata metadata = { 0 };

	fr_jfr_element(&metadata, "root", 0, 2);
	fr_jfr_element(&metadata, "metadata", 0, (uint32_t)(FR_COUNT(common) + count));
	for (size_t i = 0; i < FR_COUNT(common); i++)
		add_type(&metadata, &common[i]);
	for (size_t i = 0; i < count; i++)
		add_type(&metadata, &types[i]);
	fr_jfr_element(&metadata, "region", 0, 0);
	builder->header.metadata = builder->out.size;
	fr_jfr_add_metadata(&builder->out, &metadata, builder->header.start_ticks);
	builder->header.size = builder->out.size;
	fr_jfr_header_encode(&builder->header, builder->out.data);
}

void add_varints(struct fr_bytes *out, const uint64_t *values, size_t count)
{
	for (size_t i = 0; i < count; i++)
		fr_jfr_add_varint(out, values[i]);
}

void add_big_endian(struct fr_bytes *out, uint64_t bits, unsigned size)
{
	while (size--)
		fr_jfr_add_byte(out, (uint8_t)(bits >> 8 * size));
}

uint64_t next_random(uint64_t *seed)
{
	return fr_hash_mix(fr_hash_mix(0x243f6a8885a308d3u, ++*seed), 0);
}
