/* checkpoint/stack.c - see stack.h. */
#include "checkpoint/stack.h"

void fr_stack_publish_modules(const struct fr_arena *arena, const struct fr_constant *stack)
{
	const fr_frame *frames = stack->bytes;

	for (size_t i = 0; i + 1 < stack->size / sizeof(*frames); i++)
		fr_modules_publish(arena->modules.start, arena->modules.size,
				   fr_frame_module(frames[i]));
}

uint32_t fr_stack_store(const struct fr_lane *lane, const struct fr_constant *stack)
{
	const struct fr_arena *arena = lane->arena;
	const struct fr_region *pool = fr_pool_of(arena, FR_STACKS, fr_lane_generation(lane));
	uint32_t reference = stack->size ? fr_pool_find(pool, stack) : 0;

	if (!reference && stack->size) {
		fr_stack_publish_modules(arena, stack);
		reference = fr_pool_add(pool, stack);
	}
	if (reference)
		return reference;
	fr_counter_add(&arena->header->overflows[FR_STACKS]);
	return FR_STACK_OVERFLOWED;
}

uint32_t fr_stack_of_caller(const struct fr_lane *lane, const void *caller)
{
	struct fr_scratch *scratch = lane->scratch;
	struct fr_walk walk = { .max = FR_FRAMES_MAX };
	struct fr_constant stack = { 0 };
	uint32_t *note, reference;

	if (!scratch)
		return fr_stack_store(lane, &stack);
	if (scratch->epoch != lane->epoch)
		fr_trails_clear(&scratch->trails);
	scratch->epoch = lane->epoch;
	walk.frames = scratch->frames;
	note = fr_unwind_or_recall(&scratch->unwinder, &scratch->trails, caller, &walk);
	if (note && *note) {
		if (*note == FR_STACK_OVERFLOWED)
			fr_counter_add(&lane->arena->header->overflows[FR_STACKS]);
		return *note;
	}
	scratch->frames[walk.count] = walk.truncated;
	stack = fr_stack_of(scratch->frames, walk.count);
	reference = fr_stack_store(lane, &stack);
	if (note)
		*note = reference;
	return reference;
}
