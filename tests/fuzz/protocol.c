/* tests/fuzz/protocol.c - takes the input for a packet on the control socket, in both directions.
 */
#include "recorder/protocol.h"
#include "tests/fuzz/fuzz.h"

#include <errno.h>
#include <stdlib.h>

static void take_request(const uint8_t *data, size_t size)
{
	static struct fr_settings settings;
	char *request = fuzz_copy(data, size, 1);
	const char *argument = NULL;
	struct fr_term term;
	int verb = fr_request_parse(request, size, &argument);

	REQUIRE(verb < FR_VERBS);
	REQUIRE((verb == -E2BIG) == (size > FR_REQUEST_MAX));
	if (verb >= 0)
		REQUIRE(argument > request && argument + strlen(argument) == request + size);
	if (verb == FR_VERB_LEND && !fr_request_parse_term(&argument, 1, &term))
		REQUIRE(term.until > 0 && term.until < FR_FOR_GOOD);
	if (verb == FR_VERB_SET || verb == FR_VERB_LEND) {
		uint64_t memory;

		fr_settings_init(&settings);
		memory = settings.numbers[FR_KEY_MEMORY];
		fr_settings_parse(&settings, argument, true);
		REQUIRE(settings.numbers[FR_KEY_MEMORY] == memory);
		for (int key = 0; key < FR_TEXT_KEYS; key++)
			REQUIRE(!*settings.texts[key]);
	}
	free(request);
}

static void take_reply(const uint8_t *data, size_t size)
{
	char *reply = fuzz_copy(data, size, 1);
	const char *text = NULL;
	int code = fr_reply_parse(reply, size, &text);

	REQUIRE(code <= 0 && text);
	if (code != -EPROTO)
		REQUIRE(text > reply && text[-1] == '\n' && text + strlen(text) <= reply + size);
	free(reply);
}

void fuzz_one(const uint8_t *data, size_t size)
{
	take_request(data, size);
	take_reply(data, size);
}

void fuzz_start(void)
{
	static const char *const packets[] = {
		"status ",
		"seal ",
		"index\n",
		"set flush=5ms,app.*.rate=10/s",
		"set memory=2MiB",
		"lend 1000000000 7 cpu=10ms",
		"set dir=\"/a,b\"",
		"0\nstate\tlive\n",
		"22\nthere is no such setting",
		"-22\n",
		"4294967295\n",
	};
	static char longest[FR_REQUEST_MAX + 1] = "set";

	for (size_t i = 0; i < FR_COUNT(packets); i++)
		fuzz_seed(packets[i], strlen(packets[i]));
	memset(longest + 3, ' ', sizeof(longest) - 3);
	fuzz_seed(longest, sizeof(longest) - 1);
	fuzz_seed(longest, sizeof(longest));
}
