/* repository/jfr/tree.c - reads the metadata record into a tree of elements. See schema.h. */
#include "repository/jfr/parsing.h"

struct parser {
	struct fr_jfr_chunk *chunk;
	struct fr_jfr_cursor in;
	const char **strings;
	size_t string_count;
	size_t nodes_left;
};

/* Reads a count, and makes room for that many things. */
static void *take_array(struct parser *parser, size_t size, uint32_t *count)
{
	size_t stated = fr_jfr_take_count(&parser->in);
	void *array;

	*count = 0;
	if (!stated)
		return NULL;
	array = stated <= parser->nodes_left ? fr_jfr_alloc(parser->chunk, stated, size) : NULL;
	if (!array) {
		fr_jfr_give_up(&parser->in);
		return NULL;
	}
	parser->nodes_left -= stated;
	*count = (uint32_t)stated;
	return array;
}

static void take_strings(struct parser *parser)
{
	struct fr_jfr_cursor *in = &parser->in;
	uint32_t count;

	parser->strings = take_array(parser, sizeof(*parser->strings), &count);
	while (parser->string_count < count && !in->failed) {
		struct fr_jfr_string string =
			fr_jfr_take_string(parser->chunk, in, fr_jfr_take_byte(in));
		char *copy = fr_jfr_alloc(parser->chunk, string.length + 1, 1);

		if (!copy)
			fr_jfr_give_up(in);
		else if (string.bytes)
			memcpy(copy, string.bytes, string.length);
		parser->strings[parser->string_count++] = copy;
	}
}

static const char *take_index(struct parser *parser)
{
	uint64_t index = fr_jfr_take_small(&parser->in);

	if (index < parser->string_count)
		return parser->strings[index];
	fr_jfr_give_up(&parser->in);
	return "";
}

static void take_node(struct parser *parser, struct fr_jfr_node *node, unsigned depth)
{
	if (depth > FR_JFR_DEPTH_MAX)
		fr_jfr_give_up(&parser->in);
	node->name = take_index(parser);
	node->attributes = take_array(parser, sizeof(*node->attributes), &node->attribute_count);
	for (uint32_t i = 0; i < node->attribute_count; i++) {
		node->attributes[i].key = take_index(parser);
		node->attributes[i].value = take_index(parser);
	}
	node->children = take_array(parser, sizeof(*node->children), &node->child_count);
	for (uint32_t i = 0; i < node->child_count && !parser->in.failed; i++)
		take_node(parser, &node->children[i], depth + 1);
}

int fr_jfr_read_tree(struct fr_jfr_chunk *chunk)
{
	struct parser parser = {
		.chunk = chunk,
		.in = fr_jfr_record_at(chunk, chunk->header.metadata, FR_JFR_METADATA),
		.nodes_left = FR_JFR_NODES_MAX,
	};

	if (fr_jfr_left(&parser.in) > FR_JFR_METADATA_MAX)
		return fr_jfr_damaged(chunk, "the metadata is too large");
	for (int i = 0; i < 3; i++)
		fr_jfr_take_varint(&parser.in); /* start, duration, id */
	take_strings(&parser);
	take_node(&parser, &chunk->schema.root, 1);
	if (parser.in.failed || fr_jfr_left(&parser.in))
		fr_jfr_damaged(chunk, "the metadata is malformed");
	return chunk->err;
}

const char *fr_jfr_attribute_of(const struct fr_jfr_node *node, const char *key)
{
	for (uint32_t i = 0; i < node->attribute_count; i++)
		if (!strcmp(node->attributes[i].key, key))
			return node->attributes[i].value;
	return NULL;
}
