/* recctl/views/sites.c - see sites.h. */
#include "recctl/views/sites.h"

#include "recctl/output/put.h"
#include "recctl/views/runtime.h"

#define CALLERS 4
#define BRANCHES 3
/* A caller with this much of the weight is named as if it were the only one. */
#define NEARLY_ALL 0.95

/* Numbered from 1, so that 0 is none. A node's children are its callers. */
struct node {
	const char *label;
	bool is_thread;
	size_t parent, child, sibling;
	double weight;
	const struct stack_frame *via; /* leads a vote, by `lead` */
	double lead;
};

static struct node *node_at(const struct sites *sites, size_t number)
{
	return (struct node *)sites->nodes.data + number;
}

static enum layer layer_at(struct sites *sites, const struct stack *stack, size_t index)
{
	uint8_t *known = element_at(&sites->layers, stack->frames[index]->number, 1);

	if (!*known)
		*known = (uint8_t)layer_of(stack->frames[index]);
	return *known;
}

static bool is_code(const struct stack_frame *frame)
{
	return frame->kind < FRAME_THREAD && !marks_truncation(frame);
}

/* The stack's depth if it has no code of that layer or of one nearer to the program. */
static size_t innermost(struct sites *sites, const struct stack *stack, enum layer layer)
{
	size_t i = 0;

	while (i < stack->depth &&
	       (!is_code(stack->frames[i]) || layer_at(sites, stack, i) > layer))
		i++;
	return i;
}

/* Where only main() calls a library, as with an interpreter, that library is the program. A stack
 * without either has its site just outside the entry point. */
static size_t site_index(struct sites *sites, const struct stack *stack)
{
	size_t site = innermost(sites, stack, LAYER_PROGRAM), outside = 0;

	if (site == stack->depth || !strcmp(stack->frames[site]->function, "main"))
		site = innermost(sites, stack, LAYER_LIBRARY);
	if (site < stack->depth)
		return site;
	while (outside + 1 < stack->depth && layer_at(sites, stack, outside) == LAYER_ENTRY &&
	       stack->frames[outside + 1]->kind != FRAME_THREAD)
		outside++;
	return outside;
}

static size_t child_of(struct sites *sites, size_t parent, const struct stack_frame *frame,
		       uint64_t tag)
{
	uint64_t key[] = { parent, frame->label_number, tag };
	size_t number = names_number(&sites->keys, key, sizeof(key)) + 1;
	struct node *node = element_at(&sites->nodes, number, sizeof(*node));

	if (!node->label) {
		*node = (struct node){ .label = frame->label,
				       .is_thread = frame->kind == FRAME_THREAD,
				       .parent = parent,
				       .sibling = node_at(sites, parent)->child };
		node_at(sites, parent)->child = number;
	}
	return number;
}

struct spot sites_find(struct sites *sites, const struct stack *stack, uint64_t tag)
{
	const struct stack_frame *root = stack->frames[stack->depth - 1];
	size_t first = site_index(sites, stack), end = stack->depth - (root->kind == FRAME_THREAD);
	struct spot spot = { .via = first ? stack->frames[first - 1] : NULL };

	/* What starts every thread tells no callers apart. */
	while (end > first + 1 && layer_at(sites, stack, first) < LAYER_RUNTIME &&
	       layer_at(sites, stack, end - 1) >= LAYER_RUNTIME)
		end--;
	if (root->kind == FRAME_THREAD)
		spot.path = child_of(sites, 0, root, tag);
	for (size_t i = first; i < FR_MIN(end, first + sites->depth + CALLERS); i++) {
		spot.path = child_of(sites, spot.path, stack->frames[i], tag);
		if (i < first + sites->depth)
			spot.site = spot.path;
	}
	return spot;
}

void sites_add(struct sites *sites, struct spot spot, double weight)
{
	struct node *site = node_at(sites, spot.site);

	for (size_t at = spot.path; at; at = node_at(sites, at)->parent)
		node_at(sites, at)->weight += weight;
	/* Boyer and Moore's majority vote. */
	site->lead += site->via == spot.via ? weight : -weight;
	if (site->lead < 0) {
		site->via = spot.via;
		site->lead = -site->lead;
	}
}

static void put_path(struct sites *sites, const struct node *node)
{
	if (node->parent) {
		put_path(sites, node_at(sites, node->parent));
		put(&sites->text, node_at(sites, node->parent)->is_thread ? " " : " < ");
	}
	put(&sites->text, node->label);
}

/* Fills in the heaviest callers, and one more. Returns how many. */
static size_t heaviest(const struct sites *sites, const struct node *node,
		       const struct node *best[BRANCHES + 1])
{
	size_t count = 0;

	for (size_t at = node->child; at; at = node_at(sites, at)->sibling) {
		const struct node *caller = node_at(sites, at);
		size_t place = count;

		if (caller->weight <= 0)
			continue;
		for (; place && best[place - 1]->weight < caller->weight; place--)
			if (place <= BRANCHES)
				best[place] = best[place - 1];
		if (place <= BRANCHES)
			best[place] = caller;
		count += count <= BRANCHES;
	}
	return count;
}

static void put_callers(struct sites *sites, const struct node *node)
{
	const struct node *best[BRANCHES + 1];
	struct fr_bytes *text = &sites->text;
	size_t start = text->size, count;

	while ((count = heaviest(sites, node, best))) {
		put(text, text->size > start ? " < " : "");
		if (best[0]->weight < NEARLY_ALL * node->weight)
			break;
		node = best[0];
		put(text, node->label);
	}
	for (size_t i = 0; i < FR_MIN(count, BRANCHES); i++)
		put_format(text, "%s%s %.0f%%", i ? ", " : "{", best[i]->label,
			   100 * best[i]->weight / node->weight);
	if (count)
		put(text, count > BRANCHES ? ", ...}" : "}");
}

struct site_texts sites_describe(struct sites *sites, size_t site)
{
	const struct node *node = node_at(sites, site);
	const char *text;
	size_t callers;

	fr_bytes_clear(&sites->text);
	put_path(sites, node);
	put_char(&sites->text, '\0');
	callers = sites->text.size;
	put_callers(sites, node);
	put_char(&sites->text, '\0');
	text = (const char *)sites->text.data;
	return (struct site_texts){ text, node->via ? node->via->label : NULL,
				    text[callers] ? text + callers : NULL };
}

void sites_free(struct sites *sites)
{
	names_free(&sites->keys);
	fr_bytes_free(&sites->nodes);
	fr_bytes_free(&sites->layers);
	fr_bytes_free(&sites->text);
}
