/* tests/bench/peers/subject.h - one recorder, as subject.c drives it. flightrec.c and lttng.c each
 * supply these; Subject.java is all of it for the JDK.
 *
 * Threads: any may run a shape.
 */
#ifndef SUBJECT_H
#define SUBJECT_H

#include <stdint.h>

#define TEXT_LENGTH 24
#define VARIETY_MAX 4096

/* Drawn beforehand, so that only emitting is timed. Too many for LZ4 to see them repeat. */
extern struct input {
	uint16_t status;
	uint16_t random;
} inputs[1 << 16];
/* Below `variety`: which type, string or stack. */
extern uint16_t picks[1 << 16];

extern char texts[VARIETY_MAX][TEXT_LENGTH + 1];
extern unsigned variety;

/* Emits the events whose counters are from `first` up to `end`. */
typedef void shape_fn(uint64_t first, uint64_t end);

struct shape {
	const char *name;
	shape_fn *emit;
	shape_fn *baseline; /* what `emit` does besides emitting, if that is worth subtracting */
};

/* Ends with a NULL name. */
extern const struct shape shapes[];

/* Both exit if they fail. */
void start_recording(const struct shape *shape);
void stop_recording(void);

/* A counter, one of a few status codes, and a random 16-bit number. */
#define THREE(counter) \
	counter, inputs[(uint16_t)(counter)].status, inputs[(uint16_t)(counter)].random
#define PICK(counter) picks[(uint16_t)(counter)]

#endif
