/* preload/next.c - see next.h. */
#include "preload/next.h"

#include <dlfcn.h>
#include <errno.h>

__attribute__((tls_model("initial-exec"))) _Thread_local bool fr_finding;
bool fr_is_loaded;

/* The linker's. */
extern __attribute__((visibility("hidden"))) struct fr_next __start_fr_nexts[], __stop_fr_nexts[];

void *fr_next_find(struct fr_next *next)
{
	bool was_finding = fr_finding;
	int saved = errno;
	void *function;

	fr_finding = true;
	function = dlsym(RTLD_NEXT, next->name);
	fr_finding = was_finding;
	atomic_store_explicit(&next->function, function, memory_order_relaxed);
	errno = saved;
	return function;
}

void fr_next_find_all(void)
{
	for (struct fr_next *next = __start_fr_nexts; next < __stop_fr_nexts; next++)
		fr_next(next);
}
