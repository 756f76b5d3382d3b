/* repository/drain/schema.c - see schema.h. */
#include "repository/drain/schema.h"

#include "repository/jfr/format.h"
#include "repository/jfr/metadata.h"
#include "repository/jfr/writer.h"
#include "storage/record.h"

#include <string.h>

_Static_assert(FR_ID_FIRST_DEFINED + FR_TYPES_MAX < 1 << 14, "an id is packed into two bytes");

static void write_annotation(struct fr_jfr_metadata *metadata, enum fr_type_id id,
			     const char *value)
{
	fr_jfr_element(metadata, "annotation", value ? 2 : 1, 0);
	fr_jfr_attribute_number(metadata, "class", id);
	if (value)
		fr_jfr_attribute(metadata, "value", value);
}

static void write_field(struct fr_jfr_metadata *metadata, const struct fr_field *field)
{
	const struct fr_field_form *form = &field->form;

	fr_jfr_element(metadata, "field", 2u + form->pooled + form->array,
		       (form->annotation ? 1u : 0u) + form->is_unsigned);
	fr_jfr_attribute(metadata, "name", field->name);
	fr_jfr_attribute_number(metadata, "class", form->type);
	if (form->pooled)
		fr_jfr_attribute(metadata, "constantPool", "true");
	if (form->array)
		fr_jfr_attribute(metadata, "dimension", "1");
	if (form->annotation)
		write_annotation(metadata, form->annotation, form->unit);
	if (form->is_unsigned)
		write_annotation(metadata, FR_ID_UNSIGNED, NULL);
}

static void write_declaration(struct fr_jfr_metadata *metadata, const struct fr_declaration *type)
{
	uint32_t count = 0;

	while (type->fields[count].name)
		count++;
	fr_jfr_element(metadata, "class", type->role == FR_ROLE_PLAIN ? 2 : 3,
		       count + (type->role == FR_ROLE_UNIT));
	fr_jfr_attribute(metadata, "name", type->name);
	fr_jfr_attribute_number(metadata, "id", type->id);
	if (type->role == FR_ROLE_SIMPLE)
		fr_jfr_attribute(metadata, "simpleType", "true");
	else if (type->role == FR_ROLE_EVENT)
		fr_jfr_attribute(metadata, "superType", "jdk.jfr.Event");
	else if (type->role != FR_ROLE_PLAIN)
		fr_jfr_attribute(metadata, "superType", "java.lang.annotation.Annotation");
	for (uint32_t i = 0; i < count; i++)
		write_field(metadata, &type->fields[i]);
	if (type->role == FR_ROLE_UNIT)
		write_annotation(metadata, FR_ID_CONTENT_TYPE, NULL);
}

/* Every type has a stack field, since the `stack` setting can be turned on at any time. */
static void write_defined(struct fr_jfr_metadata *metadata, const struct fr_type *type, unsigned id)
{
	struct fr_field fields[FR_LEADING_FIELDS + FR_FIELDS_MAX + 1] = { 0 }, *next = fields;
	const char *name = type->names;

	for (size_t i = 0; i < FR_LEADING_FIELDS; i++)
		if (fr_leading_fields[i].form.annotation != FR_ID_TIMESPAN ||
		    (type->flags & FREC_TIMED))
			*next++ = fr_leading_fields[i];
	for (int i = 0; i < type->field_count; i++) {
		name += strlen(name) + 1;
		*next++ = (struct fr_field){ name, fr_kind_forms[type->kinds[i]] };
	}
	write_declaration(metadata,
			  &(struct fr_declaration){ id, FR_ROLE_EVENT, type->names, fields });
}

void fr_schema_write(const struct fr_schema *schema, struct fr_bytes *out, int64_t ticks)
{
	struct fr_jfr_metadata metadata = { 0 };

	fr_jfr_element(&metadata, "root", 0, 2);
	fr_jfr_element(&metadata, "metadata", 0, (uint32_t)fr_declaration_count + schema->count);
	for (size_t i = 0; i < fr_declaration_count; i++)
		write_declaration(&metadata, &fr_declarations[i]);
	for (uint32_t i = 0; i < schema->count; i++)
		write_defined(&metadata, fr_schema_type(schema, i),
			      fr_schema_layouts(schema)[i].id);
	fr_jfr_element(&metadata, "region", 0, 0);
	fr_jfr_add_metadata(out, &metadata, ticks);
}

static struct fr_layout layout_of(const struct fr_type *type, uint32_t index, size_t offset)
{
	unsigned id = FR_ID_FIRST_DEFINED + index;
	struct fr_layout layout = {
		.offset = (uint32_t)offset,
		.id = (uint16_t)(id + (id >= FR_JFR_UNUSABLE_ID)),
		.timed = (type->flags & FREC_TIMED) != 0,
		.field_count = type->field_count,
	};
	struct fr_jfr_packed packed = fr_jfr_pack(layout.id);

	memcpy(layout.packed_id, &packed.bytes, sizeof(layout.packed_id));
	layout.id_size = (uint8_t)packed.size;
	layout.plain_head =
		(uint32_t)fr_record_head(index, 2u + layout.timed + type->field_count, FR_NO_STACK);
	for (int i = 0; i < type->field_count; i++) {
		enum fr_kind kind = layout.kinds[i] = type->kinds[i];

		layout.narrow |= (uint16_t)((kind == FR_I32 || kind == FR_U32) << i);
		if (kind == FR_BOOL || kind == FR_F64 || kind >= FR_STR)
			layout.plain_head = 0;
	}
	return layout;
}

bool fr_schema_update(struct fr_schema *schema, const struct fr_arena *arena)
{
	/* Acquire [types], pairs with the registry: the types below this are complete. */
	uint64_t used = atomic_load_explicit(&arena->header->types_used, memory_order_acquire);

	used = FR_MIN(used, FR_TYPES_SIZE);
	schema->types.failed = schema->layouts.failed = false;
	while (schema->types.size + sizeof(struct fr_type) <= used &&
	       schema->count < FR_TYPES_MAX) {
		size_t offset = schema->types.size, room = FR_MIN(used - offset, FR_TYPE_SIZE_MAX);
		struct fr_type *type = (void *)fr_bytes_room(&schema->types, room);
		struct fr_layout *layout = (void *)fr_bytes_room(&schema->layouts, sizeof(*layout));
		const size_t counter = sizeof(type->throttled); /* which emitters are changing */

		if (!type || !layout)
			return false;
		/* The copy is checked, since the arena may change after a check. */
		memcpy((uint8_t *)type + counter, arena->types + offset + counter,
		       sizeof(*type) - counter);
		room = FR_MIN(room, FR_MAX(type->size, sizeof(*type)));
		memcpy((uint8_t *)type + sizeof(*type), arena->types + offset + sizeof(*type),
		       room - sizeof(*type));
		if (!fr_type_is_sound(type, room))
			break;
		*layout = layout_of(type, schema->count, offset);
		schema->types.size += type->size;
		schema->layouts.size += sizeof(*layout);
		schema->count++;
	}
	return true;
}

void fr_schema_free(struct fr_schema *schema)
{
	fr_bytes_free(&schema->types);
	fr_bytes_free(&schema->layouts);
	schema->count = 0;
}
