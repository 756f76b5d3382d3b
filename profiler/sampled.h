/* profiler/sampled.h - the sampled blocks that are still live: finds one by its address, and thins
 * them out when the arena's table is full.
 *
 * A block is in the table with a known chance, and weighs its size divided by that chance. Thinning
 * lowers the chance, and keeps each block by the ratio, so sums of weights stay unbiased.
 *
 * Threads: any. Adding takes a lock; withdrawing is wait-free.
 * Signals: safe.
 */
#ifndef FR_SAMPLED_H
#define FR_SAMPLED_H

#include "checkpoint/live.h"

/* What a block that was sampled at this interval stands for. */
uint64_t fr_sampled_weight(uint64_t size, int64_t interval);

/* Inside an event. `key` is the address, and may have its top bit set. */
void fr_sampled_add(const struct fr_arena *arena, uint64_t key, struct fr_live_block *block,
		    const struct fr_constant *stack);

/* See fr_shared_heap_withdraw(). */
void *fr_sampled_withdraw(uint64_t key);
void fr_sampled_settle(void *withdrawn, bool freed);

/* The interval that thinning has led to, or 0. */
int64_t fr_sampled_interval(void);

/* Before another arena opens. `in_use` leaves the memory to a thread that may be stuck here. */
void fr_sampled_reset(bool in_use);

#endif
