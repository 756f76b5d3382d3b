/* recctl/export/tree.c - see tree.h. */
#include "recctl/export/tree.h"

#include "recctl/export/text.h"

#include <math.h>
#include <stdlib.h>

/* What a browser unpacks and sums in a fraction of a second. */
#define NODES_MAX 250000
#define CELLS_MAX 800000
#define FRAME_TEXT_MAX (8 * FR_MIB)
#define NAME_MAX_LENGTH 1000
/* About as many as the page has bars. Below that, rare stacks are worth less than time is. */
#define BUCKETS_MIN 400
/* A function with this share as its own keeps it, even where its callers are merged. */
#define HOT_SHARE 0.002
#define SMALLER "[smaller stacks]"

/* A parent has a lower number than its children. A root is its own parent. */
struct node {
	uint32_t parent;
	uint32_t frame;
	uint32_t last_cell; /* only a guess */
};

struct cell {
	int64_t bucket;
	double weight;
	uint32_t node;
	uint32_t count;
};

static size_t node_count(const struct tree *tree)
{
	return tree->nodes.size / sizeof(struct node);
}

static size_t cell_count(const struct tree *tree)
{
	return tree->cells.size / sizeof(struct cell);
}

uint32_t tree_frame(struct tree *tree, const char *module, size_t module_length, const char *name)
{
	fr_bytes_clear(&tree->scratch);
	put_bytes(&tree->scratch, module, FR_MIN(module_length, NAME_MAX_LENGTH));
	put_char(&tree->scratch, '\0');
	put_bytes(&tree->scratch, name, strnlen(name, NAME_MAX_LENGTH));
	return (uint32_t)names_number(&tree->frames, tree->scratch.data, tree->scratch.size);
}

static uint32_t add_node(struct tree *tree, uint32_t parent, uint32_t frame)
{
	put_bytes(&tree->nodes, &(struct node){ parent, frame, 0 }, sizeof(struct node));
	return (uint32_t)node_count(tree) - 1;
}

/* A new stack's nodes are made one after the other. Those need no entry in the map, and are found
 * again without a cache miss. */
uint32_t tree_child(struct tree *tree, uint32_t parent, uint32_t frame)
{
	const struct node *next = (const struct node *)tree->nodes.data + parent + 1;
	uint64_t *child;

	if (parent + 1 == node_count(tree))
		return add_node(tree, parent, frame);
	if (next->parent == parent && next->frame == frame)
		return parent + 1;
	child = must(fr_map_at(&tree->children, (uint64_t)(parent + 1) << 32 | frame));
	if (!*child)
		*child = add_node(tree, parent, frame);
	return (uint32_t)*child;
}

void tree_open(struct tree *tree, struct timeline *timeline, uint32_t root_count)
{
	*tree = (struct tree){ .timeline = timeline, .root_count = root_count };
	for (uint32_t i = 0; i < root_count; i++)
		add_node(tree, i, tree_frame(tree, "", 0, "all"));
}

void tree_close(struct tree *tree)
{
	names_free(&tree->frames);
	fr_bytes_free(&tree->nodes);
	fr_map_free(&tree->children);
	fr_bytes_free(&tree->cells);
	fr_bytes_free(&tree->scratch);
}

static bool absorb(struct cell *cell, const struct cell *more)
{
	if (cell->node != more->node || cell->bucket != more->bucket)
		return false;
	cell->weight += more->weight;
	if (__builtin_add_overflow(cell->count, more->count, &cell->count))
		cell->count = UINT32_MAX;
	return true;
}

/* Samples come mostly in order of time. The twins that the others make are merged later. */
static void add_cell(struct tree *tree, struct cell more)
{
	uint32_t *last = &((struct node *)tree->nodes.data)[more.node].last_cell;

	if (*last < cell_count(tree) && absorb((struct cell *)tree->cells.data + *last, &more))
		return;
	*last = (uint32_t)cell_count(tree);
	put_bytes(&tree->cells, &more, sizeof(more));
}

static int by_bucket(const void *left, const void *right)
{
	const struct cell *a = left, *b = right;

	if (a->bucket != b->bucket)
		return a->bucket < b->bucket ? -1 : 1;
	return (a->node > b->node) - (a->node < b->node);
}

/* Moves each cell to its bucket of now. */
static void follow_timeline(struct tree *tree)
{
	unsigned doublings = tree->timeline->doublings - tree->doublings;

	for (size_t i = 0; doublings && i < cell_count(tree); i++)
		((struct cell *)tree->cells.data)[i].bucket >>= doublings;
	tree->doublings += doublings;
}

/* Leaves them sorted. */
static void merge_cells(struct tree *tree)
{
	struct cell *cells = (struct cell *)tree->cells.data;
	size_t count = cell_count(tree), kept = 0;

	follow_timeline(tree);
	if (count)
		qsort(cells, count, sizeof(*cells), by_bucket);
	for (size_t i = 0; i < count; i++)
		if (!kept || !absorb(&cells[kept - 1], &cells[i]))
			cells[kept++] = cells[i];
	tree->cells.size = kept * sizeof(*cells);
}

/* A node's shares of its root. */
struct share {
	double self;
	double total;
	double root;
};

static struct share *shares_of(const struct tree *tree)
{
	const struct node *nodes = (const struct node *)tree->nodes.data;
	const struct cell *cells = (const struct cell *)tree->cells.data;
	size_t count = node_count(tree);
	struct share *shares = must(calloc(count, sizeof(*shares)));

	for (size_t i = 0; i < cell_count(tree); i++)
		shares[cells[i].node].total = shares[cells[i].node].self += cells[i].weight;
	for (size_t i = count; i-- > tree->root_count;)
		shares[nodes[i].parent].total += shares[i].total;
	for (size_t i = 0; i < count; i++) {
		struct share *share = &shares[i];

		share->root = i < tree->root_count ? FR_MAX(share->total, 1)
						   : shares[nodes[i].parent].root;
		share->self /= share->root;
		share->total /= share->root;
	}
	return shares;
}

static int by_size(const void *left, const void *right)
{
	double a = *(const double *)left, b = *(const double *)right;

	return (a > b) - (a < b);
}

/* What a node must exceed, to be one of at most so many. */
static double least_share(const struct share *shares, size_t count, size_t many)
{
	double *sorted = must(calloc(count, sizeof(*sorted))), least;

	for (size_t i = 0; i < count; i++)
		sorted[i] = shares[i].total;
	qsort(sorted, count, sizeof(*sorted), by_size);
	least = sorted[count - 1 - FR_MIN(many, count - 1)];
	free(sorted);
	return least;
}

static uint32_t copy_frame(struct tree *tree, const struct names *from, uint32_t frame)
{
	struct fr_jfr_string text = names_text(from, frame);

	return (uint32_t)names_number(&tree->frames, text.bytes, text.length);
}

/* Builds the tree anew from its heaviest nodes. */
static void prune(struct tree *tree, size_t kept)
{
	size_t count = node_count(tree);
	struct share *shares = shares_of(tree);
	double least = least_share(shares, count, kept);
	double *heat = must(calloc(tree->frames.count, sizeof(*heat)));
	uint32_t *numbers = must(calloc(count + 1, sizeof(*numbers))), smaller;
	struct fr_bytes old_nodes = tree->nodes;
	struct names old_frames = tree->frames;
	const struct node *nodes = (const struct node *)old_nodes.data;

	tree->nodes = (struct fr_bytes){ 0 };
	tree->frames = (struct names){ 0 };
	fr_map_free(&tree->children);
	smaller = tree_frame(tree, "", 0, SMALLER);
	for (uint32_t i = 0; i < count; i++) {
		uint32_t parent = numbers[nodes[i].parent];

		heat[nodes[i].frame] += shares[i].self;
		if (i < tree->root_count)
			parent = add_node(tree, i, copy_frame(tree, &old_frames, nodes[i].frame));
		else if (shares[i].total > least)
			parent = tree_child(tree, parent,
					    copy_frame(tree, &old_frames, nodes[i].frame));
		else if (((struct node *)tree->nodes.data)[parent].frame != smaller)
			parent = tree_child(tree, parent, smaller);
		numbers[i] = parent;
	}
	for (uint32_t i = tree->root_count; i < count; i++) {
		if (shares[i].total <= least && shares[i].self > 0 &&
		    heat[nodes[i].frame] >= HOT_SHARE) {
			uint32_t frame = copy_frame(tree, &old_frames, nodes[i].frame);

			if (frame != smaller)
				numbers[i] = tree_child(tree, numbers[i], frame);
		}
	}
	for (size_t i = 0; i < cell_count(tree); i++) {
		struct cell *cell = (struct cell *)tree->cells.data + i;

		cell->node = numbers[cell->node];
	}
	tree->generation++;
	tree->merged = true;
	names_free(&old_frames);
	fr_bytes_free(&old_nodes);
	free(numbers);
	free(heat);
	free(shares);
}

/* Returns whether that has left fewer nodes. Pruning adds some too, so once may not do. */
static bool thin_out(struct tree *tree)
{
	size_t before = node_count(tree), kept = before;

	do
		prune(tree, kept /= 3);
	while (kept && node_count(tree) > before * 3 / 4);
	return node_count(tree) < before;
}

bool tree_shrink(struct tree *tree)
{
	if (tree->timeline->count > BUCKETS_MIN || !thin_out(tree)) {
		if (tree->timeline->count <= 2)
			return false;
		timeline_coarsen(tree->timeline);
	}
	merge_cells(tree);
	return true;
}

void tree_add(struct tree *tree, uint32_t node, int64_t start, int64_t end, int64_t weight,
	      uint64_t count)
{
	struct timeline *timeline = tree->timeline;
	struct cell cell = { timeline_cover(timeline, start), (double)FR_MAX(weight, 0), node,
			     (uint32_t)FR_MIN(count, UINT32_MAX) };
	int64_t last = cell.bucket;
	double length = (double)end - (double)start;

	if (end > start) {
		last = timeline_cover(timeline, end - 1);
		cell.bucket = timeline_cover(timeline, start);
	}
	follow_timeline(tree);
	/* Whole numbers, of which the last bucket gets the remainder. */
	for (double whole = cell.weight; cell.bucket < last; cell.bucket++, cell.count = 0) {
		struct cell part = cell;
		double overlap = (double)timeline_overlap(timeline, cell.bucket, start, end);

		part.weight = FR_MIN(floor(whole * (overlap / length)), cell.weight);
		cell.weight -= part.weight;
		add_cell(tree, part);
	}
	add_cell(tree, cell);

	if (node_count(tree) > NODES_MAX || tree->frames.text.size > FRAME_TEXT_MAX)
		thin_out(tree);
	if (cell_count(tree) > CELLS_MAX) {
		merge_cells(tree);
		/* Well below the bound, or the next sample would be here again. */
		while (cell_count(tree) > CELLS_MAX * 3 / 4 && tree_shrink(tree))
			;
	}
}

/* Also ends the list before it. */
static void begin_list(struct fr_bytes *out, const char *name)
{
	put_format(out, "],\"%s\":[", name);
}

static void put_item(struct fr_bytes *out, size_t index, uint64_t number)
{
	put(out, index ? "," : "");
	put_unsigned(out, number);
}

static void put_frames(struct fr_bytes *out, struct tree *tree, bool modules)
{
	for (size_t i = 0; i < tree->frames.count; i++) {
		struct fr_jfr_string text = names_text(&tree->frames, i);
		size_t split = strlen(text.bytes);

		put(out, i ? "," : "");
		if (modules)
			put_shown(out, text.bytes, split);
		else
			put_shown(out, text.bytes + split + 1, text.length - split - 1);
	}
}

static void put_cells(struct fr_bytes *out, struct tree *tree)
{
	const struct cell *cells = (const struct cell *)tree->cells.data;
	size_t count = cell_count(tree), end = 0;

	begin_list(out, "cellEnds");
	for (int64_t i = 0; i < tree->timeline->count; i++) {
		while (end < count && cells[end].bucket == tree->timeline->first + i)
			end++;
		put_item(out, (size_t)i, end);
	}
	begin_list(out, "gaps");
	for (size_t i = 0; i < count; i++) {
		bool follows = i && cells[i - 1].bucket == cells[i].bucket;

		put_item(out, i, cells[i].node - (follows ? cells[i - 1].node : 0));
	}
	begin_list(out, "weights");
	for (size_t i = 0; i < count; i++)
		put_item(out, i, (uint64_t)FR_MIN(cells[i].weight, (double)INT64_MAX));
	begin_list(out, "counts");
	for (size_t i = 0; i < count; i++)
		put_item(out, i, cells[i].count);
}

void put_tree(struct fr_bytes *out, struct tree *tree)
{
	const struct node *nodes = (const struct node *)tree->nodes.data;

	merge_cells(tree);
	put(out, "\"names\":[");
	put_frames(out, tree, false);
	begin_list(out, "modules");
	put_frames(out, tree, true);
	begin_list(out, "ups");
	for (size_t i = 0; i < node_count(tree); i++)
		put_item(out, i, i - nodes[i].parent);
	begin_list(out, "frames");
	for (size_t i = 0; i < node_count(tree); i++)
		put_item(out, i, nodes[i].frame);
	put_cells(out, tree);
	put_char(out, ']');
}
