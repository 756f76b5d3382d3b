/* tests/unit/test_buffers.c - how an arena's buffers are split, reused, stolen and joined. */
#include "tests/unit/unit.h"

#include "storage/buffer.h"
#include "storage/hook.h"
#include "storage/record.h"

#include <stdlib.h>
#include <string.h>

#define LARGEST (FR_ORDERS - 1)
#define UNITS_MAX 1024

static struct fr_arena arena;
static struct fr_growth growth;
static const struct fr_author author = { 7, 77, "someone" };
static bool pinned_while_stolen;

long fr_hook(const char *name)
{
	if (!strcmp(name, "buffer.stolen"))
		pinned_while_stolen = fr_buffers_scavenge(&arena, 1);
	return 0;
}

static int make_arena(void **state)
{
	(void)state;
	memset(&growth, 0, sizeof(growth));
	return fr_arena_format(&arena, fr_pages_alloc(FR_ARENA_MIN), FR_ARENA_MIN, &growth) ||
	       arena.units > UNITS_MAX;
}

static int free_arena(void **state)
{
	(void)state;
	fr_pages_free(arena.header, arena.size);
	return 0;
}

static bool try_acquire(unsigned wanted, unsigned least, uint8_t lane, uint64_t generation,
			struct fr_handle *handle)
{
	return fr_buffer_acquire(
		&arena, &(struct fr_buffer_wish){ wanted, least, lane, &author, generation, 1 },
		handle);
}

static struct fr_handle acquire(unsigned order, uint64_t generation)
{
	struct fr_handle handle;

	assert_true(try_acquire(order, order, 0, generation, &handle));
	return handle;
}

static void drain(struct fr_handle handle)
{
	fr_buffer_retire(&arena, handle);
	assert_true(fr_buffer_claim(&arena, &handle));
	fr_buffer_free(&arena, handle);
}

static uint64_t lost(void)
{
	struct fr_loss_kind kind;
	uint64_t total = 0;

	for (int i = 0; i < FR_LOSSES; i++)
		total += fr_loss_count(&arena.header->losses[i], &kind);
	return total;
}

static void buffers_never_overlap_and_all_join_up_again(void **state)
{
	static struct fr_handle held[UNITS_MAX];
	static bool used[UNITS_MAX];
	unsigned short seed[3] = { 4, 5, 6 };
	size_t count = 0;

	(void)state;
	for (int step = 0; step < 50000 || count; step++) {
		bool take = step < 50000 && nrand48(seed) % 100 < (step / 5000 % 2 ? 40 : 60);
		unsigned order = (unsigned)nrand48(seed) % FR_ORDERS;
		struct fr_handle handle;

		if (take && try_acquire(order, 0, 0, 1, &handle)) {
			held[count++] = handle;
		} else if (!take && count) {
			size_t which = (size_t)nrand48(seed) % count;

			handle = held[which];
			held[which] = held[--count];
			drain(handle);
		} else {
			continue;
		}
		for (uint32_t i = 0; i < fr_order_units(fr_buffer_order(handle.word)); i++) {
			assert_true(handle.unit + i < arena.units && used[handle.unit + i] != take);
			used[handle.unit + i] = take;
		}
	}
	for (uint32_t unit = 0; unit < arena.units; unit += FR_BLOCK_UNITS)
		acquire(LARGEST, 1);
	assert_int_equal(lost(), 0);
}

static void the_buffer_that_rested_longest_goes_first(void **state)
{
	(void)state;
	fr_buffers_grow(&arena, UNITS_MAX);
	for (uint32_t i = 0; i < 3 * arena.units; i += FR_BLOCK_UNITS) {
		struct fr_handle handle = acquire(LARGEST, 1);

		assert_int_equal(handle.unit, i % arena.units);
		drain(handle);
	}
}

static void small_buffers_leave_room_for_a_large_event(void **state)
{
	(void)state;
	for (uint32_t i = 0; i < arena.units - FR_BLOCK_UNITS; i++)
		assert_int_equal(fr_buffer_order(acquire(0, 1).word), 0);
	acquire(LARGEST, 1);
}

static void fill_all(struct fr_handle *handles, uint64_t first_generation)
{
	for (uint32_t i = 0; i < arena.units / FR_BLOCK_UNITS; i++) {
		handles[i] = acquire(LARGEST, i ? 2 : first_generation);
		fr_buffer_at(&arena, handles[i].unit)->written = (i + 10) * FR_ONE_EVENT;
		fr_buffer_retire(&arena, handles[i]);
	}
}

static void the_oldest_unclaimed_buffer_is_stolen_and_its_undrained_events_counted(void **state)
{
	struct fr_handle handles[UNITS_MAX / FR_BLOCK_UNITS] = { 0 };

	(void)state;
	fill_all(handles, 2);
	assert_true(fr_buffer_claim(&arena, &handles[0]));
	fr_tally_propose(&fr_buffer_at(&arena, handles[1].unit)->drained, 4 * FR_ONE_EVENT, 0);
	assert_int_equal(acquire(LARGEST, 2).unit, handles[1].unit);
	assert_int_equal(lost(), 11 - 4);
	assert_false(fr_buffer_claim(&arena, &handles[1]));
}

/* Salvage would still read it, and with it the labels and stacks of that generation. */
static void a_buffer_that_is_being_stolen_pins_its_generation(void **state)
{
	struct fr_handle handles[UNITS_MAX / FR_BLOCK_UNITS] = { 0 };

	(void)state;
	fill_all(handles, 1);
	acquire(LARGEST, 2);
	assert_true(pinned_while_stolen);
	assert_false(fr_buffers_scavenge(&arena, 1));
}

static void the_arena_grows_with_use_up_to_its_limit_and_shrinks_again(void **state)
{
	struct fr_handle handles[5], more;

	(void)state;
	assert_int_equal(fr_buffers_size(&arena), FR_BLOCK_SIZE);
	fr_buffers_allow(&arena, 4 * FR_BLOCK_SIZE);
	for (size_t round = 0; round < 2; round++) {
		for (size_t i = 0; i < FR_COUNT(handles); i++) {
			handles[i] = acquire(LARGEST, 1);
			assert_int_equal(fr_buffers_size(&arena),
					 FR_MAX(i + 1, round + 1) * FR_BLOCK_SIZE);
		}
		assert_false(try_acquire(LARGEST, LARGEST, 0, 1, &more));
		fr_buffer_at(&arena, handles[4].unit)->records[0] = 42;
		for (size_t i = 0; i < 4; i++)
			drain(handles[i]);
		fr_buffers_shrink(&arena, 0);
		/* The first, the one that is never split, and the one in use. */
		assert_int_equal(fr_buffers_size(&arena), 3 * FR_BLOCK_SIZE);
		assert_int_equal(fr_buffer_at(&arena, handles[4].unit)->records[0], 42);
		drain(handles[4]);
		fr_buffers_shrink(&arena, 0);
	}
	assert_int_equal(atomic_load(&growth.reached), 5);
}

static void the_lane_with_most_full_buffers_pays_and_its_loss_has_the_types(void **state)
{
	struct fr_handle handle, flooders_first = { 0 };
	uint64_t by_type[2] = { 0 };

	(void)state;
	for (uint32_t i = 0; i < arena.units / FR_BLOCK_UNITS; i++) {
		struct fr_buffer *buffer;

		assert_true(try_acquire(LARGEST, LARGEST, i < 2 ? 1 : 2, 1, &handle));
		buffer = fr_buffer_at(&arena, handle.unit);
		for (uint32_t event = 0; event < 10; event++)
			((uint64_t *)buffer->records)[2 * event] =
				fr_record_head(event < 7 ? 5 : 6, 2, 0);
		buffer->written = 10 * (FR_ONE_EVENT + 16);
		fr_buffer_retire(&arena, handle);
		if (i == 2)
			flooders_first = handle;
	}
	assert_true(try_acquire(LARGEST, LARGEST, 1, 1, &handle));
	assert_int_equal(handle.unit, flooders_first.unit);
	for (int i = 0; i < FR_LOSSES; i++) {
		struct fr_loss_kind kind;
		uint64_t count = fr_loss_count(&arena.header->losses[i], &kind);

		if (count) {
			assert_in_range(kind.type, 5, 6);
			by_type[kind.type - 5] += count;
		}
	}
	assert_int_equal(by_type[0], 7);
	assert_int_equal(by_type[1], 3);
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, make_arena, free_arena)
	const struct CMUnitTest tests[] = {
		TEST(buffers_never_overlap_and_all_join_up_again),
		TEST(the_buffer_that_rested_longest_goes_first),
		TEST(small_buffers_leave_room_for_a_large_event),
		TEST(the_oldest_unclaimed_buffer_is_stolen_and_its_undrained_events_counted),
		TEST(the_arena_grows_with_use_up_to_its_limit_and_shrinks_again),
		TEST(the_lane_with_most_full_buffers_pays_and_its_loss_has_the_types),
		TEST(a_buffer_that_is_being_stolen_pins_its_generation),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
