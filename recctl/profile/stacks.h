/* recctl/profile/stacks.h - turns a chunk's stacks into named frames that outlive the chunk.
 *
 * Adds later symbols, applies the name style, and knows which stacks the filters let through.
 * Memory grows with the number of different stacks. All that it gives lasts until it is closed.
 *
 * Threads: one.
 * Signals: not safe.
 */
#ifndef RECCTL_STACKS_H
#define RECCTL_STACKS_H

#include "recctl/profile/frame.h"
#include "recctl/profile/style.h"
#include "repository/jfr/reader.h"

struct stacks;

struct stacks *stacks_open(const struct style *style);
void stacks_close(struct stacks *stacks);

/* Before the values of each new chunk. Costs next to nothing if no stack is then read. */
void stacks_enter(struct stacks *stacks, struct fr_jfr_chunk *chunk);

/* These take a field's value, resolved or not, and are quick for one that they have seen.
 * Null gives a stack of no frames, and a thread without name or id. */
const struct stack *stacks_read(struct stacks *stacks, struct fr_jfr_value stack);
const struct stack_thread *stacks_thread(struct stacks *stacks, struct fr_jfr_value thread);
const struct stack_thread *stacks_event_thread(struct stacks *stacks,
					       const struct fr_jfr_event *event);

/* NULL if --include or --exclude rules it out. Else the stack, below its thread if the style
 * asks for that. */
const struct stack *stacks_select(struct stacks *stacks, const struct stack *stack,
				  const struct stack_thread *thread);

/* Whether style.threads lets it through. stacks_select() asks this too. */
bool is_chosen_thread(const struct stack_thread *thread);

/* The stack with one more innermost frame, which is no code. */
const struct stack *stacks_push(struct stacks *stacks, const struct stack *stack,
				enum frame_kind kind, const char *name);

/* The one lasting copy of a text. A NUL in it becomes the bytes C0 80, as in Java. */
const char *stacks_text(struct stacks *stacks, struct fr_jfr_string text);

/* For a caller that keeps no stack: frees them all if they have come to take much memory, and
 * then numbers them from 0 again. Frames, modules and threads stay. */
void stacks_trim(struct stacks *stacks);
/* The same for one that keeps some. Each of these pointers is given its stack's new place. */
void stacks_trim_keeping(struct stacks *stacks, const struct stack **const *kept, size_t count);

#endif
