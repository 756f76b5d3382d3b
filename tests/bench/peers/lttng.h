/* tests/bench/peers/lttng.h - the tracepoints of lttng.c. LTTng-UST includes this many times. */
#undef LTTNG_UST_TRACEPOINT_PROVIDER
#define LTTNG_UST_TRACEPOINT_PROVIDER bench
#undef LTTNG_UST_TRACEPOINT_INCLUDE
#define LTTNG_UST_TRACEPOINT_INCLUDE "lttng.h"

#if !defined(BENCH_LTTNG_H) || defined(LTTNG_UST_TRACEPOINT_HEADER_MULTI_READ)
#define BENCH_LTTNG_H

#include <lttng/tracepoint.h>

/* clang-format off */
#define NUMBERS                                               \
	lttng_ust_field_integer(uint64_t, counter, counter)   \
	lttng_ust_field_integer(uint32_t, status, status)     \
	lttng_ust_field_integer(uint32_t, random, random)

LTTNG_UST_TRACEPOINT_EVENT(bench, three,
	LTTNG_UST_TP_ARGS(uint64_t, counter, uint32_t, status, uint32_t, random),
	LTTNG_UST_TP_FIELDS(NUMBERS))

LTTNG_UST_TRACEPOINT_EVENT(bench, string,
	LTTNG_UST_TP_ARGS(uint64_t, counter, uint32_t, status, uint32_t, random,
			  const char *, path),
	LTTNG_UST_TP_FIELDS(NUMBERS lttng_ust_field_string(path, path)))
/* clang-format on */

#endif

#include <lttng/tracepoint-event.h>
