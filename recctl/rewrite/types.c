/* recctl/rewrite/types.c - see types.h. */
#include "recctl/rewrite/types.h"

#include "recctl/output/put.h"
#include "recctl/recording.h"
#include "repository/jfr/metadata.h"

#include <stdlib.h>

/* Ids below this are left to the built-in types, which may be declared later. */
#define FIRST_MADE_ID 64

struct known_layout {
	uint64_t id; /* plus one; 0 until it has one */
	uint64_t last_schema;
	uint64_t uses; /* in that schema */
};

static void put_terminated(struct fr_bytes *out, const char *text)
{
	put_bytes(out, text, strlen(text) + 1);
}

static struct known_layout *layout_entry(struct type_ids *ids, const struct fr_bytes *layout)
{
	return element_at(&ids->by_layout, names_number(&ids->layouts, layout->data, layout->size),
			  sizeof(struct known_layout));
}

static struct known_layout *find_layout(struct type_ids *ids, const struct fr_jfr_type *type,
					struct fr_bytes *layout)
{
	struct known_layout *known;

	fr_bytes_clear(layout);
	put_char(layout, (char)type->is_event);
	put_terminated(layout, type->name);
	for (size_t i = 0; i < type->field_count; i++) {
		const struct fr_jfr_field *field = &type->fields[i];
		uint32_t traits[] = { field->pooled, field->array, field->is_unsigned, field->unit,
				      field->unit_ns };

		put_terminated(layout, field->name);
		put_terminated(layout, field->type->name);
		put_bytes(layout, traits, sizeof(traits));
	}
	known = layout_entry(ids, layout);
	if (known->last_schema != ids->schemas) {
		known->last_schema = ids->schemas;
		known->uses = 0;
		return known;
	}
	/* A JVM declares a class once for each loader, and one schema cannot repeat an id. */
	put_unsigned(layout, ++known->uses);
	return layout_entry(ids, layout);
}

static bool claim(struct type_ids *ids, uint64_t id)
{
	return id <= FR_JFR_KEY_MAX && !(*(uint64_t *)must(fr_map_at(&ids->taken, id + 1)))++;
}

static uint64_t make_id(struct type_ids *ids)
{
	ids->last_made = FR_MAX(ids->last_made, FIRST_MADE_ID - 1);
	do
		ids->last_made++;
	while (ids->last_made == FR_JFR_UNUSABLE_ID || !claim(ids, ids->last_made));
	return ids->last_made;
}

struct file_type *type_ids_assign(struct type_ids *ids, const struct fr_jfr_schema *schema)
{
	struct file_type *types = must(calloc(schema->type_count + 1, sizeof(*types)));
	struct fr_bytes layout = { 0 };

	ids->schemas++;
	for (size_t i = 0; i < schema->type_count; i++) {
		const struct fr_jfr_type *type = &schema->types[i];
		struct known_layout *known = find_layout(ids, type, &layout);

		if (!known->id)
			known->id = 1 + (claim(ids, type->id) ? type->id : make_id(ids));
		types[i] = (struct file_type){
			.id = known->id - 1,
			.name = names_number(&ids->names, type->name, strlen(type->name)),
			.describes = describes_chunk(type),
			.fixed_keys = !strcmp(type->name, "jdk.types.FrameType"),
			.names_type = !strcmp(type->name, "jdk.ActiveSetting"),
		};
	}
	fr_bytes_free(&layout);
	return types;
}

void type_ids_free(struct type_ids *ids)
{
	names_free(&ids->names);
	names_free(&ids->layouts);
	fr_bytes_free(&ids->by_layout);
	fr_map_free(&ids->taken);
}

static void add_node(struct fr_jfr_metadata *metadata, const struct fr_jfr_schema *schema,
		     const struct file_type *types, const struct fr_jfr_node *node)
{
	const char *id_key = strcmp(node->name, "class") != 0 ? "class" : "id";

	fr_jfr_element(metadata, node->name, node->attribute_count, node->child_count);
	for (uint32_t i = 0; i < node->attribute_count; i++) {
		const struct fr_jfr_pair *pair = &node->attributes[i];
		const struct fr_jfr_type *type = !strcmp(pair->key, id_key)
							 ? fr_jfr_type_numbered(schema, pair->value)
							 : NULL;

		if (type)
			fr_jfr_attribute_number(metadata, pair->key, types[type->index].id);
		else
			fr_jfr_attribute(metadata, pair->key, pair->value);
	}
	for (uint32_t i = 0; i < node->child_count; i++)
		add_node(metadata, schema, types, &node->children[i]);
}

void add_renumbered_metadata(struct fr_bytes *out, const struct fr_jfr_schema *schema,
			     const struct file_type *types, int64_t ticks)
{
	struct fr_jfr_metadata metadata = { 0 };

	add_node(&metadata, schema, types, &schema->root);
	fr_jfr_add_metadata(out, &metadata, ticks);
}
