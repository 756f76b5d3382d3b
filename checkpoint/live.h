/* checkpoint/live.h - the arena's table of sampled heap blocks that have not been freed.
 *
 *	entries | nodes
 *
 * It has no generations, so it keeps its own stacks: a tree of frames, in which stacks share their
 * outer parts. A node lasts while an entry leads through it.
 *
 * Threads: one at a time changes a table, but for fr_live_retire(). Any may read meanwhile.
 * Signals: safe. A reader trusts nothing in the region.
 */
#ifndef FR_LIVE_H
#define FR_LIVE_H

#include "checkpoint/pool.h"
#include "checkpoint/unwind/modules.h"
#include "storage/record.h"

struct fr_live_block {
	uint64_t address;
	uint64_t size;
	uint64_t weight; /* the bytes that it stands for */
	uint64_t ticks;
	struct fr_author author;
};

/* Entries are numbered from 0 to below this. */
uint32_t fr_live_capacity(const struct fr_arena *arena);

/* False if the entry is free, damaged, or was retired meanwhile. The stack lies in `frames`. */
bool fr_live_read(const struct fr_arena *arena, uint32_t entry, struct fr_live_block *block,
		  fr_frame frames[FR_FRAMES_MAX + 1], struct fr_constant *stack);

/* The writer's bookkeeping, in private memory. NULL if there is no memory for it. */
struct fr_live *fr_live_open(const struct fr_arena *arena);
void fr_live_close(struct fr_live *live);

/* Returns the entry's number, or -1 if there is no room. */
int32_t fr_live_add(struct fr_live *live, const struct fr_live_block *block,
		    const struct fr_constant *stack);
void fr_live_set_weight(struct fr_live *live, uint32_t entry, uint64_t weight);

/* Any thread, at any time, once for an entry. Never waits: the next writer takes the room back. */
void fr_live_retire(struct fr_live *live, uint32_t entry);

/* How much is in use, from 0 to 1: of the entries or of the nodes, whichever is more. */
double fr_live_fullness(struct fr_live *live);

#endif
