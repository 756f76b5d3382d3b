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

/* The type that an element declares, or NULL. */
static const struct fr_jfr_type *declared_by(const struct fr_jfr_schema *schema,
					     const struct fr_jfr_node *node)
{
	const struct fr_jfr_type *type =
		fr_jfr_type_numbered(schema, fr_jfr_attribute_of(node, "id"));

	return type && type->node == node ? type : NULL;
}

/* Steps through an element's children, leaving out those that the file is not to have. */
struct children {
	const struct fr_jfr_schema *schema;
	const struct file_type *types;
	const struct fr_jfr_node *parent;
	uint32_t next;
	size_t fields; /* how many have gone by */
	const struct fr_jfr_node *child;
};

static bool next_child(struct children *children)
{
	const struct fr_jfr_type *owner = declared_by(children->schema, children->parent);
	const enum field_fate *fates = owner ? children->types[owner->index].fates : NULL;

	while (children->next < children->parent->child_count) {
		const struct fr_jfr_node *node = &children->parent->children[children->next++];
		const struct fr_jfr_type *type = declared_by(children->schema, node);

		if (fates && !strcmp(node->name, "field") &&
		    fates[children->fields++] == FIELD_DROPPED)
			continue;
		children->child = node;
		if (!type || !children->types[type->index].undeclared)
			return true;
	}
	return false;
}

static void need_types_of(const struct fr_jfr_schema *schema, struct file_type *types,
			  const struct fr_jfr_node *node, struct fr_bytes *pending)
{
	const struct fr_jfr_type *type =
		fr_jfr_type_numbered(schema, fr_jfr_attribute_of(node, "class"));
	struct children children = { schema, types, node, 0, 0, NULL };

	if (type && types[type->index].undeclared) {
		types[type->index].undeclared = false;
		put_bytes(pending, &type->index, sizeof(type->index));
	}
	while (next_child(&children))
		need_types_of(schema, types, children.child, pending);
}

void declare_what_is_needed(const struct fr_jfr_schema *schema, struct file_type *types)
{
	struct fr_bytes pending = { 0 };

	need_types_of(schema, types, &schema->root, &pending);
	for (size_t i = 0; i < pending.size / sizeof(size_t); i++)
		need_types_of(schema, types, schema->types[((size_t *)pending.data)[i]].node,
			      &pending);
	fr_bytes_free(&pending);
}

static void add_node(struct fr_jfr_metadata *metadata, const struct fr_jfr_schema *schema,
		     const struct file_type *types, const struct fr_jfr_node *node)
{
	const char *id_key = strcmp(node->name, "class") != 0 ? "class" : "id";
	struct children children = { schema, types, node, 0, 0, NULL }, counted = children;
	uint32_t count = 0;

	while (next_child(&counted))
		count++;
	fr_jfr_element(metadata, node->name, node->attribute_count, count);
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
	while (next_child(&children))
		add_node(metadata, schema, types, children.child);
}

void add_renumbered_metadata(struct fr_bytes *out, const struct fr_jfr_schema *schema,
			     const struct file_type *types, int64_t ticks)
{
	struct fr_jfr_metadata metadata = { 0 };

	add_node(&metadata, schema, types, &schema->root);
	fr_jfr_add_metadata(out, &metadata, ticks);
}
