/* storage/child_slots.c - see child_slots.h. The parent's side. */
#include "storage/child_slots.h"

#include "storage/clock.h"

#include <errno.h>
#include <signal.h>

/* A child takes its slot back long before this, unless it is stopped or has called exec. */
#define LATE_AFTER (2 * FR_SECOND)

struct fr_child_slots *fr_child_slots_of(const struct fr_arena *arena)
{
	return arena->children.size && atomic_load(&arena->header->has_children)
		       ? (struct fr_child_slots *)arena->children.start
		       : NULL;
}

struct fr_child_slots *fr_child_slots_open(const struct fr_arena *arena)
{
	if (!fr_child_slots_of(arena) && fr_pages_reserve(arena->children.start, FR_SLOT_SIZE))
		atomic_store(&arena->header->has_children, true);
	return fr_child_slots_of(arena);
}

static bool has_ended(pid_t pid)
{
	return tgkill(pid, pid, 0) != 0 && errno != EPERM;
}

bool fr_child_slots_collect(const struct fr_arena *arena, bool all)
{
	struct fr_child_slots *slots = fr_child_slots_of(arena);
	bool settled = true;

	for (uint32_t slot = 1; slots && slot < fr_slot_count(&arena->children); slot++) {
		uint64_t word = atomic_load(&slots->words[slot]), state = word % FR_SLOT_STATES;
		uint64_t next = state == FR_SLOT_TAKEN ? 0 : word - state + FR_SLOT_DONE;
		bool due;

		if (state == FR_SLOT_FREE || state == FR_SLOT_DONE)
			continue;
		due = has_ended(fr_slot_pid(word)) ||
		      (state == FR_SLOT_OWNED &&
		       (all ||
			fr_ticks_between(fr_slot_buffer(&arena->children, slot)->opened_ticks,
					 fr_ticks()) > LATE_AFTER));
		settled &= due && atomic_compare_exchange_strong(&slots->words[slot], &word, next);
	}
	return settled;
}

void fr_child_slots_free(const struct fr_arena *arena, uint64_t commits)
{
	struct fr_child_slots *slots = fr_child_slots_of(arena);

	for (uint32_t slot = 1; slots && slot < fr_slot_count(&arena->children); slot++) {
		const struct fr_buffer *buffer = fr_slot_buffer(&arena->children, slot);

		if (atomic_load(&slots->words[slot]) % FR_SLOT_STATES == FR_SLOT_DONE &&
		    atomic_load(&buffer->written) == fr_tally_read(&buffer->drained, commits))
			atomic_store(&slots->words[slot], 0);
	}
}
