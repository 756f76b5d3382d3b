/* tests/e2e/subject/main.c - see subject.h. */
#include "subject.h"

#include <errno.h>
#include <time.h>

char **arguments;

void fail(const char *condition, int line)
{
	fprintf(stderr, "line %d: not true: %s (errno %d)\n", line, condition, errno);
	exit(1);
}

int64_t clock_ns(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return time.tv_sec * 1000 * MS + time.tv_nsec;
}

/* Reading this clock lets the scheduler in, which would keep the thread away from the tick. */
void burn(int64_t ns)
{
	int64_t end = clock_ns(CLOCK_THREAD_CPUTIME_ID) + ns;

	for (int64_t left = ns; left > 0; left = end - clock_ns(CLOCK_THREAD_CPUTIME_ID))
		for (int64_t until = clock_ns(CLOCK_MONOTONIC) + left;
		     clock_ns(CLOCK_MONOTONIC) < until;)
			for (volatile int i = 0; i < 1000; i++)
				;
}

void nap(int64_t ns)
{
	struct timespec left = { ns / (1000 * MS), ns % (1000 * MS) };

	while (nanosleep(&left, &left) != 0)
		;
}

pthread_t spawn(void *(*run)(void *), void *argument)
{
	pthread_attr_t attributes;
	pthread_t thread;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, 256 * 1024);
	REQUIRE(pthread_create(&thread, &attributes, run, argument) == 0);
	return thread;
}

void meet(const char *line)
{
	char byte = 0;

	dprintf(STDOUT_FILENO, "%s\n", line);
	while (byte != '\n')
		if (TEMP_FAILURE_RETRY(read(STDIN_FILENO, &byte, 1)) != 1)
			exit(0);
}

int main(int argc, char **argv)
{
	static const struct scene *const tables[] = { habit_scenes,   heap_scenes,   lock_scenes,
						      process_scenes, signal_scenes, timer_scenes };
	long numbers[4] = { 0 };

	REQUIRE(argc > 1);
	arguments = argv;
	for (int i = 2; i < argc && i < 6; i++)
		numbers[i - 2] = strtol(argv[i], NULL, 10);
	for (size_t i = 0; i < sizeof(tables) / sizeof(void *); i++) {
		for (const struct scene *scene = tables[i]; scene->name; scene++) {
			if (strcmp(scene->name, argv[1]) == 0) {
				scene->play(numbers);
				return 0;
			}
		}
	}
	fail("there is such a scene", __LINE__);
}
