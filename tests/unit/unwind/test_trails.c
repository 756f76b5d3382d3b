/* tests/unit/unwind/test_trails.c - a stack that is recalled is the one that backtrace() sees. */
#include "checkpoint/unwind/trail.h"
#include "tests/unit/unwind/support.h"

#include <execinfo.h>

#define DEPTH 8
#define ROUTES (1u << DEPTH)
#define NOTES_MAX 1024

static struct fr_trails trails;
/* For each note, a hash of what backtrace() saw when it was made. */
static uint64_t noted[NOTES_MAX];
static unsigned notes, recalled, walked;

NOINLINE static void take(void)
{
	struct fr_walk walk = { .frames = trace.frames, .max = FRAMES_MAX };
	uint32_t *note =
		fr_unwind_or_recall(&unwinder, &trails, __builtin_return_address(0), &walk);
	int count = backtrace(trace.expected, FRAMES_MAX), first = 0;
	uint64_t seen;

	while (trace.expected[first] != __builtin_return_address(0))
		assert_true(++first < count);
	seen = fr_hash(trace.expected + first, (size_t)(count - first) * sizeof(void *));
	if (note && *note) {
		assert_int_equal(noted[*note], seen);
		recalled++;
		return;
	}
	walked++;
	assert_int_equal(walk.count, count - first);
	if (note) {
		assert_true(++notes < NOTES_MAX);
		*note = notes;
		noted[notes] = seen;
	}
}

/* All routes end at the same stack pointer, and differ only in their return addresses. */
NOINLINE static void descend(int depth, unsigned route)
{
	if (!depth) {
		take();
	} else if (route & 1) {
		descend(depth - 1, route / 2);
		__asm__ volatile("nop");
	} else {
		descend(depth - 1, route / 2);
	}
	NO_TAIL_CALL();
}

/* Of variable size, so its caller is found through the frame pointer. Writes no more than it must,
 * so that the words of earlier stacks stay where they were. */
PLAIN static void stretch(size_t size, void (*below)(void))
{
	volatile char room[size];

	room[0] = 0;
	below();
	room[0] = room[0];
}

static volatile size_t inner_size;

PLAIN static void stretch_and_take(void)
{
	stretch(inner_size, take);
	NO_TAIL_CALL();
}

static int forget(void **state)
{
	(void)state;
	fr_trails_clear(&trails);
	notes = 0;
	return 0;
}

/* From one place, and often enough for the rules to be cached. Counts only the last round. */
static void repeat(void (*round)(void))
{
	for (volatile int i = 0; i < 3; i++) {
		recalled = walked = 0;
		round();
	}
}

static void a_few_routes(void)
{
	for (volatile unsigned route = 0; route < 16; route++)
		descend(DEPTH, route * 17);
}

static void stacks_that_differ_in_one_frame_are_told_apart_without_a_walk(void **state)
{
	(void)state;
	repeat(a_few_routes);
	assert_int_equal(recalled, 16);
	assert_int_equal(notes, 16);
}

static void all_routes(void)
{
	for (volatile unsigned route = 0; route < ROUTES; route++)
		descend(DEPTH, route);
}

static void stacks_beyond_the_room_are_walked_and_push_none_out(void **state)
{
	(void)state;
	repeat(all_routes);
	assert_int_equal(recalled, notes);
	assert_in_range(walked, 1, ROUTES - 50);
}

/* Two frames share a fixed amount of room, so only a frame pointer says where the first ends. */
static void share_room(void)
{
	for (inner_size = 256; inner_size <= 1024; inner_size += 256) {
		stretch(2048 - inner_size, stretch_and_take);
		__asm__ volatile("nop");
		stretch(2048 - (inner_size += 64), stretch_and_take);
		inner_size -= 64;
	}
}

static void words_left_over_from_another_stack_are_not_taken_for_this_one(void **state)
{
	(void)state;
	repeat(share_room);
	assert_int_equal(recalled, 8);
	assert_int_equal(notes, 8);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(
			stacks_that_differ_in_one_frame_are_told_apart_without_a_walk, forget),
		cmocka_unit_test_setup(stacks_beyond_the_room_are_walked_and_push_none_out, forget),
		cmocka_unit_test_setup(
			words_left_over_from_another_stack_are_not_taken_for_this_one, forget),
	};

	return cmocka_run_group_tests(tests, set_up_group, tear_down_group);
}
