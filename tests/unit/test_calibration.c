/* tests/unit/test_calibration.c - counts become times, on a made-up machine whose clock is bent. */
#include "tests/unit/unit.h"

#include "storage/calibration.h"

#include <stdlib.h>

#define START_COUNT UINT64_C(1000000000000)

/* A 2.5 GHz counter, whose first measurement was 150 parts in a million off. */
static struct fr_calibration started(void)
{
	return (struct fr_calibration){
		.segments = { { { START_COUNT, 0 }, (uint64_t)(0.4 * 1.00015 * 4294967296.0) } },
		.settled = START_COUNT,
		.baseline = 200 * FR_MICROSECOND,
	};
}

static void times_follow_a_slewing_clock_and_never_run_backwards(void **state)
{
	struct fr_calibration calibration = started();
	unsigned short seed[3] = { 1, 2, 3 };
	uint64_t count = START_COUNT;
	double ns = 0, slew = 0;
	int64_t latest = 0;

	(void)state;
	for (int flush = 0; flush < 20000; flush++) {
		uint64_t span = 1 + (uint64_t)(erand48(seed) * (flush % 3 ? 1e7 : 2.5e9));
		int64_t settled = fr_calibration_ns(&calibration, count);
		double rate;

		if (flush % 100 == 0)
			slew = (erand48(seed) - 0.5) * 1e-3;
		rate = 0.4 * (1 + slew);
		fr_calibration_update(
			&calibration,
			(struct fr_clock_sample){ count + span, (int64_t)(ns + (double)span * rate +
									  erand48(seed) * 60) });
		assert_int_equal(fr_calibration_ns(&calibration, count), settled);
		for (uint64_t part = 1; part <= 4; part++) {
			uint64_t since = span * part / 4;
			int64_t time = fr_calibration_ns(&calibration, count + since);

			assert_true(time >= latest);
			assert_true(llabs(time - (int64_t)(ns + (double)since * rate)) < 5000);
			latest = time;
		}
		count += span;
		ns += (double)span * rate;
	}
}

static void a_counter_that_is_reset_or_jumps_is_followed_at_once(void **state)
{
	static const uint64_t after_suspend[] = { 5000, START_COUNT * 50 };

	(void)state;
	for (int i = 0; i < 2; i++) {
		struct fr_calibration calibration = started();

		fr_calibration_update(&calibration,
				      (struct fr_clock_sample){ after_suspend[i], FR_SECOND });
		assert_in_range(fr_calibration_ns(&calibration, after_suspend[i] + 2500000),
				FR_SECOND + FR_MILLISECOND - 1000,
				FR_SECOND + FR_MILLISECOND + 1000);
	}
}

static void a_count_from_a_processor_that_lags_is_only_a_little_early(void **state)
{
	struct fr_calibration calibration = started();

	(void)state;
	assert_in_range(-fr_calibration_ns(&calibration, START_COUNT - 250), 99, 101);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(times_follow_a_slewing_clock_and_never_run_backwards),
		cmocka_unit_test(a_counter_that_is_reset_or_jumps_is_followed_at_once),
		cmocka_unit_test(a_count_from_a_processor_that_lags_is_only_a_little_early),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
