/* tests/bench/main.c - see bench.h. Usage: bench RECCTL DIRECTORY [NAME...] */
#include "bench.h"

#include <limits.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

struct input inputs[1 << 16];
const char *recctl;
char repository[PATH_MAX];

static _Noreturn void fail(const char *what)
{
	fprintf(stderr, "bench: %s\n", what);
	exit(1);
}

int64_t clock_ns(int clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return time.tv_sec * 1000000000 + time.tv_nsec;
}

int64_t now(void)
{
	return clock_ns(CLOCK_MONOTONIC);
}

void pause_ns(int64_t ns)
{
	nanosleep(&(struct timespec){ ns / 1000000000, ns % 1000000000 }, NULL);
}

static int by_value(const void *a, const void *b)
{
	return (*(const double *)a > *(const double *)b) -
	       (*(const double *)a < *(const double *)b);
}

double median(double *values, size_t count)
{
	qsort(values, count, sizeof(*values), by_value);
	return values[count / 2];
}

int64_t run(const char *const *argv)
{
	posix_spawn_file_actions_t actions;
	char output[4096] = "";
	int ends[2], status;
	size_t size = 0;
	pid_t child;

	if (pipe(ends) || posix_spawn_file_actions_init(&actions) ||
	    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO) ||
	    posix_spawnp(&child, argv[0], &actions, NULL, (char *const *)argv, environ))
		fail(argv[0]);
	close(ends[1]);
	for (ssize_t got; (got = read(ends[0], output + size, sizeof(output) - 1 - size)) > 0;)
		size += (size_t)got;
	close(ends[0]);
	posix_spawn_file_actions_destroy(&actions);
	if (waitpid(child, &status, 0) < 0 || status)
		fail(argv[0]);
	return strtoll(output + strcspn(output, "0123456789"), NULL, 10);
}

static void remove_repository(void)
{
	run((const char *[]){ "rm", "-rf", repository, NULL });
}

void begin_recording(const char *settings)
{
	char text[2 * PATH_MAX];

	remove_repository();
	snprintf(text, sizeof(text), "dir=\"%s\",%s", repository, settings);
	if (frec_start(text))
		fail(frec_error());
}

void end_recording(void)
{
	if (frec_stop())
		fail(frec_error());
}

int64_t ask(const char *sql)
{
	return run((const char *[]){ recctl, "query", repository, sql, "--format", "csv", NULL });
}

int64_t recorded(const char *type)
{
	char sql[256];

	snprintf(sql, sizeof(sql), "SELECT sum(count) AS n FROM chunk_events WHERE type = '%s'",
		 type);
	return ask(sql);
}

void row(const char *what, const char *goal, const char *format, ...)
{
	va_list arguments;

	printf("%-34s %-22s ", what, goal);
	va_start(arguments, format);
	vprintf(format, arguments);
	va_end(arguments);
	puts("");
	fflush(stdout);
}

int main(int argc, char **argv)
{
	/* Idle first, while the process has not yet grown for any other reason. */
	static const struct {
		const char *name;
		void (*run)(void);
	} benchmarks[] = {
		{ "idle", bench_idle },	      { "disabled", bench_disabled },
		{ "dump", bench_dump },	      { "frozen", bench_frozen },
		{ "threads", bench_threads }, { "scale", bench_scale },
	};

	if (argc < 3)
		fail("usage: bench RECCTL DIRECTORY [NAME...]");
	for (size_t i = 0; i < sizeof(inputs) / sizeof(*inputs); i++) {
		static const uint16_t codes[] = { 200, 200, 404, 500 };

		inputs[i] = (struct input){ codes[lrand48() % 4], (uint16_t)lrand48() };
	}
	recctl = argv[1];
	snprintf(repository, sizeof(repository), "%s/bench-repository", argv[2]);
	row("What", "Goal", "Measured");
	for (size_t i = 0; i < sizeof(benchmarks) / sizeof(*benchmarks); i++) {
		bool chosen = argc == 3;

		for (int k = 3; k < argc; k++)
			chosen |= !strcmp(argv[k], benchmarks[i].name);
		if (chosen)
			benchmarks[i].run();
	}
	remove_repository();
	return 0;
}
