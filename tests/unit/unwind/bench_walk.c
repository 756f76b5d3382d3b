/* tests/unit/unwind/bench_walk.c - times a walk of 20 frames that has been seen before. */
#include "checkpoint/unwind/unwind.h"

#include <stdio.h>
#include <time.h>

#define BATCH 5000

static struct fr_unwinder unwinder;
static fr_frame frames[256];
static struct fr_walk walk = { .frames = frames, .max = 256 };

static double nanoseconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

__attribute__((noinline)) static void take(void)
{
	fr_unwind_caller(&unwinder, __builtin_return_address(0), &walk);
	__asm__ volatile("");
}

__attribute__((noinline)) static void level_0(void)
{
	double best = 1e9;

	for (int batch = 0; batch < 500; batch++) {
		double began = nanoseconds(), each;

		for (int i = 0; i < BATCH; i++)
			take();
		each = (nanoseconds() - began) / BATCH;
		best = each < best ? each : best;
	}
	printf("%u frames: %.0f ns in the best batch\n", walk.count, best);
}

/* Separate functions with frames of different sizes, so that each has a rule of its own. */
#define LEVEL(number, below)                                       \
	__attribute__((noinline)) static void level_##number(void) \
	{                                                          \
		volatile char room[16 * (number)];                 \
		room[0] = 0;                                       \
		level_##below();                                   \
		room[1] = room[0];                                 \
	}

/* clang-format off */
LEVEL(1, 0) LEVEL(2, 1) LEVEL(3, 2) LEVEL(4, 3) LEVEL(5, 4) LEVEL(6, 5) LEVEL(7, 6) LEVEL(8, 7)
LEVEL(9, 8) LEVEL(10, 9) LEVEL(11, 10) LEVEL(12, 11) LEVEL(13, 12) LEVEL(14, 13) LEVEL(15, 14)

int main(void)
{
	if (fr_unwind_init())
		return 1;
	level_15();
	return walk.truncated;
}
/* clang-format on */
