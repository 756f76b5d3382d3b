/* preload/heap.c - hooks C's allocation functions. Blocks come from the host's allocator as they
 * are, with no header. reallocarray(), strdup() and the like call these.
 *
 * Threads: any.
 * Signals: as malloc().
 */
#include "profiler/heap.h"
#include "preload/next.h"
#include "storage/compiler.h"

#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

#define NOINLINE __attribute__((noinline))
#define EARLY_ALIGNMENT 16

FR_DECLARE_NEXT(malloc);
FR_DECLARE_NEXT(calloc);
FR_DECLARE_NEXT(realloc);
FR_DECLARE_NEXT(free);
FR_DECLARE_NEXT(posix_memalign);
FR_DECLARE_NEXT(aligned_alloc);
FR_DECLARE_NEXT(memalign);
FR_DECLARE_NEXT(valloc);
FR_DECLARE_NEXT(pvalloc);

/* For what is allocated while the allocator is being looked up. It is never used twice. */
static _Alignas(EARLY_ALIGNMENT) char early[16384];
static _Atomic size_t early_used;

static void *allocate_early(size_t size)
{
	size_t rounded = (size / EARLY_ALIGNMENT + 1) * EARLY_ALIGNMENT;
	size_t start =
		size < sizeof(early) ? atomic_fetch_add(&early_used, rounded) : sizeof(early);

	return start < sizeof(early) && rounded <= sizeof(early) - start ? early + start : NULL;
}

static bool is_early(const void *block)
{
	return FR_UNLIKELY((uintptr_t)block - (uintptr_t)early < sizeof(early));
}

/* A thread has no credit before its first allocation, so the look-up happens on the slow path. */
static bool is_too_early(struct fr_next *next)
{
	return fr_finding && !atomic_load_explicit(&next->function, memory_order_relaxed);
}

static void *noted(void *block, size_t size, const void *caller)
{
	fr_shared_heap_allocated(block, size, caller);
	return block;
}

static NOINLINE void *malloc_slowly(size_t size, const void *caller)
{
	return is_too_early(&next_malloc) ? allocate_early(size)
					  : noted(FR_NEXT(malloc)(size), size, caller);
}

FR_HOOKED void *malloc(size_t size)
{
	void *(*next)(size_t) = atomic_load_explicit(&next_malloc.function, memory_order_relaxed);

	return next && fr_heap_skips(size) ? next(size) : malloc_slowly(size, FR_CALLER);
}

FR_HOOKED void *calloc(size_t count, size_t size)
{
	size_t total;

	if (__builtin_mul_overflow(count, size, &total))
		total = SIZE_MAX;
	if (is_too_early(&next_calloc))
		return allocate_early(total);
	if (fr_heap_skips(total))
		return FR_NEXT(calloc)(count, size);
	return noted(FR_NEXT(calloc)(count, size), total, FR_CALLER);
}

static NOINLINE void free_slowly(void *block)
{
	if (!block || is_early(block))
		return;
	fr_heap_forget(block);
	/* Else a look-up that frees would look free() up, without end. */
	if (!is_too_early(&next_free))
		FR_NEXT(free)(block);
}

FR_HOOKED void free(void *block)
{
	void (*next)(void *) = atomic_load_explicit(&next_free.function, memory_order_relaxed);

	if (next && !fr_heap_may_hold(block) && !is_early(block))
		next(block);
	else
		free_slowly(block);
}

/* C23's, which an allocator may have though glibc does not yet. The size is only a hint. */
FR_HOOKED void free_sized(void *block, size_t size);
FR_HOOKED void free_aligned_sized(void *block, size_t alignment, size_t size);

void free_sized(void *block, size_t size)
{
	(void)size;
	free(block);
}

void free_aligned_sized(void *block, size_t alignment, size_t size)
{
	(void)alignment;
	free_sized(block, size);
}

static void *reallocate_early(char *block, size_t size)
{
	size_t most = is_early(block) ? (size_t)(early + sizeof(early) - block)
				      : malloc_usable_size(block);
	void *moved = malloc(size);

	return moved && block ? memcpy(moved, block, size < most ? size : most) : moved;
}

/* The new block counts as a new allocation, wherever it lies. */
FR_HOOKED void *realloc(void *block, size_t size)
{
	void *withdrawn, *moved;
	bool skips;

	if (is_early(block) || is_too_early(&next_realloc))
		return reallocate_early(block, size);
	withdrawn = fr_heap_may_hold(block) ? fr_shared_heap_withdraw(block) : NULL;
	skips = fr_heap_skips(size);
	if (skips && !withdrawn)
		return FR_NEXT(realloc)(block, size);
	moved = FR_NEXT(realloc)(block, size);
	if (withdrawn)
		fr_shared_heap_settle(withdrawn, moved || !size);
	return skips ? moved : noted(moved, size, FR_CALLER);
}

FR_HOOKED int posix_memalign(void **block, size_t alignment, size_t size)
{
	bool skips = fr_heap_skips(size);
	int err = FR_NEXT(posix_memalign)(block, alignment, size);

	if (!skips)
		noted(err ? NULL : *block, size, FR_CALLER);
	return err;
}

#define HOOK(name, parameters, arguments)                                            \
	FR_HOOKED void *name parameters                                              \
	{                                                                            \
		if (fr_heap_skips(size))                                             \
			return FR_NEXT(name) arguments;			/* NOLINT */ \
		return noted(FR_NEXT(name) arguments, size, FR_CALLER); /* NOLINT */ \
	}

HOOK(aligned_alloc, (size_t alignment, size_t size), (alignment, size))
HOOK(memalign, (size_t alignment, size_t size), (alignment, size))
HOOK(valloc, (size_t size), (size))
HOOK(pvalloc, (size_t size), (size))
