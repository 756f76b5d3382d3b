/* tests/e2e/agent/service.c - stands for a service on any host of a fleet: service HOST STEP...
 *
 * It is built twice, and the NEWER build spends its time differently. With DAYS_AGO set, its
 * wall clock is that far behind.
 */
#include <flightrec.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <time.h>

#ifndef NEWER
#define NEWER 0
#endif

#define KEEP static __attribute__((noinline, used))
#define NO_TAIL_CALL(name) __asm__ volatile("" : : "r"(name) : "memory")
#define SLOW_MS 1100
#define SCATTER_DEPTH 15
#define BLOCK_SIZE 65536

FREC_EVENT(request, "app.Request", FREC_TIMED, FREC_U32(id), FREC_LABEL(path), FREC_U32(status));

static const char *host;
static long days_ago;

int __wrap_uname(struct utsname *names);
int __real_uname(struct utsname *names);

int __wrap_uname(struct utsname *names)
{
	int result = __real_uname(names);

	if (host)
		snprintf(names->nodename, sizeof(names->nodename), "%s", host);
	return result;
}

int __wrap_clock_gettime(clockid_t clock, struct timespec *time);
int __real_clock_gettime(clockid_t clock, struct timespec *time);

int __wrap_clock_gettime(clockid_t clock, struct timespec *time)
{
	int result = __real_clock_gettime(clock, time);

	if (clock == CLOCK_REALTIME)
		time->tv_sec -= days_ago * 86400;
	return result;
}

static long clock_ms(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return time.tv_sec * 1000 + time.tv_nsec / 1000000;
}

static void requests(long count)
{
	static const char *const paths[] = { "/", "/cart", "/search", "/pay" };

	for (long i = 0; i < count; i++) {
		frec_ticks began = FREC_BEGIN(request);

		FREC_END(request, began, (uint32_t)i, paths[i % 4], i % 50 ? 200 : 404);
		if (i % 2000 == 1999)
			nanosleep(&(struct timespec){ .tv_nsec = 1000000 }, NULL);
	}
}

KEEP void await_backend(void)
{
	for (long end = clock_ms(CLOCK_MONOTONIC) + SLOW_MS; clock_ms(CLOCK_MONOTONIC) < end;)
		nanosleep(&(struct timespec){ .tv_nsec = 100000000 }, NULL);
}

static void slow_request(void)
{
	frec_ticks began = FREC_BEGIN(request);

	await_backend();
	FREC_END(request, began, 0, "/slow", 200);
}

#define BURNER(name)                                               \
	KEEP void name(long ms)                                    \
	{                                                          \
		long end = clock_ms(CLOCK_THREAD_CPUTIME_ID) + ms; \
                                                                   \
		while (clock_ms(CLOCK_THREAD_CPUTIME_ID) < end)    \
			for (volatile int i = 0; i < 3000000; i++) \
				;                                  \
		NO_TAIL_CALL(#name);                               \
	}
BURNER(parse)
BURNER(render)

__attribute__((no_sanitize("undefined"))) KEEP void write_wildly(void)
{
	volatile int *volatile nowhere = NULL;

	*nowhere = NEWER; /* NOLINT(clang-analyzer-core.NullDereference) */
}

typedef void turn_fn(long block, int left);
static turn_fn *const turns[2];

/* The stack spells the block's number. */
#define TURN(name)                                                                \
	KEEP void name(long block, int left)                                      \
	{                                                                         \
		if (left)                                                         \
			turns[block >> (left - 1) & 1](block, left - 1);          \
		else                                                              \
			frec_allocated((void *)(block * BLOCK_SIZE), BLOCK_SIZE); \
		NO_TAIL_CALL(#name);                                              \
	}
TURN(left_turn)
TURN(right_turn)
static turn_fn *const turns[2] = { left_turn, right_turn };

static void scatter(long count)
{
	for (long block = 1; block <= count; block++) {
		left_turn(block, SCATTER_DEPTH);
		if (block % 500 == 0)
			nanosleep(&(struct timespec){ .tv_nsec = 1000000 }, NULL);
	}
}

static void take_step(const char *step)
{
	long number = strtol(step + strcspn(step, "0123456789"), NULL, 10);

	if (!strncmp(step, "requests=", 9)) {
		requests(number);
	} else if (!strncmp(step, "scatter=", 8)) {
		scatter(number);
	} else if (!strcmp(step, "slow")) {
		slow_request();
	} else if (!strcmp(step, "work")) {
		parse(NEWER ? 300 : 30);
		render(100);
	} else if (!strcmp(step, "crash")) {
		write_wildly();
	} else {
		puts(step);
		fflush(stdout);
		getchar();
	}
}

int main(int argc, char **argv)
{
	const char *days = getenv("DAYS_AGO");

	days_ago = days ? strtol(days, NULL, 10) : 0;
	host = argv[1];
	if (argc < 2 || frec_start("service=app,stats=off"))
		return 1;
	for (int i = 2; i < argc; i++)
		take_step(argv[i]);
	return frec_stop() != 0;
}
