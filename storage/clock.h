/* storage/clock.h - what an event's time is read from.
 *
 * A tick value is the processor's raw counter where the kernel trusts that counter, and else
 * CLOCK_MONOTONIC with the top bit set. Values say which they are, so the source may change
 * while timed events are open.
 *
 * Threads: any; fr_clock_choose() one at a time.
 * Signals: safe.
 */
#ifndef FR_CLOCK_H
#define FR_CLOCK_H

#include "storage/compiler.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#define FR_MICROSECOND INT64_C(1000)
#define FR_MILLISECOND INT64_C(1000000)
#define FR_SECOND INT64_C(1000000000)
#define FR_TICKS_ARE_NANOS (UINT64_C(1) << 63)

#if defined(__x86_64__)
#define FR_COUNTER_NAME "tsc"
#else
#define FR_COUNTER_NAME "arch_sys_counter"
#endif

/* Relaxed everywhere: either answer gives a valid tick value. */
extern __attribute__((visibility("hidden"))) atomic_bool fr_clock_uses_counter;

/* In nanoseconds; -1 for the clock of a thread that has ended. */
int64_t fr_clock_read(clockid_t clock);

static inline struct timespec fr_timespec(int64_t ns)
{
	return (struct timespec){ ns / FR_SECOND, ns % FR_SECOND };
}

static inline int64_t fr_now(void)
{
	return fr_clock_read(CLOCK_MONOTONIC);
}

/* The first time after `now` in the series of `due`, or in one that starts now if that is 0. Work
 * that keeps its phase so needs one wake-up for all of it. */
static inline int64_t fr_next_period(int64_t due, int64_t now, int64_t period)
{
	return due ? due + ((now - due) / period + 1) * period : now + period;
}

static inline uint64_t fr_counter(void)
{
#if defined(__x86_64__)
	return __builtin_ia32_rdtsc();
#else
	uint64_t value;

	__asm__ volatile("mrs %0, cntvct_el0" : "=r"(value));
	return value;
#endif
}

/* The same as `*at = fr_counter()`, in one instruction less. */
static inline void fr_counter_into(uint64_t *at)
{
#if defined(__x86_64__)
	__asm__ volatile("rdtsc; mov %%eax, %0; mov %%edx, %1"
			 : "=m"(*(uint8_t(*)[4])at), "=m"(((uint8_t(*)[4])at)[1])
			 :
			 : "rax", "rdx");
#else
	*at = fr_counter();
#endif
}

static inline uint64_t fr_ticks(void)
{
	if (FR_LIKELY(atomic_load_explicit(&fr_clock_uses_counter, memory_order_relaxed)))
		return fr_counter();
	return (uint64_t)fr_now() | FR_TICKS_ARE_NANOS;
}

/* The name of the kernel's clock source, or "" if it cannot be read. */
#define FR_CLOCK_SOURCE_MAX 64
void fr_clock_source(char name[FR_CLOCK_SOURCE_MAX]);

/* Follows the kernel's choice. With `first` false it only ever gives the counter up.
 * Returns whether the choice has changed. */
bool fr_clock_choose(bool first);

/* Nanoseconds per count, times 2^32, as last measured: for limits, not for stored times. */
void fr_clock_set_rate(uint64_t rate);
/* Relaxed: any recent value serves. It is set before any event is enabled. */
extern __attribute__((visibility("hidden"))) _Atomic uint64_t fr_clock_rate;

/* Roughly the nanoseconds between two tick values; INT64_MAX if their sources differ. */
static inline int64_t fr_ticks_between(uint64_t from, uint64_t to)
{
	int64_t span = (int64_t)(to - from);
	int64_t rate = (int64_t)atomic_load_explicit(&fr_clock_rate, memory_order_relaxed);

	if (FR_UNLIKELY(((from | to) & FR_TICKS_ARE_NANOS) != 0))
		return from & to & FR_TICKS_ARE_NANOS ? span : INT64_MAX;
	return (int64_t)((__int128)span * rate >> 32);
}

/* CLOCK_REALTIME minus CLOCK_MONOTONIC. It changes only when the wall clock is stepped. */
int64_t fr_clock_wall_offset(void);

void fr_sleep(int64_t ns);

#endif
