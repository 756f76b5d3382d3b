/* storage/compiler.h - hints to the compiler, for the paths on which instructions count.
 *
 * Threads: any.
 * Signals: safe.
 */
#ifndef FR_COMPILER_H
#define FR_COMPILER_H

#define FR_INLINE static inline __attribute__((always_inline))
/* For the preload library, under a symbol version that is not part of the API. */
#define FR_PRIVATE __attribute__((visibility("default")))

#define FR_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define FR_UNLIKELY(condition) __builtin_expect(!!(condition), 0)

/* Any address will do. For the baseline x86-64, compilers prefetch only to read. */
static inline void fr_prefetch_to_write(const void *address)
{
#if defined(__x86_64__)
	__asm__("prefetchw (%0)" : : "r"(address));
#else
	__builtin_prefetch(address, 1);
#endif
}

#endif
