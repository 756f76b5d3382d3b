/* tests/unit/test_settings.c - the grammar of settings, as people type them. */
#include "tests/unit/unit.h"

#include "recorder/settings.h"
#include "storage/clock.h"

#include <stdlib.h>
#include <string.h>

static struct fr_settings settings;

static void parse(const char *text)
{
	fr_settings_init(&settings);
	if (fr_settings_parse(&settings, text, false))
		fail_msg("%s: %s", text, frec_error());
}

static void refused(const char *text, const char *cause)
{
	fr_settings_init(&settings);
	assert_true(fr_settings_parse(&settings, text, false) < 0);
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
	refused("max-age=1,5h", "needs a unit");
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
		cmocka_unit_test(a_quoted_value_keeps_its_commas_and_quotes),
		cmocka_unit_test(the_later_rule_wins_and_repeating_one_takes_no_room),
		cmocka_unit_test(the_manual_has_the_table_of_the_code),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
