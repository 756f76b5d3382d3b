/* recctl/export/tree.h - call trees with their weights over time, in bounded memory.
 *
 * A cell is what one node has of its own in one of the timeline's buckets. When there are too many
 * cells or nodes, the buckets get wider or the lightest nodes are merged into a frame named
 * [smaller stacks] under their callers; the hot functions among them stay, below that frame. No
 * weight is ever dropped.
 *
 * Threads: one.
 * Signals: not safe.
 */
#ifndef RECCTL_TREE_H
#define RECCTL_TREE_H

#include "recctl/export/timeline.h"
#include "recctl/names.h"

struct tree {
	struct timeline *timeline;
	unsigned doublings;  /* of the timeline, when the cells were last brought up to date */
	uint32_t root_count; /* the first nodes */
	uint32_t generation; /* changes when nodes and frames get other numbers */
	bool merged;	     /* some stacks are under [smaller stacks] */
	struct names frames; /* each a module, a NUL and a name */
	struct fr_bytes nodes;
	struct fr_map children; /* a node and a frame -> a node, unless that is the next one */
	struct fr_bytes cells;
	struct fr_bytes scratch;
};

void tree_open(struct tree *tree, struct timeline *timeline, uint32_t root_count);
void tree_close(struct tree *tree);

/* These give numbers that last as long as the generation. Frames are coloured by their module. */
uint32_t tree_frame(struct tree *tree, const char *module, size_t module_length, const char *name);
uint32_t tree_child(struct tree *tree, uint32_t parent, uint32_t frame);

/* The weight is spread from `start` to `end`, which may be the same. This is where the generation
 * can change. */
void tree_add(struct tree *tree, uint32_t node, int64_t start, int64_t end, int64_t weight,
	      uint64_t count);

/* Gives up more detail. False if there is none left. */
bool tree_shrink(struct tree *tree);

/* The members from names to counts of the page's data. */
void put_tree(struct fr_bytes *out, struct tree *tree);

#endif
