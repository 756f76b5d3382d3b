/* storage/sanitizer.h - for a host that is built with ThreadSanitizer. That sees our calls of the C
 * library, but not the atomics that order them, and would report races where there are none.
 *
 * Threads: any.
 * Signals: safe.
 */
#ifndef FR_SANITIZER_H
#define FR_SANITIZER_H

#include "storage/compiler.h"

#include <stdbool.h>
#include <string.h>

#ifdef __has_feature
#define FR_HAS_FEATURE(name) __has_feature(name)
#else
#define FR_HAS_FEATURE(name) 0
#endif

extern void __tsan_init(void) __attribute__((weak));

/* False also if this library is built with it, and is to be watched. */
static inline bool fr_is_half_watched(void)
{
#if defined(__SANITIZE_THREAD__) || FR_HAS_FEATURE(thread_sanitizer)
	return false;
#else
	return __tsan_init;
#endif
}

/* Whether it is to overlook the calling thread's accesses. Calls nest. */
void fr_sanitizer_overlook(bool on);

void fr_copy_overlooked(void *to, const void *from, size_t size);

/* memcpy(), into memory that other threads of the host have used or will use. */
FR_INLINE void *fr_copy_shared(void *to, const void *from, size_t size)
{
	if (FR_UNLIKELY(fr_is_half_watched()))
		fr_copy_overlooked(to, from, size);
	else
		memcpy(to, from, size);
	return to;
}

#endif
