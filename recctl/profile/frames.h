/* recctl/profile/frames.h - the frames, modules and texts behind stacks.h, each kept once.
 *
 * Threads: one.
 * Signals: not safe.
 */
#ifndef RECCTL_FRAMES_H
#define RECCTL_FRAMES_H

#include "recctl/names.h"
#include "recctl/profile/frame.h"
#include "recctl/profile/style.h"

/* Blocks from malloc, found by the bytes of a key. All zero is an empty pool. */
struct pool {
	struct names keys;
	struct fr_bytes blocks;
};

/* Where the key's block belongs, which is NULL at first. Valid until the pool is next used. */
void **pool_at(struct pool *pool, const void *key, size_t size, size_t *number);
void pool_free(struct pool *pool);

enum match {
	MATCH_INCLUDE = 1,
	MATCH_EXCLUDE = 2,
};

/* What one recorded frame stands for: its inlined calls, innermost first, and then itself. */
struct expansion {
	size_t count;
	const struct stack_frame *frames[];
};

struct frames {
	struct style style;
	struct debug *debug; /* NULL with STYLE_RECORDED */
	struct pool texts, modules, frames, expansions;
	struct names labels;
	struct fr_bytes matches; /* by frame number, a byte of enum match */
	struct fr_bytes scratch;
};

void frames_init(struct frames *frames, const struct style *style);
void frames_free(struct frames *frames);

const char *frames_text(struct frames *frames, const void *bytes, size_t length);

/* The texts in these models must be from frames_text(). Of a frame's, `function` may be NULL, to
 * have it from `mangled`; the numbers and the label are ignored. */
const struct stack_module *frames_module(struct frames *frames, struct stack_module model);
const struct stack_frame *frames_add(struct frames *frames, struct stack_frame model);
const struct expansion *frames_expand(struct frames *frames, struct stack_frame model);

unsigned frames_match(const struct frames *frames, const char *name);

#endif
