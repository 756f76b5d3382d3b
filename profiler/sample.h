/* profiler/sample.h - emits events of the built-in types.
 *
 * Threads: any.
 * Signals: safe, and errno is kept; but for fr_problem().
 */
#ifndef FR_SAMPLE_H
#define FR_SAMPLE_H

#include "checkpoint/stack.h"
#include "repository/drain/declarations.h"

struct fr_sample {
	enum fr_type_id type;
	uint64_t began, ended;		 /* ticks; `ended` may be 0 */
	const struct fr_author *author;	 /* NULL: the calling thread */
	const struct fr_constant *stack; /* or NULL */
	/* One for each field but the times, the thread and the stack. A float is given as `f`. */
	const frec_value *values;
	uint32_t count;
	uint32_t strings; /* a bit for each value that is a string, of which there may be one */
	uint32_t repeats; /* how many more times */
};

#define FR_VALUES(...)                                 \
	.values = (const frec_value[]){ __VA_ARGS__ }, \
	.count = sizeof((const frec_value[]){ __VA_ARGS__ }) / sizeof(frec_value)

/* A time on CLOCK_MONOTONIC. */
static inline uint64_t fr_ticks_at(int64_t ns)
{
	return (uint64_t)ns | FR_TICKS_ARE_NANOS;
}

void fr_sample_emit(const struct fr_sample *sample);

/* The same, for a caller that has entered its lane. */
void fr_sample_write(struct fr_lane *lane, const struct fr_sample *sample);

/* For a young child, with all signals blocked. False unless the sample is now with its parent. */
bool fr_sample_hand_over(const struct fr_sample *sample);

/* Records a flightrec.Problem, with the errno's text unless `err` is 0. */
void fr_problem(int err, const char *message);

#endif
