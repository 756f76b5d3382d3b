/* profiler/heap.h - samples allocations, at random gaps in bytes, and notices when a sampled block
 * is freed. fr_heap_skips() and fr_heap_may_hold() are all that the other blocks cost.
 *
 * Threads: any. Freeing never waits; a sample waits only for another thread's sample.
 * Signals: as safe as malloc(). Nothing here allocates, and errno is kept.
 */
#ifndef FR_HEAP_H
#define FR_HEAP_H

#include "profiler/knobs.h"
#include "storage/compiler.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

#define FR_HEAP_FILTER_BITS 16

/* The bytes that the thread may allocate before fr_shared_heap_allocated() is due. */
extern FR_PRIVATE
	__attribute__((tls_model("initial-exec"))) _Thread_local size_t fr_shared_heap_credit;

/* How many sampled blocks have each hash. Relaxed: whatever gave the block to the thread that frees
 * it has also brought the count. */
extern FR_PRIVATE _Atomic uint8_t fr_shared_heap_filter[1 << FR_HEAP_FILTER_BITS];

static inline bool fr_heap_skips(size_t size)
{
	if (FR_UNLIKELY(size >= fr_shared_heap_credit))
		return false;
	fr_shared_heap_credit -= size;
	return true;
}

static inline _Atomic uint8_t *fr_heap_filter_of(uintptr_t address)
{
	return &fr_shared_heap_filter[address * 0x9e3779b97f4a7c15u >> (64 - FR_HEAP_FILTER_BITS)];
}

static inline bool fr_heap_may_hold(const void *block)
{
	return FR_UNLIKELY(
		atomic_load_explicit(fr_heap_filter_of((uintptr_t)block), memory_order_relaxed));
}

/* After an allocation that fr_heap_skips() did not skip. `block` is NULL if that failed. The stack
 * starts at the return address `caller`. */
FR_PRIVATE void fr_shared_heap_allocated(void *block, size_t size, const void *caller);

/* Before the allocator gets the block back, and so can give its address to another thread. If the
 * result is not NULL, fr_shared_heap_settle() must follow, and say whether it did get it. */
FR_PRIVATE void *fr_shared_heap_withdraw(const void *block);
FR_PRIVATE void fr_shared_heap_settle(void *withdrawn, bool freed);

static inline void fr_heap_forget(const void *block)
{
	void *withdrawn = fr_shared_heap_withdraw(block);

	if (withdrawn)
		fr_shared_heap_settle(withdrawn, true);
}

/* Makes the calling thread follow the setting at once. Others first use up their credit. */
void fr_heap_draw_anew(void);

/* The recorder thread. Records a problem if the knob was turned on and no hook sees malloc(). */
void fr_heap_check(void);
void fr_heap_status(FILE *out);

#endif
