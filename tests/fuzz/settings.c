/* tests/fuzz/settings.c - parses the input as settings. A refusal must give its reason, and what
 * is accepted must be written in a form that parses back to the same values. */
#include "recorder/keys.h"
#include "storage/error.h"
#include "tests/fuzz/fuzz.h"

#include <stdlib.h>

static struct fr_settings settings, again;

static char *write_out(const struct fr_settings *from)
{
	char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	REQUIRE(out);
	fr_settings_write(from, out);
	REQUIRE(!fclose(out));
	return text;
}

static void require_round_trip(void)
{
	char *text = write_out(&settings);

	fr_settings_init(&again);
	REQUIRE(!fr_settings_parse(&again, text, false));
	REQUIRE(!memcmp(again.numbers, settings.numbers, sizeof(again.numbers)));
	REQUIRE(again.rules.count == settings.rules.count);
	for (size_t i = 0; i < again.rules.count; i++) {
		const struct fr_rule *a = &again.rules.items[i], *b = &settings.rules.items[i];

		REQUIRE(a->kind == b->kind && a->value == b->value &&
			!strcmp(a->pattern, b->pattern));
	}
	free(text);
}

void fuzz_one(const uint8_t *data, size_t size)
{
	char *text = fuzz_copy(data, size, 1);

	text[size] = '\0';
	fr_settings_init(&settings);
	fr_fail(0, "%s", "");
	if (fr_settings_parse(&settings, text, false)) {
		REQUIRE(*frec_error());
	} else {
		require_round_trip();
		fr_rules_value(&settings.rules, "app.Request", FR_RULE_ENABLED, true);
		if (!fr_settings_complete(&settings))
			REQUIRE(*settings.texts[FR_KEY_DIR] == '/' &&
				*settings.texts[FR_KEY_ARENA] == '/' &&
				!strchr(settings.texts[FR_KEY_SERVICE], '/'));
	}
	free(text);
}

/* As many rules as there may be, and a path as long. */
static void seed_limits(void)
{
	static char text[FR_SETTINGS_MAX];
	int length = 0;

	for (int i = 0; i < FR_RULES_MAX; i++)
		length += sprintf(text + length, "e%d.rate=%d,", i, FR_RATE_MAX);
	fuzz_seed(text, (size_t)length);
	length = sprintf(text, "dir=%0*d", FR_PATH_SETTING_MAX, 0);
	fuzz_seed(text, (size_t)length);
}

void fuzz_start(void)
{
	static const char *const values[] = {
		"1.5h", "5 min", "64MiB", "2.25 gb", "100/s", "off", "app.*", "\"~/a, \\\"b\\\"\"",
	};
	char pair[128], *defaults;

	fr_settings_init(&settings);
	defaults = write_out(&settings);
	fuzz_seed(defaults, strlen(defaults));
	free(defaults);
	seed_limits();
	for (const struct fr_key_row *row = fr_key_rows; row->name; row++) {
		for (size_t i = 0; i < FR_COUNT(values); i++) {
			snprintf(pair, sizeof(pair), "%s%s=%s,", *row->name == '.' ? "app.*" : "",
				 row->name, values[i]);
			fuzz_seed(pair, strlen(pair));
		}
	}
}
