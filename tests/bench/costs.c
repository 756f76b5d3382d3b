/* tests/bench/costs.c - a program that knows nothing of flightrec, and times what profilers do to
 * it. Usage: costs start | sample | signal | heap | lock. It prints nanoseconds. */
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define SECOND INT64_C(1000000000)
#define VALUES_MAX 100000
#define DEPTH 20
#define ROUNDS 201
#define BURST 2000

static double values[VALUES_MAX], others[ROUNDS];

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

/* glibc's other name for it, which no profiler hooks. */
extern int __sigaction(int number, const struct sigaction *action, struct sigaction *before);

static struct sigaction profilers;
static volatile size_t handled;

static void time_handler(int number, siginfo_t *info, void *context)
{
	int64_t began = clock_ns(CLOCK_MONOTONIC);

	profilers.sa_sigaction(number, info, context);
	if (handled < VALUES_MAX)
		values[handled++] = (double)(clock_ns(CLOCK_MONOTONIC) - began);
}

/* Again and again, since a profiler may put its own handler back. */
static void wrap_handler(void)
{
	struct sigaction action;
	int number;

	/* Ours, or else gperftools'. */
	__sigaction(SIGURG, NULL, &action);
	number = action.sa_handler != SIG_DFL ? SIGURG : SIGPROF;
	__sigaction(number, NULL, &action);
	if (action.sa_sigaction == time_handler)
		return;
	profilers = action;
	action.sa_sigaction = time_handler;
	__sigaction(number, &action, NULL);
}

static __attribute__((noinline)) void work(int depth, int64_t span)
{
	int64_t end = clock_ns(CLOCK_MONOTONIC) + span;

	if (depth)
		work(depth - 1, span);
	for (; !depth && clock_ns(CLOCK_MONOTONIC) < end; wrap_handler())
		for (volatile int i = 0; i < 500000; i++)
			;
	__asm__ volatile("");
}

static int64_t cpu_of_other_threads(void)
{
	return clock_ns(CLOCK_PROCESS_CPUTIME_ID) - clock_ns(CLOCK_THREAD_CPUTIME_ID);
}

/* For each signal: the median time in the profiler's handler, and the time of other threads. */
static void sample(void)
{
	int64_t spent;
	size_t count;

	work(DEPTH, 3 * SECOND / 2);
	handled = 0;
	spent = cpu_of_other_threads();
	work(DEPTH, 3 * SECOND);
	spent = cpu_of_other_threads() - spent;
	count = handled;
	handled = VALUES_MAX;
	printf("%.0f %.0f\n", median(values, count), (double)spent / (double)count);
}

static void do_nothing(int number)
{
	(void)number;
}

/* What the kernel takes to send, deliver and return from one. */
static void empty_signal(void)
{
	int64_t began = clock_ns(CLOCK_MONOTONIC);

	signal(SIGURG, do_nothing);
	for (int i = 0; i < VALUES_MAX; i++)
		raise(SIGURG);
	printf("%.0f\n", (double)(clock_ns(CLOCK_MONOTONIC) - began) / VALUES_MAX);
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

	if (strcmp(what, "sample") == 0)
		sample();
	else if (strcmp(what, "signal") == 0)
		empty_signal();
	else if (strcmp(what, "heap") == 0)
		compare("malloc", "free", NULL);
	else if (strcmp(what, "lock") == 0)
		compare("pthread_mutex_lock", "pthread_mutex_unlock", &lock);
	else
		printf("%ld\n", now);
	return 0;
}
