/* preload/new.c - hooks C++'s operators new and delete, by their mangled names.
 *
 * Most of jemalloc's and tcmalloc's go straight to the allocator, and are counted here. The others,
 * and the standard library's, call C's functions and are counted there. If C++ came with a plugin,
 * no operator follows ours in the loader's order, and these do as the standard library's would.
 *
 * Threads: any. A hook's `next` is relaxed, since its `route` publishes it.
 * Signals: as malloc().
 */
#include "preload/next.h"
#include "profiler/heap.h"
#include "storage/compiler.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>

enum route {
	UNKNOWN,
	TRY, /* the allocator's own, which may yet call one of C's functions */
	COUNT,
	FORWARD,
	STAND_IN
};

struct hook {
	_Alignas(32) const char *name; /* as the compiler would, so that they lie without gaps */
	void *_Atomic next;
	_Atomic enum route route;
};

/* Every operator takes up to three words, and ignores those that it does not have. */
typedef void *new_fn(size_t size, size_t second, size_t third);
typedef void delete_fn(void *block, size_t second, size_t third);

static void *module_of(void *address)
{
	struct dl_find_object found;

	return address && _dl_find_object(address, &found) == 0 ? found.dlfo_link_map : NULL;
}

static __attribute__((noinline)) enum route find(struct hook *hook)
{
	int saved = errno;
	void *next = dlsym(RTLD_NEXT, hook->name);
	enum route route = !next						      ? STAND_IN
			   : module_of(next) == module_of(dlsym(RTLD_NEXT, "malloc")) ? TRY
										      : FORWARD;

	if (!next)
		dlerror(); /* It is not the host's. */
	atomic_store_explicit(&hook->next, next, memory_order_relaxed);
	/* Release [route], pairs with route_of(): the function is there. */
	atomic_store_explicit(&hook->route, route, memory_order_release);
	errno = saved;
	return route;
}

/* The linker's. */
extern __attribute__((visibility("hidden"))) struct hook __start_fr_operators[],
	__stop_fr_operators[];

/* Later, dlsym() might wait for a dlopen() that waits for this thread, and would clear dlerror().
 */
__attribute__((constructor)) static void find_all(void)
{
	for (struct hook *hook = __start_fr_operators; hook < __stop_fr_operators; hook++)
		if (atomic_load(&hook->route) == UNKNOWN)
			find(hook);
}

static inline enum route route_of(struct hook *hook)
{
	/* Acquire [route], pairs with find() and try_out(). */
	enum route route = atomic_load_explicit(&hook->route, memory_order_acquire);

	return FR_LIKELY(route != UNKNOWN) ? route : find(hook);
}

/* The caller's own standard library knows the new-handler, and how to throw. */
static new_fn *callers_operator(const char *name, const void *caller)
{
	static const void *_Atomic last_caller;
	void *self = module_of((void *)find), *module, *function;
	Dl_info info;

	/* Its array form jumps to the plain one, which is ours again. */
	if (module_of((void *)caller) == self)
		caller = atomic_load(&last_caller);
	atomic_store(&last_caller, caller);
	module = dladdr(caller, &info) ? dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
	function = module ? dlsym(module, name) : NULL;
	if (module)
		dlclose(module);
	return module_of(function) == self ? NULL : (new_fn *)function;
}

/* Sees whether another hook takes the size from the thread's credit. */
static __attribute__((noinline)) void *try_out(struct hook *hook, size_t size, size_t second,
					       size_t third, const void *caller)
{
	new_fn *next = (new_fn *)atomic_load_explicit(&hook->next, memory_order_relaxed);
	size_t credit = fr_shared_heap_credit;
	void *block;

	if (size >= SIZE_MAX / 2)
		return next(size, second, third);
	fr_shared_heap_credit = size + 1;
	block = next(size, second, third);
	/* Release [route], pairs with route_of(): it hands on what this thread has acquired. */
	atomic_store_explicit(&hook->route, fr_shared_heap_credit == 1 ? FORWARD : COUNT,
			      memory_order_release);
	fr_shared_heap_credit = credit;
	if (!fr_heap_skips(size))
		fr_shared_heap_allocated(block, size, caller);
	return block;
}

static __attribute__((noinline)) void *stand_in(struct hook *hook, size_t size, size_t second,
						size_t third, size_t alignment, const void *caller)
{
	void *block = NULL;
	new_fn *theirs;

	if (alignment > _Alignof(max_align_t) ? !posix_memalign(&block, alignment, size ? size : 1)
					      : (block = malloc(size ? size : 1)) != NULL)
		return block;
	theirs = callers_operator(hook->name, caller);
	if (!theirs)
		abort();
	return theirs(size, second, third);
}

FR_INLINE void *allocate(struct hook *hook, size_t size, size_t second, size_t third, bool aligned,
			 const void *caller)
{
	enum route route = route_of(hook);
	new_fn *next = (new_fn *)atomic_load_explicit(&hook->next, memory_order_relaxed);
	void *block;

	if (route == STAND_IN)
		return stand_in(hook, size, second, third, aligned ? second : 0, caller);
	if (route == TRY)
		return try_out(hook, size, second, third, caller);
	if (route == FORWARD || fr_heap_skips(size))
		return next(size, second, third);
	block = next(size, second, third);
	fr_shared_heap_allocated(block, size, caller);
	return block;
}

FR_INLINE void release(struct hook *hook, void *block, size_t second, size_t third)
{
	enum route route = route_of(hook);

	if (route == TRY && fr_heap_may_hold(block))
		fr_heap_forget(block);
	if (route == STAND_IN)
		free(block);
	else
		((delete_fn *)atomic_load_explicit(&hook->next, memory_order_relaxed))(
			block, second, third);
}

#define DECLARE_HOOK(symbol) \
	static struct hook hook __attribute__((section("fr_operators"), used)) = { .name = #symbol }

#define NEW(symbol, aligned)                                                     \
	FR_HOOKED new_fn symbol;                                                 \
	void *symbol(size_t size, size_t second, size_t third) /* NOLINT */      \
	{                                                                        \
		DECLARE_HOOK(symbol);                                            \
		return allocate(&hook, size, second, third, aligned, FR_CALLER); \
	}

#define DELETE(symbol)                                        \
	FR_HOOKED delete_fn symbol;                           \
	void symbol(void *block, size_t second, size_t third) \
	{                                                     \
		DECLARE_HOOK(symbol);                         \
		release(&hook, block, second, third);         \
	}

/* Each for one object and for an array. */
#define BOTH_NEW(rest, aligned) NEW(_Znw##rest, aligned) NEW(_Zna##rest, aligned)
#define BOTH_DELETE(rest) DELETE(_Zdl##rest) DELETE(_Zda##rest)

BOTH_NEW(m, false)
BOTH_NEW(mRKSt9nothrow_t, false)
BOTH_NEW(mSt11align_val_t, true)
BOTH_NEW(mSt11align_val_tRKSt9nothrow_t, true)
BOTH_DELETE(Pv)
BOTH_DELETE(Pvm)
BOTH_DELETE(PvRKSt9nothrow_t)
BOTH_DELETE(PvSt11align_val_t)
BOTH_DELETE(PvmSt11align_val_t)
BOTH_DELETE(PvSt11align_val_tRKSt9nothrow_t)
