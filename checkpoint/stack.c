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
