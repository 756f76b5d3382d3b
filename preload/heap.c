/* preload/heap.c - hooks C's allocation functions. Blocks come from the host's allocator as they
 * are, with no header. reallocarray(), strdup() and the like call these.
 *
 * Threads: any.
 * Signals: as malloc().
 */
#include "profiler/heap.h"
#include "preload/handlers.h"
#include "preload/next.h"
#include "storage/private_heap.h"

#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

#define NOINLINE __attribute__((noinline))

FR_DECLARE_NEXT(malloc);
FR_DECLARE_NEXT(calloc);
FR_DECLARE_NEXT(realloc);
FR_DECLARE_NEXT(free);
FR_DECLARE_NEXT(posix_memalign);
FR_DECLARE_NEXT(aligned_alloc);
FR_DECLARE_NEXT(memalign);
FR_DECLARE_NEXT(valloc);
FR_DECLARE_NEXT(pvalloc);
FR_DECLARE_NEXT(malloc_usable_size);

/* A thread has no credit before its first allocation, so the look-up happens on the slow path. */
static bool is_too_early(struct fr_next *next)
{
	return fr_finding && !atomic_load_explicit(&next->function, memory_order_relaxed);
}

/* Our own threads never have credit either. What does not fit comes from the host's allocator. */
static bool allocate_privately(struct fr_next *next, size_t size, void **block)
{
	if (FR_LIKELY(!fr_shared_own_work && !fr_finding))
		return false;
	*block = fr_shared_private_alloc(size);
	return *block || is_too_early(next);
}

static void *noted(void *block, size_t size, const void *caller)
{
	fr_shared_heap_allocated(block, size, caller);
	return block;
}

static NOINLINE void *malloc_slowly(size_t size, const void *caller)
{
	void *block;

	return allocate_privately(&next_malloc, size, &block)
		       ? block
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
	void *block;

	if (__builtin_mul_overflow(count, size, &total))
		total = SIZE_MAX;
	if (allocate_privately(&next_calloc, total, &block))
		return block;
	if (fr_heap_skips(total))
		return FR_NEXT(calloc)(count, size);
	return noted(FR_NEXT(calloc)(count, size), total, FR_CALLER);
}

static NOINLINE void free_slowly(void *block)
{
	if (fr_is_private_block(block))
		fr_shared_private_free(block);
	if (!block || fr_is_private_block(block))
		return;
	fr_heap_forget(block);
	/* Else a look-up that frees would look free() up, without end. */
	if (!is_too_early(&next_free))
		FR_NEXT(free)(block);
}

FR_HOOKED void free(void *block)
{
	void (*next)(void *) = atomic_load_explicit(&next_free.function, memory_order_relaxed);

	if (next && !fr_heap_may_hold(block) && !fr_is_private_block(block))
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

FR_HOOKED size_t malloc_usable_size(void *block)
{
	return fr_is_private_block(block) ? fr_shared_private_size(block)
					  : FR_NEXT(malloc_usable_size)(block);
}

static void *reallocate_by_copy(void *block, size_t size)
{
	size_t most = block ? malloc_usable_size(block) : 0;
	void *moved = malloc(size);

	if (!moved || !block)
		return moved;
	memcpy(moved, block, size < most ? size : most);
	free(block);
	return moved;
}

/* The new block counts as a new allocation, wherever it lies. */
FR_HOOKED void *realloc(void *block, size_t size)
{
	void *withdrawn, *moved;
	bool skips;

	if (fr_is_private_block(block) || fr_shared_own_work || is_too_early(&next_realloc))
		return reallocate_by_copy(block, size);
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

/* Each stands between a hook and glibc's function, while signals are to wait for its end. */
#define GUARD(type, name, parameters, arguments)                  \
	static __typeof__(name) *unguarded_##name;                \
	static type guarded_##name parameters                     \
	{                                                         \
		type result;                                      \
                                                                  \
		fr_allocator_enter();                             \
		result = unguarded_##name arguments; /* NOLINT */ \
		fr_allocator_leave();                             \
		return result;                                    \
	}

GUARD(void *, malloc, (size_t size), (size))
GUARD(void *, calloc, (size_t count, size_t size), (count, size))
GUARD(void *, realloc, (void *block, size_t size), (block, size))
GUARD(int, posix_memalign, (void **block, size_t alignment, size_t size), (block, alignment, size))
GUARD(void *, aligned_alloc, (size_t alignment, size_t size), (alignment, size))
GUARD(void *, memalign, (size_t alignment, size_t size), (alignment, size))
GUARD(void *, valloc, (size_t size), (size))
GUARD(void *, pvalloc, (size_t size), (size))

static __typeof__(free) *unguarded_free;

static void guarded_free(void *block)
{
	fr_allocator_enter();
	unguarded_free(block);
	fr_allocator_leave();
}

/* glibc's own name for its malloc(). */
__typeof__(malloc) __libc_malloc;

#define SWITCH(name, on)                                                                       \
	do {                                                                                   \
		if (!unguarded_##name)                                                         \
			unguarded_##name = FR_NEXT(name);                                      \
		atomic_store(&next_##name.function, (on) ? guarded_##name : unguarded_##name); \
	} while (0)

bool fr_allocator_guard(bool on)
{
	/* Other allocators take their locks whether or not there are threads. */
	if (!unguarded_malloc && (!on || FR_NEXT(malloc) != __libc_malloc))
		return false;
	SWITCH(malloc, on);
	SWITCH(calloc, on);
	SWITCH(realloc, on);
	SWITCH(free, on);
	SWITCH(posix_memalign, on);
	SWITCH(aligned_alloc, on);
	SWITCH(memalign, on);
	SWITCH(valloc, on);
	SWITCH(pvalloc, on);
	return on;
}
