/* tests/bench/costs.c - a program that knows nothing of flightrec, and times what profilers do to
 * it. Usage: costs start | gaps [signal] | heap | lock. It prints nanoseconds. */
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

#define SECOND INT64_C(1000000000)
#define GAPS_MAX 100000
#define GAP_LEAST 1000
#define DEPTH 20
#define ROUNDS 201
#define BURST 2000

static double values[GAPS_MAX], others[ROUNDS];

static int64_t clock_ns(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return time.tv_sec * SECOND + time.tv_nsec;
}

static int by_value(const void *a, const void *b)
{
	return (*(const double *)a > *(const double *)b) -
	       (*(const double *)a < *(const double *)b);
}

static double median(double *all, size_t count)
{
	qsort(all, count, sizeof(*all), by_value);
	return all[count / 2];
}

/* The loop only reads the clock, so a gap is the kernel's tick and whatever came with it. */
static __attribute__((noinline)) size_t watch(int depth, int64_t span)
{
	int64_t last = clock_ns(CLOCK_MONOTONIC), end = last + span;
	size_t count = depth ? watch(depth - 1, span) : 0;

	while (!depth && last < end && count < GAPS_MAX) {
		int64_t now = clock_ns(CLOCK_MONOTONIC);

		if (now - last > GAP_LEAST)
			values[count++] = (double)(now - last);
		last = now;
	}
	__asm__ volatile("" : "+r"(count));
	return count;
}

static int64_t cpu_of_other_threads(void)
{
	return clock_ns(CLOCK_PROCESS_CPUTIME_ID) - clock_ns(CLOCK_THREAD_CPUTIME_ID);
}

static void do_nothing(int number)
{
	(void)number;
}

/* The median gap, and the other threads' time for each gap. */
static void gaps(int with_signal)
{
	int64_t before;
	size_t count;

	if (with_signal) {
		signal(SIGPROF, do_nothing);
		setitimer(ITIMER_PROF, &(struct itimerval){ { 0, 1000 }, { 0, 1000 } }, NULL);
	}
	watch(DEPTH, 3 * SECOND / 2);
	before = cpu_of_other_threads();
	count = watch(DEPTH, 3 * SECOND);
	before = cpu_of_other_threads() - before;
	printf("%.0f %.0f\n", median(values, count), (double)before / (double)count);
}

/* A call that takes and one that gives back; the lock's ignore the size and return a number. */
struct pair {
	void *(*take)(uintptr_t);
	void (*give)(void *);
};

static double burst(struct pair pair, void *lock)
{
	int64_t began = clock_ns(CLOCK_MONOTONIC);

	for (int i = 0; i < BURST; i++) {
		void *block = pair.take(lock ? (uintptr_t)lock : 32);

		pair.give(lock ? lock : block);
	}
	return (double)(clock_ns(CLOCK_MONOTONIC) - began) / BURST;
}

static void *rest(void *unused)
{
	for (;;)
		pause();
	return unused;
}

/* The pair as the program gets it, and glibc's own, by turns. The median has no sample in it. */
static void compare(const char *take, const char *give, void *lock)
{
	void *libc = dlopen("libc.so.6", RTLD_NOW);
	struct pair hooked = { dlsym(RTLD_DEFAULT, take), dlsym(RTLD_DEFAULT, give) };
	struct pair bare = { dlsym(libc, take), dlsym(libc, give) };
	pthread_t thread;

	/* glibc skips its atomic instructions until there is a second thread. */
	pthread_create(&thread, NULL, rest, NULL);
	for (int64_t end = clock_ns(CLOCK_MONOTONIC) + SECOND / 4; clock_ns(CLOCK_MONOTONIC) < end;)
		burst(hooked, lock);
	for (int round = 0; round < ROUNDS; round++) {
		values[round] = burst(hooked, lock);
		others[round] = burst(bare, lock);
	}
	printf("%.2f %.2f\n", median(values, ROUNDS), median(others, ROUNDS));
}

int main(int argc, char **argv)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	int64_t now = clock_ns(CLOCK_MONOTONIC);
	const char *what = argc > 1 ? argv[1] : "";

	if (strcmp(what, "gaps") == 0)
		gaps(argc > 2);
	else if (strcmp(what, "heap") == 0)
		compare("malloc", "free", NULL);
	else if (strcmp(what, "lock") == 0)
		compare("pthread_mutex_lock", "pthread_mutex_unlock", &lock);
	else
		printf("%ld\n", now);
	return 0;
}
