/* checkpoint/stack.h - takes the calling thread's stack, and puts stacks into the repository.
 *
 * A stack is its frames, the innermost first, and one more word that says why it was cut short.
 *
 * Threads: any, each with a lane of its own that it has entered.
 * Signals: safe, and errno is kept.
 */
#ifndef FR_STACK_H
#define FR_STACK_H

#include "checkpoint/pool.h"
#include "checkpoint/unwind/trail.h"
#include "storage/compiler.h"
#include "storage/hash.h"
#include "storage/lane.h"
#include "storage/record.h"

/* What a lane's scratch space holds. */
struct fr_scratch {
	struct fr_unwinder unwinder;
	uint64_t epoch; /* that the trails' notes are references in */
	fr_frame frames[FR_FRAMES_MAX + 1];
	struct fr_trails trails;
};

_Static_assert(sizeof(struct fr_scratch) <= FR_SCRATCH_SIZE, "the lane has room for a stack");

static inline struct fr_constant fr_stack_of(const fr_frame *frames, uint32_t count)
{
	uint32_t size = (count + 1) * (uint32_t)sizeof(fr_frame);

	return (struct fr_constant){ frames, size, fr_hash(frames, size) };
}

/* From a signal's `context`, or if that is NULL from the return address `caller`. The result lies
 * in the scratch space; without any, it is empty. */
FR_INLINE struct fr_constant fr_stack_take(struct fr_scratch *scratch, const void *caller,
					   const void *context)
{
	struct fr_walk walk = { .max = FR_FRAMES_MAX };

	if (!scratch)
		return (struct fr_constant){ 0 };
	walk.frames = scratch->frames;
	if (context)
		fr_unwind_context(&scratch->unwinder, context, &walk);
	else
		fr_unwind_caller(&scratch->unwinder, caller, &walk);
	scratch->frames[walk.count] = walk.truncated;
	return fr_stack_of(scratch->frames, walk.count);
}

/* What a record refers to it by: FR_STACK_OVERFLOWED, and counted, if there is no room. */
uint32_t fr_stack_store(const struct fr_lane *lane, const struct fr_constant *stack);

/* Takes and stores the stack from the return address `caller`; at once if the lane has done so
 * before in this generation. */
uint32_t fr_stack_of_caller(const struct fr_lane *lane, const void *caller);

/* Lists the stack's modules in the arena. */
void fr_stack_publish_modules(const struct fr_arena *arena, const struct fr_constant *stack);

#endif
