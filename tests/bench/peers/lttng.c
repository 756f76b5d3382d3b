/* tests/bench/peers/lttng.c - see subject.h. lttng.sh starts and stops its session. LTTng-UST has
 * no labels, stacks or thresholds. */
#include "subject.h"

/* The linters see this file on machines without the package. */
#if __has_include(<lttng/tracepoint.h>)
#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#include "lttng.h"

static void emit_three(uint64_t first, uint64_t end)
{
	for (uint64_t i = first; i < end; i++)
		lttng_ust_tracepoint(bench, three, THREE(i));
}

static void emit_string(uint64_t first, uint64_t end)
{
	for (uint64_t i = first; i < end; i++)
		lttng_ust_tracepoint(bench, string, THREE(i), texts[PICK(i)]);
}

const struct shape shapes[] = {
	{ "three", emit_three, NULL },
	{ "string", emit_string, NULL },
	{ NULL, NULL, NULL },
};

void start_recording(const struct shape *shape)
{
	(void)shape;
}

void stop_recording(void)
{
}
#endif
