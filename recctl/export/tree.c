/* recctl/export/tree.c - see tree.h. */
#include "recctl/export/tree.h"

#include "recctl/export/text.h"

#include <math.h>
#include <stdlib.h>

/* What a browser unpacks and sums in a fraction of a second. */
#define NODES_MAX 250000
#define CELLS_MAX 500000
#define FRAME_TEXT_MAX (8 * FR_MIB)
#define NAME_MAX_LENGTH 1000
/* About a pixel each. Below that, rare stacks are worth less than time is. */
#define BUCKETS_MIN 1024

/* A parent has a lower number than its children. A root is its own parent. */
struct node {
	uint32_t parent;
	uint32_t frame;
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
	put_bytes(&tree->nodes, &(struct node){ parent, frame }, sizeof(struct node));
	return (uint32_t)node_count(tree) - 1;
}

uint32_t tree_child(struct tree *tree, uint32_t parent, uint32_t frame)
{
	uint64_t *child = must(fr_map_at(&tree->children, (uint64_t)(parent + 1) << 32 | frame));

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
	fr_map_free(&tree->places);
	fr_bytes_free(&tree->scratch);
}

static void add_cell(struct tree *tree, struct cell more)
{
	uint64_t key = (uint64_t)(more.node + 1) << 32 | (uint32_t)more.bucket;
	uint64_t *place = must(fr_map_at(&tree->places, key));
	struct cell *cell;

	if (!*place) {
		put_bytes(&tree->cells, &more, sizeof(more));
		*place = cell_count(tree);
		return;
	}
	cell = (struct cell *)tree->cells.data + *place - 1;
	cell->weight += more.weight;
	if (__builtin_add_overflow(cell->count, more.count, &cell->count))
		cell->count = UINT32_MAX;
}

/* Moves each cell to its bucket of now, and to its node's new number if those are given. That
 * only merges cells, so it is done in place. */
static void move_cells(struct tree *tree, const uint32_t *numbers)
{
	const struct cell *cells = (const struct cell *)tree->cells.data;
	unsigned doublings = tree->timeline->doublings - tree->doublings;
	size_t count = cell_count(tree);

	fr_map_free(&tree->places);
	fr_bytes_clear(&tree->cells);
	for (size_t i = 0; i < count; i++) {
		struct cell cell = cells[i];

		cell.bucket >>= doublings;
		cell.node = numbers ? numbers[cell.node] : cell.node;
		add_cell(tree, cell);
		cells = (const struct cell *)tree->cells.data;
	}
	tree->doublings = tree->timeline->doublings;
}

/* By node: its share of its root, with all that it calls. */
static double *shares_of(const struct tree *tree)
{
	const struct node *nodes = (const struct node *)tree->nodes.data;
	const struct cell *cells = (const struct cell *)tree->cells.data;
	size_t count = node_count(tree);
	double *shares = must(calloc(count, sizeof(*shares)));
	double *wholes = must(calloc(count, sizeof(*wholes)));

	for (size_t i = 0; i < cell_count(tree); i++)
		shares[cells[i].node] += cells[i].weight;
	for (size_t i = count; i-- > tree->root_count;)
		shares[nodes[i].parent] += shares[i];
	for (size_t i = 0; i < count; i++) {
		wholes[i] = i < tree->root_count ? FR_MAX(shares[i], 1) : wholes[nodes[i].parent];
		shares[i] /= wholes[i];
	}
	free(wholes);
	return shares;
}

static int by_size(const void *left, const void *right)
{
	double a = *(const double *)left, b = *(const double *)right;

	return (a > b) - (a < b);
}

/* Keeps at most the heaviest third of the nodes, each of which may gain one for the rest. */
static void prune(struct tree *tree)
{
	size_t count = node_count(tree);
	double *shares = shares_of(tree), *sorted = must(calloc(count, sizeof(*sorted))), least;
	uint32_t *numbers = must(calloc(count, sizeof(*numbers)));
	struct fr_bytes old_nodes = tree->nodes;
	struct names old_frames = tree->frames;
	const struct node *nodes = (const struct node *)old_nodes.data;

	qsort(memcpy(sorted, shares, count * sizeof(*sorted)), count, sizeof(*sorted), by_size);
	least = sorted[count * 2 / 3];
	tree->nodes = (struct fr_bytes){ 0 };
	tree->frames = (struct names){ 0 };
	fr_map_free(&tree->children);
	for (uint32_t i = 0; i < count; i++) {
		struct fr_jfr_string text = names_text(&old_frames, nodes[i].frame);
		uint32_t parent = nodes[i].parent;

		if (i < tree->root_count || shares[i] > least) {
			uint32_t frame =
				(uint32_t)names_number(&tree->frames, text.bytes, text.length);

			numbers[i] = i < tree->root_count
					     ? add_node(tree, i, frame)
					     : tree_child(tree, numbers[parent], frame);
		} else if (parent < tree->root_count || shares[parent] > least) {
			numbers[i] = tree_child(tree, numbers[parent],
						tree_frame(tree, "", 0, "[smaller stacks]"));
		} else {
			numbers[i] = numbers[parent];
		}
	}
	move_cells(tree, numbers);
	tree->generation++;
	tree->merged = true;
	names_free(&old_frames);
	fr_bytes_free(&old_nodes);
	free(numbers);
	free(sorted);
	free(shares);
}

bool tree_shrink(struct tree *tree)
{
	size_t before = node_count(tree);

	if (tree->timeline->count > BUCKETS_MIN) {
		timeline_coarsen(tree->timeline);
		move_cells(tree, NULL);
		return true;
	}
	prune(tree);
	return node_count(tree) < before;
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
	if (tree->doublings != timeline->doublings)
		move_cells(tree, NULL);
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
		prune(tree);
	/* Well below the bound, or the next sample would be here again. */
	if (cell_count(tree) > CELLS_MAX)
		while (tree_shrink(tree) && cell_count(tree) > CELLS_MAX * 3 / 4)
			;
}

static int by_bucket(const void *left, const void *right)
{
	const struct cell *a = left, *b = right;

	if (a->bucket != b->bucket)
		return a->bucket < b->bucket ? -1 : 1;
	return (a->node > b->node) - (a->node < b->node);
}

/* Ends the list before it, if there is one. */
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
	struct cell *cells = (struct cell *)tree->cells.data;
	size_t count = cell_count(tree), end = 0;

	if (count)
		qsort(cells, count, sizeof(*cells), by_bucket);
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

	if (tree->doublings != tree->timeline->doublings)
		move_cells(tree, NULL);
	/* Sorting makes it wrong, and whatever comes next builds it anew. */
	fr_map_free(&tree->places);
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
