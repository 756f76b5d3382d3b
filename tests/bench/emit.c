/* tests/bench/emit.c - see bench.h. What one event costs its thread.
 *
 * Bursts of events alternate with bursts of the floor, so that both see the same machine, and
 * pauses between them let the drain keep up.
 */
#include "bench.h"

#include <pthread.h>
#include <stdio.h>

#define BURSTS 400
#define BURST 10000
#define PAUSE 2000000
#define DEPTH 20

FREC_EVENT(deep, "bench.Deep", FREC_STACK, FREC_U64(counter), FREC_U32(status), FREC_U32(random));

struct series {
	void (*subject)(void);
	void (*floor)(void);
	double subject_ns[BURSTS], floor_ns[BURSTS];
	pthread_barrier_t *together;
};

static void read_counter(void)
{
	for (int i = 0; i < BURST; i++) {
#if defined(__x86_64__)
		__asm__ volatile("rdtsc" ::: "rax", "rdx");
#else
		__asm__ volatile("mrs x0, cntvct_el0" ::: "x0");
#endif
	}
}

static void do_nothing(void)
{
	for (int i = 0; i < BURST; i++)
		__asm__ volatile("" ::: "memory");
}

static void emit_burst(void)
{
	static _Thread_local uint64_t total;
	uint64_t counter = total;

	for (int i = 0; i < BURST; i++)
		emit_three(counter++);
	total = counter;
}

static void disabled_burst(void)
{
	for (unsigned i = 0; i < BURST; i++) {
		FREC_EMIT(three, i, 200, i);
		__asm__ volatile("" ::: "memory");
	}
}

static double time_one(void (*burst)(void))
{
	int64_t began = now();

	burst();
	return (double)(now() - began) / BURST;
}

static void *measure(void *argument)
{
	struct series *series = argument;

	for (int i = 0; i < BURSTS; i++) {
		if (series->together)
			pthread_barrier_wait(series->together);
		series->floor_ns[i] = time_one(series->floor);
		series->subject_ns[i] = time_one(series->subject);
		pause_ns(PAUSE);
	}
	return NULL;
}

static const char *verdict(const char *type, int64_t expected)
{
	return recorded(type) == expected ? "" : " (does not count: events were lost)";
}

void bench_emit(void)
{
	for (unsigned threads = 1; threads <= 2; threads++) {
		static struct series all[2];
		double subject = 0, floor = 0;
		pthread_barrier_t together;
		pthread_t ids[2];

		begin_recording("");
		pthread_barrier_init(&together, NULL, threads);
		for (unsigned i = 0; i < threads; i++) {
			all[i] = (struct series){ emit_burst, read_counter, .together = &together };
			pthread_create(&ids[i], NULL, measure, &all[i]);
		}
		for (unsigned i = 0; i < threads; i++) {
			pthread_join(ids[i], NULL);
			subject += median(all[i].subject_ns, BURSTS) / threads;
			floor += median(all[i].floor_ns, BURSTS) / threads;
		}
		end_recording();
		row(threads == 1 ? "Emit, 1 thread" : "Emit, 2 threads", "1.4 x floor",
		    "%.2f x floor (%.1f ns, floor %.1f ns)%s", subject / floor, subject, floor,
		    verdict("bench.Three", (int64_t)threads * BURSTS * BURST));
	}
}

void bench_disabled(void)
{
	static struct series series = { .subject = disabled_burst, .floor = do_nothing };

	begin_recording("disable=bench.*");
	measure(&series);
	end_recording();
	row("A disabled event", "1 ns over empty loop", "%.2f ns over",
	    median(series.subject_ns, BURSTS) - median(series.floor_ns, BURSTS));
}

static __attribute__((noinline)) void descend(int depth)
{
	if (depth > 1)
		descend(depth - 1);
	else
		for (unsigned i = 0; i < BURST; i++)
			FREC_EMIT(deep, i, 200, i);
	__asm__ volatile("" ::: "memory");
}

/* Four more frames: this one, measure(), and two that start the thread. */
static void stack_burst(void)
{
	descend(DEPTH - 4);
	__asm__ volatile("" ::: "memory");
}

void bench_stack(void)
{
	static struct series series = { .subject = stack_burst, .floor = read_counter };
	double subject;
	pthread_t thread;

	begin_recording("");
	pthread_create(&thread, NULL, measure, &series);
	pthread_join(thread, NULL);
	end_recording();
	subject = median(series.subject_ns, BURSTS);
	row("With a 20-frame stack seen before", "300 ns", "%.0f ns (%.1f x floor)%s", subject,
	    subject / median(series.floor_ns, BURSTS), verdict("bench.Deep", BURSTS * BURST));
}
