/* tests/fuzz/reading.c - see reading.h. */
#include "tests/fuzz/reading.h"

#include "recctl/output/printer.h"
#include "tests/fuzz/fuzz.h"

#include <stdlib.h>

/* Whatever a file holds, what is printed must not steer a terminal. */
static void require_harmless(const struct fr_bytes *out)
{
	if (!out->size)
		return;
	REQUIRE(out->data[out->size - 1] == '\n');
	for (const char *control = "\a\b\r\x1b"; *control; control++)
		REQUIRE(!memchr(out->data, *control, out->size));
}

uint64_t print_events(struct fr_jfr_chunk *chunk)
{
	struct fr_jfr_cursor events = fr_jfr_events(chunk);
	struct fr_bytes out = { 0 };
	struct printer text, json;
	struct fr_jfr_event event;
	uint64_t whole = 0;

	printer_open(&text, chunk);
	printer_open(&json, chunk);
	while (fr_jfr_next_event(chunk, &events, &event)) {
		whole += fr_jfr_event_is_whole(chunk, &event);
		fr_bytes_clear(&out);
		put_event_text(&text, &out, &event);
		require_harmless(&out);
		fr_bytes_clear(&out);
		put_event_json(&json, &out, &event);
		require_harmless(&out);
		REQUIRE(!out.size || !memchr(out.data, '\n', out.size - 1));
	}
	printer_close(&text);
	printer_close(&json);
	fr_bytes_free(&out);
	return whole;
}

uint64_t require_sound_chunk(const uint8_t *data, size_t size)
{
	uint8_t *copy = fuzz_copy(data, size, 0);
	struct fr_jfr_cursor events;
	struct fr_jfr_chunk chunk;
	struct fr_jfr_event event;
	uint64_t count = 0;

	REQUIRE(!fr_jfr_open(&chunk, copy, size));
	REQUIRE(chunk.header.size == size && !fr_jfr_load_pools(&chunk));
	for (events = fr_jfr_events(&chunk); fr_jfr_next_event(&chunk, &events, &event); count++)
		REQUIRE(fr_jfr_event_is_whole(&chunk, &event));
	REQUIRE(!chunk.err);
	fr_jfr_close(&chunk);
	free(copy);
	return count;
}
