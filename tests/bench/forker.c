/* tests/bench/forker.c - the subject of footprint.py.
 *
 * Usage: forker workers | child | first | exit | burst [SETTINGS]
 * With settings it starts a recording. It prints one line of numbers; times are in nanoseconds.
 */
#include <flightrec.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define WORKERS 50
#define CHILDREN 101
/* At 32 bytes each, half of the default memory. */
#define BURST 262144
/* After this, a preloaded program's recording is set up too. */
#define SETTLED_US 150000

FREC_EVENT(request, "bench.Request", FREC_INSTANT, FREC_U64(id), FREC_U32(status), FREC_U32(size));

static bool reports_exit;

static int64_t read_clock(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return time.tv_sec * INT64_C(1000000000) + time.tv_nsec;
}

static void print(int64_t number)
{
	dprintf(STDOUT_FILENO, "%jd ", (intmax_t)number);
}

static int64_t time_events(clockid_t clock, unsigned count)
{
	int64_t began = read_clock(clock);

	for (unsigned i = 0; i < count; i++)
		FREC_EMIT(request, i, 200, i % 1000);
	return read_clock(clock) - began;
}

static void first(void)
{
	print(time_events(CLOCK_MONOTONIC, 1));
}

static void settle(void)
{
	time_events(CLOCK_MONOTONIC, 1);
	usleep(SETTLED_US);
}

static void spawn(void (*job)(void))
{
	pid_t pid = fork();

	if (pid < 0) {
		perror("forker: fork");
		exit(1);
	}
	if (!pid) {
		job();
		exit(0);
	}
}

static void serve_once_and_idle(void)
{
	time_events(CLOCK_MONOTONIC, 1);
	getchar();
}

/* They end with the input. */
static void workers(void)
{
	settle();
	for (int i = 0; i < WORKERS; i++)
		spawn(serve_once_and_idle);
	dprintf(STDOUT_FILENO, "%d\n", WORKERS);
	while (wait(NULL) > 0)
		;
}

static void child(void)
{
	settle();
	for (int i = 0; i < CHILDREN; i++) {
		spawn(first);
		wait(NULL);
	}
}

static void leave(void)
{
	settle();
	reports_exit = true;
}

__attribute__((destructor(101))) static void last_destructor(void)
{
	if (reports_exit)
		print(read_clock(CLOCK_MONOTONIC));
}

/* The count, and the thread's CPU time for each of two bursts. The second finds the arena grown. */
static void burst(void)
{
	print(BURST);
	sleep(2);
	print(time_events(CLOCK_THREAD_CPUTIME_ID, BURST));
	usleep(SETTLED_US);
	print(time_events(CLOCK_THREAD_CPUTIME_ID, BURST));
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} scenes[] = {
		{ "workers", workers }, { "child", child }, { "first", first },
		{ "exit", leave },	{ "burst", burst },
	};

	if (argc > 2 && frec_start(argv[2])) {
		fprintf(stderr, "forker: %s\n", frec_error());
		return 1;
	}
	for (size_t i = 0; argc > 1 && i < sizeof(scenes) / sizeof(*scenes); i++) {
		if (strcmp(argv[1], scenes[i].name) == 0) {
			scenes[i].run();
			return 0;
		}
	}
	fputs("usage: forker workers | child | first | exit | burst [SETTINGS]\n", stderr);
	return 2;
}
