/* storage/sanitizer.h - for a host that is built with a sanitizer, while this library is not.
 * ThreadSanitizer sees our calls of the C library but not the atomics that order them, and
 * LeakSanitizer misses our threads in a forked child. Both would report what is not there.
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

#if defined(__SANITIZE_THREAD__) || defined(__SANITIZE_ADDRESS__) || \
	FR_HAS_FEATURE(thread_sanitizer) || FR_HAS_FEATURE(address_sanitizer)
#define FR_IS_SANITIZED true
#else
#define FR_IS_SANITIZED false
#endif

extern void __tsan_init(void) __attribute__((weak));
extern void __lsan_disable(void) __attribute__((weak));
extern void __lsan_enable(void) __attribute__((weak));

static inline bool fr_host_has_tsan(void)
{
	return !FR_IS_SANITIZED && __tsan_init;
}

static inline bool fr_host_has_lsan(void)
{
	return !FR_IS_SANITIZED && __lsan_disable;
}

/* Whether ThreadSanitizer is to overlook the calling thread's accesses. Calls nest. */
void fr_sanitizer_overlook(bool on);

void fr_copy_overlooked(void *to, const void *from, size_t size);

/* memcpy(), into memory that other threads of the host have used or will use. */
FR_INLINE void *fr_copy_shared(void *to, const void *from, size_t size)
{
	if (FR_UNLIKELY(fr_host_has_tsan()))
		fr_copy_overlooked(to, from, size);
	else
		memcpy(to, from, size);
	return to;
}

#endif
