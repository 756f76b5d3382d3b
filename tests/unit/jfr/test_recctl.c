/* tests/unit/jfr/test_recctl.c - the parts of recctl that need no recording. */
#include "recctl/output/human.h"
#include "recctl/output/table.h"
#include "recctl/range.h"
#include "recctl/rewrite/keys.h"
#include "repository/jfr/reader.h"
#include "storage/distance.h"
#include "storage/error.h"
#include "tests/unit/unit.h"

#include <errno.h>
#include <locale.h>
#include <math.h>
#include <stdlib.h>
#include <time.h>

#define SECOND 1000000000L
#define MINUTE (60 * SECOND)
#define HOUR (60 * MINUTE)
#define NOW (1768478400 * SECOND) /* 2026-01-15 13:00 in Central Europe */

static void times_are_read_as_people_write_them(void **state)
{
	static const struct {
		const char *text;
		int64_t ago;
	} cases[] = {
		{ " NoW ", 0 },
		{ "5m", 5 * MINUTE },
		{ "  5  MIN   Ago ", 5 * MINUTE },
		{ "1.5h", 90 * MINUTE },
		{ "12:03", 57 * MINUTE },
		{ "9:59:20", 3 * HOUR + 40 * SECOND },
		{ "14:00", 23 * HOUR },
		{ "11:00z", HOUR },
		{ "2026-01-15", 13 * HOUR },
		{ "2026-01-15 utc", 12 * HOUR },
		{ "2026-01-15  12:00", HOUR },
		{ "2026-01-15t11:59:59.25Z", SECOND * 3 / 4 },
		{ "2026-01-15T11:59:59,9999999999Z", 1 },
		{ "2026-01-15 06:30:00 -05:30", 0 },
		{ "2025-07-15 14:00", 184 * 24 * HOUR },
	};
	struct range range;

	(void)state;
	for (size_t i = 0; i < FR_COUNT(cases); i++) {
		if (range_parse(cases[i].text, NULL, NOW, &range))
			fail_msg("%s", frec_error());
		assert_int_equal(NOW - range.since, cases[i].ago);
	}
	assert_int_equal(range_parse("12:50", "13:10", NOW, &range), 0);
	assert_int_equal(range.until, NOW + 10 * MINUTE);
	assert_int_equal(range_parse("23:50", "23:55", NOW, &range), 0);
	assert_int_equal(range.until - range.since, 5 * MINUTE);
}

static void a_bad_time_is_refused_with_its_cause(void **state)
{
	static const char *const cases[][2] = {
		{ " ", "empty" },
		{ "5", "add a unit" },
		{ "5 parsecs", "not a duration" },
		{ "1M", "minutes or months" },
		{ "-3 M ago", "minutes or months" },
		{ "1,5h", "ambiguous" },
		{ "soon", "not a time" },
		{ "25:00", "time of day" },
		{ "2:03 pm", "only a zone" },
		{ "03/04/2026", "ambiguous" },
		{ "15-01-26", "YYYY-MM-DD" },
		{ "2026-02-30", "no such date" },
		{ "9999-01-01", "outside the years" },
		{ "2025-10-26 02:30", "clocks went back" },
		{ "2025-03-30 02:30", "clocks went forward" },
		{ "now", "not before" },
	};
	struct range range;

	(void)state;
	for (size_t i = 0; i < FR_COUNT(cases); i++) {
		assert_int_equal(range_parse(cases[i][0], "1s", NOW, &range), -EINVAL);
		if (!strstr(frec_error(), cases[i][1]))
			fail_msg("%s", frec_error());
	}
}

static void amounts_are_given_in_human_units(void **state)
{
	static const int64_t durations[] = { 999, 1000, -12345678, MINUTE - 1, 125 * MINUTE };
	static const uint64_t sizes[] = { 1023, 1536, 200 << 20, UINT64_MAX };
	struct fr_bytes out = { 0 };

	(void)state;
	for (size_t i = 0; i < FR_COUNT(durations); i++, put_char(&out, ' '))
		put_duration(&out, durations[i]);
	for (size_t i = 0; i < FR_COUNT(sizes); i++, put_char(&out, ' '))
		put_size(&out, sizes[i]);
	put_time(&out, -1);
	put_char(&out, '\0');
	assert_string_equal((const char *)out.data,
			    "999ns 1.00us -12.3ms 59.9s 2h05m 1023B 1.50KiB 200MiB 15.9EiB "
			    "1970-01-01 00:59:59.999999");
	fr_bytes_free(&out);
}

static void expect_table(enum table_format format, const char *expected)
{
	static const char *const names[] = { "name", "n", "note" };
	size_t size;
	char *text;
	FILE *stream = open_memstream(&text, &size);
	struct table *table = table_open(stream, format, names, FR_COUNT(names));

	table_string(table, "\u65e5\u672c\u8a9e");
	table_duration(table, -1500);
	table_null(table);
	table_string(table, "=1,\"2\"");
	table_real(table, INFINITY);
	table_string(table, "\x1b\n");
	table_close(table);
	fclose(stream);
	assert_string_equal(text, expected);
	free(text);
}

static void tables_align_by_display_width(void **state)
{
	(void)state;
	expect_table(TABLE_ALIGNED, "name           n  note\n"
				    "\u65e5\u672c\u8a9e   -1.50us  -\n"
				    "=1,\"2\"  Infinity  \\x1b\\n\n");
}

static void csv_defuses_formulas_but_not_negative_numbers(void **state)
{
	(void)state;
	expect_table(TABLE_CSV, "\"name\",\"n\",\"note\"\n"
				"\"\u65e5\u672c\u8a9e\",-1500,\n"
				"\"'=1,\"\"2\"\"\",Infinity,\"\\x1b\n\"\n");
}

static void a_json_table_is_an_array_of_raw_rows(void **state)
{
	(void)state;
	expect_table(TABLE_JSON,
		     "[\n{\"name\":\"\u65e5\u672c\u8a9e\",\"n\":-1500,\"note\":null},\n"
		     "{\"name\":\"=1,\\\"2\\\"\",\"n\":\"Infinity\",\"note\":\"\\u001b\\n\"}\n]\n");
}

static void keys_are_disjoint_stable_and_small(void **state)
{
	static const uint64_t given[] = { 0, 1, 2, 64, FR_JFR_KEY_MAX, 1ul << 31, (1ul << 32) + 1 };
	struct file_type type = { 0 }, fixed = { .name = 1, .fixed_keys = true };
	uint64_t first[3 * FR_COUNT(given)];
	struct keys keys = { 0 };

	(void)state;
	for (size_t i = 0; i < FR_COUNT(first); i++) {
		first[i] = keys_translate(&keys, i % 3, &type, given[i / 3]);
		assert_in_range(first[i], 1, FR_JFR_KEY_MAX);
		for (size_t j = 0; j < i; j++)
			assert_int_not_equal(first[i], first[j]);
	}
	for (size_t i = 0; i < FR_COUNT(first); i++) {
		assert_int_equal(keys_translate(&keys, i % 3, &type, given[i / 3]), first[i]);
		assert_int_equal(keys_translate(&keys, i, &fixed, 4), 4);
	}
	keys_free(&keys);
}

static void distance_counts_a_swap_once_and_ignores_case(void **state)
{
	(void)state;
	assert_int_equal(fr_distance("PRINT", "print"), 0);
	assert_int_equal(fr_distance("pritn", "print"), 1);
	assert_int_equal(fr_distance("kitten", "sitting"), 3);
	assert_int_equal(fr_distance("", "dump"), 4);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(times_are_read_as_people_write_them),
		cmocka_unit_test(a_bad_time_is_refused_with_its_cause),
		cmocka_unit_test(amounts_are_given_in_human_units),
		cmocka_unit_test(tables_align_by_display_width),
		cmocka_unit_test(csv_defuses_formulas_but_not_negative_numbers),
		cmocka_unit_test(a_json_table_is_an_array_of_raw_rows),
		cmocka_unit_test(keys_are_disjoint_stable_and_small),
		cmocka_unit_test(distance_counts_a_swap_once_and_ignores_case),
	};

	setlocale(LC_CTYPE, "C.UTF-8");
	setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", 1);
	tzset();
	return cmocka_run_group_tests(tests, NULL, NULL);
}
