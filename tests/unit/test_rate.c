/* tests/unit/test_rate.c - the rate limit, at readings of the clock that the test chooses. */
#include "tests/unit/unit.h"

#include "checkpoint/emit.h"
#include "storage/lane.h"

#define LIMIT 3
#define ONE_NS_A_COUNT (UINT64_C(1) << 32)
#define SECOND ((uint64_t)FR_SECOND)
#define UPTIME (SECOND * 86400 * 100)

static struct fr_arena arena;
static struct fr_growth growth;
static frec_event *event;

static int start(void **state)
{
	static struct fr_rules rules;

	(void)state;
	if (frec_define("app.Limited", FREC_INSTANT, "", &event) ||
	    fr_rules_add(&rules, "app.*", FR_RULE_RATE, LIMIT))
		return -1;
	fr_arena_format(&arena, fr_pages_alloc(FR_ARENA_MIN), FR_ARENA_MIN, &growth);
	fr_epoch_open(&arena);
	fr_registry_apply(&rules);
	return 0;
}

static int forget_window(void **state)
{
	(void)state;
	fr_registry_attach(&arena);
	fr_clock_set_rate(ONE_NS_A_COUNT);
	return 0;
}

/* How many of ten events at that moment get through. */
static uint64_t admitted_at(uint64_t ticks)
{
	struct fr_type *type = (struct fr_type *)(arena.types + event->offset);
	uint64_t before = type->throttled.total;

	for (int i = 0; i < 10; i++)
		fr_emit_at(event, NULL, 0, NULL, ticks);
	return 10 - (type->throttled.total - before);
}

static void each_second_admits_the_limit_on_either_clock(void **state)
{
	const uint64_t starts[] = { UPTIME, 2 * UPTIME | FR_TICKS_ARE_NANOS };

	(void)state;
	for (size_t i = 0; i < FR_COUNT(starts); i++) {
		assert_int_equal(admitted_at(starts[i]), LIMIT);
		assert_int_equal(admitted_at(starts[i] + SECOND / 100 * 99), 0);
		assert_int_equal(admitted_at(starts[i] + SECOND / 100 * 101), LIMIT);
		/* A thread that read the clock before the one that opened the window. */
		assert_int_equal(admitted_at(starts[i] + SECOND / 100 * 99), 0);
	}
}

static void measuring_the_counter_again_neither_opens_a_window_nor_prolongs_one(void **state)
{
	const uint64_t one_in_a_million = ONE_NS_A_COUNT / 1000000;

	(void)state;
	assert_int_equal(admitted_at(UPTIME), LIMIT);
	fr_clock_set_rate(ONE_NS_A_COUNT + one_in_a_million);
	assert_int_equal(admitted_at(UPTIME + SECOND / 10), 0);
	fr_clock_set_rate(ONE_NS_A_COUNT - one_in_a_million / 10);
	assert_int_equal(admitted_at(UPTIME + SECOND / 10 * 11), LIMIT);
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup(name, forget_window)
	const struct CMUnitTest tests[] = {
		TEST(each_second_admits_the_limit_on_either_clock),
		TEST(measuring_the_counter_again_neither_opens_a_window_nor_prolongs_one),
	};

	return cmocka_run_group_tests(tests, start, NULL);
}
