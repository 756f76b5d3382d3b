/* preload/next.h - finds the function that a hook stands in front of.
 *
 * Threads: any. Relaxed: every thread finds the same address, and it guards nothing.
 * Signals: safe once a function has been found; at load all but C++'s are.
 */
#ifndef FR_NEXT_H
#define FR_NEXT_H

#include "storage/compiler.h"

#include <stdatomic.h>
#include <stdbool.h>

#define FR_HOOKED __attribute__((visibility("default")))
#define FR_CALLER __builtin_return_address(0)

struct fr_next {
	void *_Atomic function;
	const char *name;
};

/* At file scope. The section lets the constructor find them all. */
#define FR_DECLARE_NEXT(name_)             \
	static struct fr_next next_##name_ \
		__attribute__((section("fr_nexts"), used)) = { .name = #name_ }

#define FR_NEXT(name) ((__typeof__(name) *)fr_next(&next_##name))

/* Whether this thread is looking a function up, which may allocate. */
extern __attribute__((visibility("hidden"),
		      tls_model("initial-exec"))) _Thread_local bool fr_finding;

/* Whether the library has been told how to get past the hooks. */
extern __attribute__((visibility("hidden"))) bool fr_is_loaded;

void *fr_next_find(struct fr_next *next);
void fr_next_find_all(void);

/* Other libraries' constructors run before ours, and call the hooks. */
static inline void *fr_next(struct fr_next *next)
{
	void *function = atomic_load_explicit(&next->function, memory_order_relaxed);

	return FR_LIKELY(function != 0) ? function : fr_next_find(next);
}

#endif
