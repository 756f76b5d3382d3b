/* tests/bench/peers/subject.c - see subject.h. Usage: subject SHAPE VARIETY THREADS
 *
 * Answers each line of standard input with one of numbers, and at first with "0" when it is ready:
 *
 *	burst		 nanoseconds an event, and for the floor just before, in each thread
 *	paced RATE COUNT the seconds that it took
 *	tail RATE COUNT	 the median, p99.9 and p99.99 of one emit, in nanoseconds
 *	noise RATE COUNT the same for the floor, which shows what the machine adds
 *	trip		 nanoseconds for a cache line to go to another processor and back
 *	stop		 how many events were emitted
 */
#include "subject.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define SECOND INT64_C(1000000000)
#define BURST 10000
#define THREADS_MAX 64
#define TRIPS 20000
#define TAIL_BINS 100000
/* How far a paced emitter that was held up may catch up. */
#define CATCH_UP (SECOND / 100)

struct input inputs[1 << 16];
uint16_t picks[1 << 16];
char texts[VARIETY_MAX][TEXT_LENGTH + 1];
unsigned variety;

static const struct shape *shape = shapes;
static pthread_barrier_t together;
static struct worker {
	uint64_t emitted;
	double event_ns, floor_ns;
} workers[THREADS_MAX];

static int64_t now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * SECOND + time.tv_nsec;
}

static void read_counter(uint64_t first, uint64_t end)
{
	for (; first < end; first++) {
#if defined(__x86_64__)
		__asm__ volatile("rdtsc" ::: "rax", "rdx");
#else
		__asm__ volatile("mrs x0, cntvct_el0" ::: "x0");
#endif
	}
}

static double time_burst(shape_fn *run, uint64_t first)
{
	int64_t began = now();

	run(first, first + BURST);
	return (double)(now() - began) / BURST;
}

static void burst(struct worker *worker)
{
	pthread_barrier_wait(&together);
	worker->floor_ns = time_burst(read_counter, 0);
	worker->event_ns = time_burst(shape->emit, worker->emitted);
	if (shape->baseline)
		worker->event_ns -= time_burst(shape->baseline, worker->emitted);
	worker->emitted += BURST;
	pthread_barrier_wait(&together);
}

static void *work(void *worker)
{
	for (;;)
		burst(worker);
	return NULL;
}

static void paced(int64_t rate, int64_t count)
{
	int64_t began = now(), due = began;

	for (; count > 0; count -= BURST) {
		int64_t ahead = due - now();

		if (ahead > SECOND / 500)
			nanosleep(&(struct timespec){ ahead / SECOND, ahead % SECOND }, NULL);
		due += BURST * SECOND / rate + (ahead < -CATCH_UP ? -ahead - CATCH_UP : 0);
		shape->emit(workers->emitted, workers->emitted + BURST);
		workers->emitted += BURST;
	}
	printf("%f", (double)(now() - began) / SECOND);
}

/* The clock's reads are fenced, so no part of the emit falls outside them. */
static void tail(shape_fn *run, int64_t rate, int64_t count)
{
	static const double shares[] = { 0.5, 0.999, 0.9999 };
	static uint32_t bins[TAIL_BINS];
	int64_t due = now(), below = 0;

	memset(bins, 0, sizeof(bins));
	for (int64_t i = 0; i < count; i++) {
		uint64_t counter = workers->emitted + (uint64_t)i;
		int64_t began, took;

		while ((began = now()) < due)
			;
		run(counter, counter + 1);
		took = now() - began;
		bins[took < TAIL_BINS ? took : TAIL_BINS - 1]++;
		due = (began - due > CATCH_UP ? began : due) + SECOND / rate;
	}
	for (size_t i = 0, ns = 0; i < sizeof(shares) / sizeof(*shares); i++) {
		while ((double)(below + bins[ns]) < shares[i] * (double)count)
			below += bins[ns++];
		printf("%zu ", ns);
	}
}

static _Alignas(64) atomic_int ball;

static void *play(void *side)
{
	for (int turn = side != NULL; turn < 2 * TRIPS; turn += 2) {
		while (atomic_load_explicit(&ball, memory_order_acquire) != turn)
			;
		atomic_store_explicit(&ball, turn + 1, memory_order_release);
	}
	return NULL;
}

/* On the first two processors that it may use; 0 if there is only one. */
static double round_trip(void)
{
	int64_t began = now();
	pthread_t players[2];
	cpu_set_t allowed;

	if (sched_getaffinity(0, sizeof(allowed), &allowed) || CPU_COUNT(&allowed) < 2)
		return 0;
	ball = 0;
	for (int cpu = 0, side = 0; side < 2; cpu++) {
		pthread_attr_t attributes;
		cpu_set_t one;

		if (!CPU_ISSET(cpu, &allowed))
			continue;
		CPU_ZERO(&one);
		CPU_SET(cpu, &one);
		pthread_attr_init(&attributes);
		pthread_attr_setaffinity_np(&attributes, sizeof(one), &one);
		if (pthread_create(&players[side], &attributes, play, side ? players : NULL))
			exit(1);
		pthread_attr_destroy(&attributes);
		side++;
	}
	pthread_join(players[0], NULL);
	pthread_join(players[1], NULL);
	return (double)(now() - began) / TRIPS;
}

static void draw_inputs(void)
{
	static const uint16_t codes[] = { 200, 200, 404, 500 };

	for (size_t i = 0; i < sizeof(inputs) / sizeof(*inputs); i++) {
		inputs[i] = (struct input){ codes[lrand48() % 4], (uint16_t)lrand48() };
		picks[i] = (uint16_t)(lrand48() % variety);
	}
	for (unsigned i = 0; i < VARIETY_MAX; i++)
		snprintf(texts[i], sizeof(texts[i]), "/api/v1/orders/%04u/view", i);
}

static void obey(char *order, unsigned threads)
{
	char *numbers = order + strcspn(order, " \n");
	int64_t rate = strtoll(numbers, &numbers, 10), count = strtoll(numbers, NULL, 10);
	uint64_t emitted = 0;

	if (!strcmp(order, "burst\n")) {
		burst(workers);
		for (unsigned i = 0; i < threads; i++)
			printf("%f %f ", workers[i].event_ns, workers[i].floor_ns);
	} else if (!strncmp(order, "paced", 5) && rate > 0) {
		paced(rate, count);
	} else if (!strncmp(order, "tail", 4) && rate > 0) {
		tail(shape->emit, rate, count);
		workers->emitted += (uint64_t)count;
	} else if (!strncmp(order, "noise", 5) && rate > 0) {
		tail(read_counter, rate, count);
	} else if (!strcmp(order, "trip\n")) {
		printf("%f", round_trip());
	} else if (!strcmp(order, "stop\n")) {
		stop_recording();
		for (unsigned i = 0; i < threads; i++)
			emitted += workers[i].emitted;
		printf("%ju", (uintmax_t)emitted);
	}
}

int main(int argc, char **argv)
{
	unsigned threads = argc == 4 ? (unsigned)strtoul(argv[3], NULL, 10) : 0;
	pthread_t thread;
	char order[80];

	variety = threads ? (unsigned)strtoul(argv[2], NULL, 10) : 0;
	while (variety && shape->name && strcmp(shape->name, argv[1]) != 0)
		shape++;
	if (!variety || variety > VARIETY_MAX || threads > THREADS_MAX || !shape->name) {
		fputs("usage: subject SHAPE VARIETY THREADS\n", stderr);
		return 2;
	}
	draw_inputs();
	start_recording(shape);
	pthread_barrier_init(&together, NULL, threads);
	for (unsigned i = 1; i < threads; i++)
		if (pthread_create(&thread, NULL, work, &workers[i]))
			return 1;
	for (printf("0"); puts("") >= 0 && !fflush(stdout) && fgets(order, sizeof(order), stdin);)
		obey(order, threads);
	return 0;
}
