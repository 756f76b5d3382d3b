/* tests/bench/bench.h - what the benchmarks share. They use only the public API and recctl, and
 * read each recording back: a run that lost events does not count.
 *
 * Threads: the main thread calls all of these.
 */
#ifndef BENCH_H
#define BENCH_H

#include <flightrec.h>

FREC_EVENT(three, "bench.Three", FREC_INSTANT, FREC_U64(counter), FREC_U32(status),
	   FREC_U32(random));

/* Drawn beforehand, so that only emitting is timed. Too many for LZ4 to see them repeat. */
extern struct input {
	uint16_t status;
	uint16_t random;
} inputs[1 << 16];

/* A counter, one of a few status codes, and a random 16-bit number. */
static inline void emit_three(uint64_t counter)
{
	FREC_EMIT(three, counter, inputs[(uint16_t)counter].status,
		  inputs[(uint16_t)counter].random);
}

extern const char *recctl;
extern char repository[];

int64_t clock_ns(int clock);
int64_t now(void);
void pause_ns(int64_t ns);
double median(double *values, size_t count);

/* In an empty repository; `settings` are added to the defaults. */
void begin_recording(const char *settings);
void end_recording(void);

/* The one number that the SQL gives. */
int64_t ask(const char *sql);
int64_t recorded(const char *type);

/* Runs a command to its end, and exits if that fails. Returns the first number that it prints. */
int64_t run(const char *const *argv);

void row(const char *what, const char *goal, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

void bench_disabled(void);
void bench_dump(void);
void bench_frozen(void);
void bench_idle(void);
void bench_threads(void);
void bench_scale(void);

#endif
