/* tests/unit/jfr/checks.c - see checks.h. */
#include "tests/unit/jfr/checks.h"

#include "recctl/printing/printer.h"
#include "recctl/rewrite/scrub.h"

#undef NDEBUG
#include <assert.h>
#include <stdlib.h>

/* Whatever a file holds, what is printed must not steer a terminal. */
static void require_harmless(const struct fr_bytes *out)
{
	if (!out->size)
		return;
	assert(out->data[out->size - 1] == '\n');
	for (const char *control = "\a\b\r\x1b"; *control; control++)
		assert(!memchr(out->data, *control, out->size));
}

uint64_t print_events(struct fr_jfr_chunk *chunk)
{
	struct fr_jfr_cursor events = fr_jfr_events(chunk);
	const struct style style = {
		.bits = STYLE_RECORDED
	}; /* No file that it names is opened. */
	struct fr_bytes out = { 0 };
	struct printer text, json;
	struct fr_jfr_event event;
	uint64_t whole = 0;

	printer_open(&text, &style);
	printer_open(&json, &style);
	printer_enter(&text, chunk);
	printer_enter(&json, chunk);
	while (fr_jfr_next_event(chunk, &events, &event)) {
		whole += fr_jfr_event_is_whole(chunk, &event);
		fr_bytes_clear(&out);
		put_event_text(&text, &out, &event);
		require_harmless(&out);
		fr_bytes_clear(&out);
		put_event_json(&json, &out, &event);
		require_harmless(&out);
		assert(!out.size || !memchr(out.data, '\n', out.size - 1));
	}
	printer_close(&text);
	printer_close(&json);
	fr_bytes_free(&out);
	return whole;
}

uint64_t require_sound_chunk(const uint8_t *data, size_t size)
{
	/* Of the exact size, so that a sanitizer sees an overrun. */
	uint8_t *copy = memcpy(must(malloc(size)), data, size);
	struct fr_jfr_cursor events;
	struct fr_jfr_chunk chunk;
	struct fr_jfr_event event;
	uint64_t count = 0;

	assert(!fr_jfr_open(&chunk, copy, size));
	assert(chunk.header.size == size && !fr_jfr_load_pools(&chunk));
	for (events = fr_jfr_events(&chunk); fr_jfr_next_event(&chunk, &events, &event); count++)
		assert(fr_jfr_event_is_whole(&chunk, &event));
	assert(!chunk.err);
	fr_jfr_close(&chunk);
	free(copy);
	return count;
}

int64_t require_sound_rewrite(struct rewriter *rewriter, struct fr_jfr_chunk *chunk)
{
	struct rewritten out;

	if (!rewrite_chunk(rewriter, chunk, &out))
		return -1;
	assert(require_sound_chunk(out.bytes, out.size) == out.events);
	return (int64_t)out.events;
}

int64_t require_sound_scrub(struct fr_jfr_chunk *chunk)
{
	static const char *const lists[SCRUB_KINDS] = { "Odd,Crash", "*.*s*,*.*a*,stackTrace",
							"*2" };
	struct scrub scrub = { 0 };
	struct rewriter *rewriter = rewriter_open(&RANGE_ALL, &scrub);
	int64_t kept;

	for (size_t i = 0; i < SCRUB_KINDS; i++)
		patterns_add(&scrub.lists[i].patterns, lists[i], ",");
	kept = require_sound_rewrite(rewriter, chunk);
	rewriter_close(rewriter);
	scrub_free(&scrub);
	return kept;
}
