/* tests/unit/unwind/test_perf_map.c - names of generated code, from a file that keeps changing. */
#include "checkpoint/unwind/perf_map.h"
#include "checkpoint/unwind/ranges.h"
#include "tests/unit/unwind/support.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define NOBODY 65534

static struct fr_perf_map map;
static unsigned reads;
static bool hurried;

long fr_hook(const char *name)
{
	reads += !strcmp(name, "file-read");
	return hurried && !strcmp(name, "perf-map.hurried");
}

static int start_afresh(void **state)
{
	(void)state;
	fr_perf_map_free(&map);
	snprintf(map.path, sizeof(map.path), "%s", scratch_path("perf.map"));
	remove(map.path);
	return 0;
}

static void put(const char *path, const char *mode, const char *text)
{
	FILE *file = fopen(path, mode);

	assert_non_null(file);
	fputs(text, file);
	assert_int_equal(fclose(file), 0);
}

static void append(const char *text)
{
	put(map.path, "a", text);
	fr_perf_map_update(&map);
}

static const char *name_at(uint64_t address)
{
	const char *name = fr_perf_map_name(&map, address);

	return name ? name : "(none)";
}

static void a_line_covers_exactly_its_range(void **state)
{
	(void)state;
	append("7f3a10002000 1c0 compiled handler 12\n");
	assert_string_equal(name_at(0x7f3a10001fff), "(none)");
	assert_string_equal(name_at(0x7f3a10002000), "compiled handler 12");
	assert_string_equal(name_at(0x7f3a100021bf), "compiled handler 12");
	assert_string_equal(name_at(0x7f3a100021c0), "(none)");
}

static void each_way_to_write_a_line_gives_the_same_name(void **state)
{
	const char *lines[] = { "ab00 1f a b\r\n",	     "0x000000000000ab00 0x0000001f a b\n",
				"0XAB00 1F a b\n",	     "  ab00\t 1f \t a b  \n",
				"\357\273\277ab00 1f a b\n", "\n\r\nab00 1f a b\n" };

	for (size_t i = 0; i < FR_COUNT(lines); i++) {
		start_afresh(state);
		append(lines[i]);
		assert_string_equal(name_at(0xab1e), "a b");
	}
}

static void a_bad_line_costs_no_other(void **state)
{
	static char endless[200000] = "1000 10 ";

	(void)state;
	append("1000 10 first\n1000 10\n1000 10 \r\n1000 0 empty\n1000 1g x\n1000,10,x\n-1000 10 "
	       "x\n"
	       "10000000000001000 10 wide\nffffffffffffff00 2000 wraps\n");
	memset(endless + 8, 'x', sizeof(endless) - 9);
	memcpy(endless + 65536, "1000 10 ", 8); /* NOLINT(bugprone-not-null-terminated-result) */
	append(endless);
	append("\n2000 10 last\n");
	assert_string_equal(name_at(0x1000), "first");
	assert_string_equal(name_at(0x2000), "last");
}

static void a_long_name_is_cut_between_characters(void **state)
{
	(void)state;
	append("1000 10 ");
	for (int i = 0; i < 800; i++)
		put(map.path, "a", "\u00e9");
	append("\n");
	assert_int_equal(strlen(name_at(0x1000)), 1022);
}

static void a_half_written_line_waits_for_its_end(void **state)
{
	const char *line = "1000 100 whole\r\n";

	(void)state;
	append("1000 8 old\n");
	for (const char *at = line; *at; at++) {
		assert_string_equal(name_at(0x1000), "old");
		append((char[]){ *at, '\0' });
	}
	assert_string_equal(name_at(0x1000), "whole");
}

static void the_latest_line_over_an_address_wins(void **state)
{
	static uint64_t latest[4096 + 512];
	struct fr_ranges ranges = { 0 };

	(void)state;
	append("1000 300 outer\n1100 100 inner\n");
	assert_string_equal(name_at(0x10ff), "outer");
	assert_string_equal(name_at(0x1100), "inner");
	assert_string_equal(name_at(0x1200), "outer");
	for (uint64_t value = 1; value <= 20000; value++) {
		uint64_t start = next_random() % 4096;
		uint64_t end = start + 1 + next_random() % (value % 64 ? 8 : 512);

		assert_true(fr_ranges_add(&ranges, start, end, value));
		while (start < end)
			latest[start++] = value;
		for (uint64_t at = 0; value % 397 == 0 && at < FR_COUNT(latest); at++)
			assert_int_equal(fr_ranges_find(&ranges, at), latest[at]);
	}
	fr_ranges_free(&ranges);
}

static void a_file_that_is_written_anew_is_read_anew(void **state)
{
	const char *versions[] = { "2000 10 bb\n", "2000 10 c\n", "2000 10 longer\n3000 1 x\n" };

	for (size_t i = 0; i < FR_COUNT(versions); i++) {
		start_afresh(state);
		append("1000 10 aa\n");
		put(map.path, "w", versions[i]);
		assert_string_equal(name_at(0x1000), "(none)");
		assert_true(fr_perf_map_update(&map));
		assert_int_equal(fr_perf_map_find(&map, 0x1000), 0);
		assert_int_equal(name_at(0x2000)[0], versions[i][8]);
		assert_false(fr_perf_map_update(&map));
	}
}

static bool is_believed(void)
{
	fr_perf_map_free(&map);
	fr_perf_map_update(&map);
	return fr_perf_map_find(&map, 0x1000);
}

static void links_and_fifos_are_not_read(void **state)
{
	const char *other = scratch_path("other");

	(void)state;
	put(other, "w", "1000 10 secret\n");
	assert_int_equal(symlink(other, map.path), 0);
	assert_false(is_believed());
	unlink(map.path);
	assert_int_equal(mkfifo(map.path, 0600), 0);
	assert_false(is_believed());
	unlink(map.path);
	assert_int_equal(link(other, map.path), 0);
	assert_false(is_believed());
	unlink(other);
	assert_true(is_believed());
}

static void another_users_file_is_not_read(void **state)
{
	bool by_its_owner;

	(void)state;
	if (geteuid())
		skip();
	append("1000 10 planted\n");
	assert_int_equal(chown(map.path, NOBODY, NOBODY), 0);
	assert_false(is_believed());
	assert_int_equal(chmod(scratch_path(""), 0755), 0);
	assert_int_equal(seteuid(NOBODY), 0);
	by_its_owner = is_believed();
	assert_int_equal(seteuid(0), 0);
	assert_true(by_its_owner);
}

static void only_what_was_added_is_read(void **state)
{
	FILE *file = fopen(map.path, "w");

	(void)state;
	for (unsigned i = 1; i <= 100000; i++)
		fprintf(file, "%x00 80 function number %u\n", i, i);
	fclose(file);
	reads = 0;
	fr_perf_map_update(&map);
	assert_true(reads > 40);
	reads = 0;
	append("100 80 recompiled\n");
	assert_in_range(reads, 1, 4);
	assert_string_equal(name_at(0x100), "recompiled");
	assert_string_equal(name_at(0x200), "function number 2");
}

static void ever_new_ranges_push_out_only_those_that_are_old_and_unused(void **state)
{
	const uint64_t total = 3 * FR_RANGES_MAX;
	struct fr_ranges ranges = { 0 };

	(void)state;
	for (uint64_t i = 1; i <= total; i++) {
		fr_ranges_add(&ranges, 16 * i, 16 * i + 8, i);
		if (i % (FR_RANGES_KEPT / 2) == 0)
			assert_int_equal(fr_ranges_find(&ranges, 16), 1);
		assert_true(ranges.runs.size <= FR_RANGES_MAX * 32);
	}
	assert_int_equal(fr_ranges_find(&ranges, 32), 0);
	for (uint64_t i = total; i > total - FR_RANGES_KEPT + 1; i--)
		assert_int_equal(fr_ranges_find(&ranges, 16 * i), i);
	fr_ranges_free(&ranges);
}

static void of_a_file_of_a_terabyte_the_end_is_read(void **state)
{
	(void)state;
	append("1000 10 first\n");
	if (truncate(map.path, (off_t)1 << 40))
		skip();
	hurried = true;
	append("\n2000 10 last\n");
	hurried = false;
	assert_string_equal(name_at(0x1000), "first");
	assert_string_equal(name_at(0x2000), "last");
}

#define TEST(function) cmocka_unit_test_setup_teardown(function, start_afresh, start_afresh)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_line_covers_exactly_its_range),
		TEST(each_way_to_write_a_line_gives_the_same_name),
		TEST(a_bad_line_costs_no_other),
		TEST(a_long_name_is_cut_between_characters),
		TEST(a_half_written_line_waits_for_its_end),
		TEST(the_latest_line_over_an_address_wins),
		TEST(a_file_that_is_written_anew_is_read_anew),
		TEST(links_and_fifos_are_not_read),
		TEST(another_users_file_is_not_read),
		TEST(only_what_was_added_is_read),
		TEST(ever_new_ranges_push_out_only_those_that_are_old_and_unused),
		TEST(of_a_file_of_a_terabyte_the_end_is_read),
	};

	return cmocka_run_group_tests(tests, set_up_group, tear_down_group);
}
