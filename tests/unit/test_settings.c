/* tests/unit/test_settings.c - the grammar of settings, as people type them. */
#include "tests/unit/unit.h"

#include "recorder/settings.h"
#include "repository/io.h"
#include "storage/clock.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define HOUR (3600 * FR_SECOND)

static struct fr_settings settings;
static char top[] = "/tmp/flightrec-test-XXXXXX";

static int enter_directory(void **state)
{
	(void)state;
	return !mkdtemp(top) || chdir(top) || mkdir("etc", 0700);
}

static int remove_directory(void **state)
{
	static const char *const dirs[] = { "etc", top };
	int err = 0;

	(void)state;
	for (size_t i = 0; i < FR_COUNT(dirs); i++) {
		int dir = fr_make_path(dirs[i]);

		fr_empty_dir(dir);
		err |= close(dir) | rmdir(dirs[i]);
	}
	return err;
}

static void write_bytes(const char *path, const char *bytes, size_t size)
{
	int fd = creat(path, 0600);

	assert_int_equal(fr_write_at(fd, bytes, size, 0), 0);
	close(fd);
}

static void write_file(const char *path, const char *text)
{
	write_bytes(path, text, strlen(text));
}

static void parse(const char *text)
{
	fr_settings_init(&settings);
	if (fr_settings_parse(&settings, text, false))
		fail_msg("%s: %s", text, frec_error());
}

static void refused(const char *text, const char *cause)
{
	fr_settings_init(&settings);
	if (fr_settings_parse(&settings, text, false) >= 0)
		fail_msg("%s is accepted", text);
	if (!strstr(frec_error(), cause))
		fail_msg("%s: %s", text, frec_error());
}

static void every_spelling_of_a_duration_means_the_same(void **state)
{
	static const char *const texts[] = {
		"max-age=90m",
		"max-age=1.5h",
		"MAX_AGE = 5400 s ",
		"max-age=1h30m",
		"max-age=1H30M",
		"max-age=90 MIN",
		"max-age=1.5000h",
		"max-age=5400.000s",
		"max-age=1 H 30 Min",
		"max-age=\"90 minutes\"",
		",max-age=5400000ms,\r\n",
		"flush=1s\r\nmax-age=.0625d",
	};

	(void)state;
	for (size_t i = 0; i < FR_COUNT(texts); i++) {
		parse(texts[i]);
		assert_int_equal(settings.numbers[FR_KEY_MAX_AGE], 5400 * FR_SECOND);
	}
}

static void every_spelling_of_a_size_means_the_same(void **state)
{
	static const char *const texts[] = { "memory=64M",     "memory=64MiB",	"memory=64mb",
					     "Memory=64 MB",   "memory=65536k", "memory=0.0625G",
					     "memory=67108864" };

	(void)state;
	for (size_t i = 0; i < FR_COUNT(texts); i++) {
		parse(texts[i]);
		assert_int_equal(settings.numbers[FR_KEY_MEMORY], 64 * FR_MIB);
	}
}

static void what_is_ambiguous_or_out_of_range_is_refused_with_its_cause(void **state)
{
	(void)state;
	refused("max-age=5", "needs a unit");
	refused("max-age=-5m", "not a duration");
	refused("max-age=30m 1h", "not a duration");
	refused("max-age=99999999999999999999999d", "too large");
	refused("memory=2GiB", "above the most, 1GiB");
	refused("memory=", "missing");
	refused("disable=a.b,c.d", "a list repeats its key");
	refused("disable=a b", "not an event name");
	refused("dir='a b'", "double quotes");
	refused("service=..", "name of a directory");
	refused("a.B.rate=5/min", "rate per second");
	refused("a.B.enabled=false", "disable=EVENT");
	refused("threshold=1ms", "nearest is 'EVENT.threshold'");
}

static void a_number_that_can_be_read_in_two_ways_is_refused(void **state)
{
	static const char *const separated[] = {
		"max-age=1,5h",	      "max-age=\"1,5 h\"", "max-size=100,000,000",
		"max-size=100000,5K", "max-size=1 000 MB", "max-size=1'000M",
		"max-size=1_000M",    "max-size=1.000MB",  "max-size=100.000.000",
		"max-age=1h 1.500s",
	};

	(void)state;
	refused("max-age=1M", "minutes or months");
	refused("max-age=1.5 M", "minutes or months");
	refused("max-age=1M30s", "minutes or months");
	refused("a.B.threshold=2M", "minutes or months");
	refused("max-size=1.500G", "write 1500 for thousands, or 1.5000 for a fraction");
	refused("a.B.rate=1,000", "no separator");
	refused("a.B.rate=1.000/s", "no separator");
	for (size_t i = 0; i < FR_COUNT(separated); i++)
		refused(separated[i], "is ambiguous");
	parse("max-age=0.125s,flush=1MS");
	assert_int_equal(settings.numbers[FR_KEY_MAX_AGE], 125 * FR_MILLISECOND);
	assert_int_equal(settings.numbers[FR_KEY_FLUSH], FR_MILLISECOND);
}

static void blanks_semicolons_and_comments_end_a_path(void **state)
{
	static const char *const texts[] = {
		"dir=rec max-age=2h",
		"dir=rec;max-age=2h;",
		"dir = rec\tMax_Age = 2 h",
		"max-age=1h 60m dir=rec",
		"dir=\"rec\" max-age=2h",
		"dir=rec a.*.rate=5 max-age=2h",
		"max-age=2h,dir=rec # note",
		"max-age=2h#note\ndir=\"rec\"# it's \"here",
		"# dir=old, max-age=1s\ndir=rec #, cpu=on\nmax-age=2h",
	};

	(void)state;
	for (size_t i = 0; i < FR_COUNT(texts); i++) {
		parse(texts[i]);
		assert_string_equal(settings.texts[FR_KEY_DIR], "rec");
		assert_int_equal(settings.numbers[FR_KEY_MAX_AGE], 2 * HOUR);
		assert_int_equal(settings.numbers[FR_KEY_KNOBS + FR_KNOB_CPU], 0);
	}
}

static void a_slip_never_becomes_the_name_of_a_directory(void **state)
{
	(void)state;
	refused("dir=rec max-aeg=2h", "nearest is 'max-age'");
	refused("dir= max-age=2h", "dir: the value is missing");
	refused("dir=max-age=2h", "another setting");
	refused("dir=rec:cpu=on", "another setting");
	refused("service=a&a.B.rate=5", "another setting");
	refused("dir=rec max-age: 2h", "another setting");
	refused("dir=rec ; note", "'note' is not key=value");
	refused("dir=rec // note", "begins with #");
	refused("dir=rec # note, cpu=on", "'cpu=on' is inside a comment");
	refused("dir=rec\n;max-age=1s", "a comment begins with #");
	refused("dir=$HOME/rec", "not expanded");
	refused("dir=rec \\\ncpu=on", "backslash");
	refused("dir=\u201crec\u201d", "straight double quotes");
	refused("dir=rec\u00a0cpu=on", "no-break");
}

static void an_odd_path_that_is_no_slip_is_kept(void **state)
{
	static const char *const cases[][2] = {
		{ "dir=/my disk/rec 2", "/my disk/rec 2" },
		{ "dir=/data/service=web/rec#1", "/data/service=web/rec#1" },
		{ "dir=run-12:30", "run-12:30" },
		{ "dir=\"$a; cpu=on # b\"", "$a; cpu=on # b" },
	};

	(void)state;
	for (size_t i = 0; i < FR_COUNT(cases); i++) {
		parse(cases[i][0]);
		assert_string_equal(settings.texts[FR_KEY_DIR], cases[i][1]);
	}
}

static void a_file_means_the_same_however_an_editor_saved_it(void **state)
{
	static const char *const texts[] = {
		"dir=a b\nmax-age=2h\n",
		"\ufeffdir=a b\r\nmax-age=2h",
		"\ufeff# caf\xe9\rdir=a b\rmax-age=2h\r",
		"\n  dir\t= \"a b\"  # here\n\n\tMAX_AGE = 2 hours \t\n# was: 1h, max-age=1s",
		"dir=a b,\nmax-age=2h;\n ;max-age=1s\n",
	};

	(void)state;
	for (size_t i = 0; i < FR_COUNT(texts); i++) {
		write_file("a.conf", texts[i]);
		parse("config=a.conf");
		assert_string_equal(settings.texts[FR_KEY_DIR], "a b");
		assert_int_equal(settings.numbers[FR_KEY_MAX_AGE], 2 * HOUR);
	}
}

static void a_file_applies_in_its_place_and_its_paths_begin_beside_it(void **state)
{
	(void)state;
	write_file("etc/a.conf", "flush=1h\nmax-age=1h\nconfig=b.conf\nchunk-age=3h\narena=/a\n");
	write_file("etc/b.conf", "max-age=2h\nchunk-age=2h\ndir=rec\n");
	write_file("empty.conf", "");
	parse("max-age=9h,config=etc/a.conf,flush=4h,config=empty.conf");
	assert_int_equal(settings.numbers[FR_KEY_MAX_AGE], 2 * HOUR);
	assert_int_equal(settings.numbers[FR_KEY_CHUNK_AGE], 3 * HOUR);
	assert_int_equal(settings.numbers[FR_KEY_FLUSH], 4 * HOUR);
	assert_string_equal(settings.texts[FR_KEY_DIR], "etc/rec");
	assert_string_equal(settings.texts[FR_KEY_ARENA], "/a");
}

static void a_mistake_in_a_file_is_named_with_its_file_and_line(void **state)
{
	(void)state;
	write_file("a.conf", "# one\r\n\r\nconfig=etc/b.conf\r\n");
	write_file("etc/b.conf", "cpu=on\rmax-age=1M\n");
	refused("config=a.conf", "etc/b.conf:2: max-age: '1M' is ambiguous");
	write_file("etc/b.conf", "dir=\"rec\nservice=\"a\"\n");
	refused("config=a.conf", "etc/b.conf:1: dir: the value lacks its closing quote");
	write_file("etc/b.conf", "\n\nmax-age: 2h\n");
	refused("config=a.conf", "etc/b.conf:3: 'max-age: 2h' is not key=value");
	assert_int_equal(unlink("etc/b.conf"), 0);
	refused("config=a.conf", "a.conf:3: config: cannot read etc/b.conf: No such file");
}

static void what_is_no_file_of_settings_is_refused_without_waiting(void **state)
{
	static char blanks[FR_CONFIG_MAX + 1];

	(void)state;
	assert_int_equal(mkfifo("fifo", 0600), 0);
	refused("config=fifo", "fifo is not a regular file");
	refused("config=etc", "etc is not a regular file");
	write_bytes("a.conf",
		    "\xff\xfe"
		    "c\0p\0",
		    6);
	refused("config=a.conf", "UTF-16");
	write_file("a.conf", "config=a.conf");
	refused("config=a.conf", "name each other");
	memset(blanks, ' ', sizeof(blanks));
	write_bytes("a.conf", blanks, sizeof(blanks));
	refused("config=a.conf", "longer than 65536 bytes");
	write_bytes("a.conf", blanks, sizeof(blanks) - 1);
	parse("config=a.conf");
}

static void a_change_passes_over_the_fixed_keys_of_a_file_and_reads_no_variable(void **state)
{
	(void)state;
	write_file("a.conf", "dir=rec\nmemory=2M\nmax-age=2h\n");
	assert_int_equal(setenv("HOME", top, true), 0);
	parse("config=~/a.conf");
	assert_int_equal(settings.numbers[FR_KEY_MEMORY], 2 * FR_MIB);
	parse("memory=4M");
	assert_true(fr_settings_parse(&settings, "config=~/a.conf", true) < 0);
	assert_int_equal(fr_settings_parse(&settings, "config=a.conf", true), 0);
	assert_int_equal(settings.numbers[FR_KEY_MAX_AGE], 2 * HOUR);
	assert_int_equal(settings.numbers[FR_KEY_MEMORY], 4 * FR_MIB);
	assert_string_equal(settings.texts[FR_KEY_DIR], "");
}

static void a_quoted_value_keeps_its_commas_and_quotes(void **state)
{
	(void)state;
	parse("dir = \" /a, \\\"b\\\" \\\\\" , service=x y ");
	assert_string_equal(settings.texts[FR_KEY_DIR], " /a, \"b\" \\");
	assert_string_equal(settings.texts[FR_KEY_SERVICE], "x y");
}

static void the_later_rule_wins_and_repeating_one_takes_no_room(void **state)
{
	(void)state;
	parse("disable=*,enable=APP.*,disable=app.Cache*");
	assert_true(fr_rules_value(&settings.rules, "app.Request", FR_RULE_ENABLED, false));
	assert_false(fr_rules_value(&settings.rules, "app.CacheMiss", FR_RULE_ENABLED, true));
	assert_false(fr_rules_value(&settings.rules, "db.Query", FR_RULE_ENABLED, true));
	for (int i = 0; i < 2 * FR_RULES_MAX; i++)
		assert_int_equal(fr_settings_parse(&settings, "enable=*", true), 0);
	assert_int_equal(settings.rules.count, 3);
	assert_true(fr_rules_value(&settings.rules, "app.CacheMiss", FR_RULE_ENABLED, false));
}

static void the_manual_has_the_table_of_the_code(void **state)
{
	char path[4096], *table = NULL, *manual = NULL;
	size_t size = 0, room = 0;
	FILE *file = open_memstream(&table, &size);

	(void)state;
	fr_settings_describe(file, true);
	fclose(file);
	snprintf(path, sizeof(path), "%s/doc/settings.md", getenv("SOURCE_DIR"));
	file = fopen(path, "re");
	assert_non_null(file);
	assert_true(getdelim(&manual, &room, '\0', file) > 0);
	fclose(file);
	if (!strstr(manual, table))
		fail_msg("doc/settings.md should have these rows:\n%s", table);
	free(table);
	free(manual);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_spelling_of_a_duration_means_the_same),
		cmocka_unit_test(every_spelling_of_a_size_means_the_same),
		cmocka_unit_test(what_is_ambiguous_or_out_of_range_is_refused_with_its_cause),
		cmocka_unit_test(a_number_that_can_be_read_in_two_ways_is_refused),
		cmocka_unit_test(blanks_semicolons_and_comments_end_a_path),
		cmocka_unit_test(a_slip_never_becomes_the_name_of_a_directory),
		cmocka_unit_test(an_odd_path_that_is_no_slip_is_kept),
		cmocka_unit_test(a_file_means_the_same_however_an_editor_saved_it),
		cmocka_unit_test(a_file_applies_in_its_place_and_its_paths_begin_beside_it),
		cmocka_unit_test(a_mistake_in_a_file_is_named_with_its_file_and_line),
		cmocka_unit_test(what_is_no_file_of_settings_is_refused_without_waiting),
		cmocka_unit_test(
			a_change_passes_over_the_fixed_keys_of_a_file_and_reads_no_variable),
		cmocka_unit_test(a_quoted_value_keeps_its_commas_and_quotes),
		cmocka_unit_test(the_later_rule_wins_and_repeating_one_takes_no_room),
		cmocka_unit_test(the_manual_has_the_table_of_the_code),
	};

	return cmocka_run_group_tests(tests, enter_directory, remove_directory);
}
