/* tests/fuzz/settings.c - parses the input as settings, and as a file of them. A refusal must give
 * its reason. What is accepted must parse back to the same values, both as it is written out and
 * as recctl passes it on. */
#include "recorder/keys.h"
#include "repository/io.h"
#include "storage/error.h"
#include "tests/fuzz/fuzz.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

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

static void require_same_values(const char *text)
{
	fr_settings_init(&again);
	REQUIRE(!fr_settings_parse(&again, text, false));
	REQUIRE(!memcmp(again.numbers, settings.numbers, sizeof(again.numbers)));
	REQUIRE(again.rules.count == settings.rules.count);
	for (size_t i = 0; i < again.rules.count; i++) {
		const struct fr_rule *a = &again.rules.items[i], *b = &settings.rules.items[i];

		REQUIRE(a->kind == b->kind && a->value == b->value &&
			!strcmp(a->pattern, b->pattern));
	}
}

static void try_settings(const char *text)
{
	struct fr_expansion expansion = { 0 };

	fr_settings_init(&settings);
	fr_fail(0, "%s", "");
	if (fr_settings_expand(&settings, text, false, &expansion) ||
	    !(text = fr_expansion_text(&expansion))) {
		REQUIRE(*frec_error());
	} else {
		char *written = write_out(&settings);

		require_same_values(written);
		free(written);
		require_same_values(text);
		for (int key = 0; key < FR_TEXT_KEYS; key++)
			REQUIRE(!strcmp(again.texts[key], settings.texts[key]));
		fr_rules_value(&settings.rules, "app.Request", FR_RULE_ENABLED, true);
		if (!fr_settings_complete(&settings))
			REQUIRE(*settings.texts[FR_KEY_DIR] == '/' &&
				*settings.texts[FR_KEY_ARENA] == '/' &&
				!strchr(settings.texts[FR_KEY_SERVICE], '/'));
	}
	fr_bytes_free(&expansion.pairs);
}

void fuzz_one(const uint8_t *data, size_t size)
{
	char *text = fuzz_copy(data, size, 1), config[64];
	int file = memfd_create("config", MFD_CLOEXEC);

	text[size] = '\0';
	REQUIRE(file >= 0 && !fr_write_at(file, data, size, 0));
	snprintf(config, sizeof(config), "config=/proc/self/fd/%d", file);
	/* The input must not choose which of the machine's files are opened. */
	if (!strcasestr(text, "config")) {
		try_settings(text);
		try_settings(config);
	}
	close(file);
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
		"a b # c\r\n;", "1,000", "1.5h", "5 min", "64MiB",
		"2.25 gb",	"100/s", "off",	 "app.*", "\"~/a, \\\"b\\\"\"",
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
