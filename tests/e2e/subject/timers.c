/* tests/e2e/subject/timers.c - see subject.h. Threads that work or sleep in known places. */
#include "subject.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/resource.h>

#define THREADS_MAX 8192

static pthread_t threads[THREADS_MAX];
static atomic_bool done;
static int never[2];

#define BURNER(name, tenths)               \
	static NAMED void name(int64_t ns) \
	{                                  \
		burn(ns *(tenths) / 10);   \
		STAY();                    \
	}

BURNER(sixty, 6)
BURNER(thirty, 3)
BURNER(ten, 1)

static void print_cpu_time(void)
{
	struct rusage usage;

	getrusage(RUSAGE_SELF, &usage);
	printf("%ld\n", (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1000000000 +
				(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * 1000);
}

/* shares MS */
static void shares(const long *numbers)
{
	sixty(numbers[0] * MS);
	thirty(numbers[0] * MS);
	ten(numbers[0] * MS);
	print_cpu_time();
}

static NAMED void *work(void *ms)
{
	burn((intptr_t)ms * MS);
	STAY();
	return NULL;
}

/* teams COUNT SIZE MS: one team after the other, each of so many threads that work so long. */
static void teams(const long *numbers)
{
	meet("ready");
	for (long team = 0; team < numbers[0]; team++) {
		for (long i = 0; i < numbers[1]; i++)
			threads[i] = spawn(work, (void *)numbers[2]);
		for (long i = 0; i < numbers[1]; i++)
			pthread_join(threads[i], NULL);
	}
	meet("done");
}

static NAMED void *work_until_done(void *unused)
{
	while (!atomic_load(&done))
		burn(MS);
	return unused;
}

/* waits ROUNDS: takes EINTR for a failure. */
static void waits(const long *numbers)
{
	pthread_t worker = spawn(work_until_done, NULL);
	int epoll = epoll_create1(0);
	struct epoll_event event;

	for (long round = 0; round < numbers[0]; round++) {
		burn(MS / 2);
		REQUIRE(poll(NULL, 0, 1) == 0);
		REQUIRE(epoll_wait(epoll, &event, 1, 1) == 0);
		REQUIRE(nanosleep(&(struct timespec){ 0, MS }, NULL) == 0);
	}
	atomic_store(&done, true);
	pthread_join(worker, NULL);
}

static NAMED void *sleep_in_read(void *unused)
{
	char byte;

	pthread_setname_np(pthread_self(), "sleeper");
	REQUIRE(read(never[0], &byte, 1) == 1);
	return unused;
}

/* sleepers COUNT: afterwards, sees that the host can still have timers. */
static void sleepers(const long *numbers)
{
	timer_t timer;

	REQUIRE(pipe(never) == 0);
	for (long i = 0; i < numbers[0]; i++)
		spawn(sleep_in_read, NULL);
	meet("asleep");
	for (int i = 0; i < 20; i++)
		REQUIRE(timer_create(CLOCK_MONOTONIC, NULL, &timer) == 0);
}

static NAMED void first_bed(void)
{
	sleep(1000);
	STAY();
}

static NAMED void second_bed(void)
{
	for (;;)
		pause();
}

static NAMED void *move_when_woken(void *unused)
{
	first_bed();
	second_bed();
	return unused;
}

static NAMED void *half_asleep(void *unused)
{
	for (;;) {
		for (int64_t end = clock_ns(CLOCK_MONOTONIC) + 37 * MS;
		     clock_ns(CLOCK_MONOTONIC) < end;)
			;
		nap(37 * MS);
	}
	return unused;
}

static void beds(const long *numbers)
{
	(void)numbers;
	spawn(move_when_woken, NULL);
	spawn(half_asleep, NULL);
	meet("ready");
}

const struct scene timer_scenes[] = {
	{ "shares", shares },	  { "teams", teams }, { "waits", waits },
	{ "sleepers", sleepers }, { "beds", beds },   { 0 },
};
