/* tests/fuzz/chunk.c - reads the input as JFR chunks, and prints, sums up, rewrites, scrubs and
 * repairs them. What is rewritten or repaired must have no damage. */
#include "recctl/rewrite/rewrite.h"
#include "repository/index/summary.h"
#include "repository/repair.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/scene.h"
#include "tests/unit/jfr/checks.h"
#include "tests/unit/jfr/sample.h"

#include <stdlib.h>

static void cut_in_half(struct fr_jfr_chunk *chunk)
{
	struct range range = { end_of(chunk->header.start_ns, chunk->header.duration_ns / 2),
			       INT64_MAX };
	struct rewriter *rewriter = rewriter_open(&range, NULL);

	require_sound_rewrite(rewriter, chunk);
	rewriter_close(rewriter);
}

/* Returns the chunk's size, or 0 if there is none. */
static size_t read_chunk(const uint8_t *data, size_t size, struct rewriter *joiner)
{
	struct fr_jfr_chunk chunk;
	struct fr_summary summary;
	int64_t whole, kept;

	if (fr_summary_read(data, size, &summary))
		return 0;
	REQUIRE(!fr_jfr_open(&chunk, data, size));
	whole = (int64_t)print_events(&chunk);
	REQUIRE(whole <= summary.events);
	fr_summary_free(&summary);
	kept = require_sound_rewrite(joiner, &chunk);
	REQUIRE(kept == whole || (kept < 0 && chunk.err));
	cut_in_half(&chunk);
	REQUIRE(require_sound_scrub(&chunk) <= whole);
	size = chunk.header.size;
	fr_jfr_close(&chunk);
	return size;
}

static void repair(const uint8_t *data, size_t size)
{
	uint8_t *copy = fuzz_copy(data, size, 0);
	size_t good;

	if (!fr_chunk_repair(copy, size, &good)) {
		REQUIRE(good <= size);
		require_sound_chunk(copy, good);
	}
	free(copy);
}

void fuzz_one(const uint8_t *data, size_t size)
{
	struct rewriter *joiner = rewriter_open(&RANGE_ALL, NULL);

	for (size_t at = 0, length = 1; length; at += length)
		length = read_chunk(data + at, size - at, joiner);
	rewriter_close(joiner);
	repair(data, size);
}

/* What only other writers have: narrow numbers, arrays, UTF-16, and constants in a circle. */
static void seed_foreign(struct builder *builder)
{
	enum {
		A_PERCENT = T_FIRST_FREE,
		T_NODE,
		T_EVENT
	};
	static const struct type_spec types[] = {
		{ .id = A_PERCENT, .name = "jdk.jfr.Percentage", .role = ANNOTATION },
		{ T_NODE,
		  "Node",
		  VALUE,
		  { FIELD("left", T_NODE, POOLED), FIELD("right", T_NODE, POOLED),
		    FIELD("name", T_STRING) } },
		{ T_EVENT,
		  "other.Event",
		  EVENT,
		  { START_TIME, DURATION, FIELD("byte", T_BYTE), FIELD("short", T_SHORT),
		    FIELD("char", T_CHAR), FIELD("ints", T_INT, ARRAY),
		    FIELD("nodes", T_NODE, ARRAY), FIELD("text", T_STRING),
		    FIELD("wait", T_LONG, .annotation = A_TIMESPAN, .value = "SECONDS"),
		    FIELD("share", T_FLOAT, .annotation = A_PERCENT) } },
	};
	struct fr_jfr_pool nodes = { .type = T_NODE };
	struct fr_bytes *out = &builder->out;
	size_t start;

	builder_begin(builder, FR_SECOND, 0);
	builder->header.ticks_per_second = 2400000000;
	start = fr_jfr_begin_record(out, T_EVENT);
	ADD(out, 1000, 10, 1, 2, 'c');
	ADD(out, 2, 7, 8);
	ADD(out, 1, 1, 2, FR_JFR_LATIN1, 1, 'l');
	ADD(out, FR_JFR_UTF16, 4, 0xd83d, 0xde00, 0xd800, 'x');
	ADD(out, INT64_MAX);
	add_big_endian(out, 0x3f000000, sizeof(float));
	fr_jfr_end_record(out, start);
	ADD(fr_jfr_add_constant(&nodes, 1), 2, 0, FR_JFR_EMPTY);
	ADD(fr_jfr_add_constant(&nodes, 2), 1, 0, FR_JFR_NULL);
	builder_checkpoint(builder, &nodes, 1);
	builder_finish(builder, types, FR_COUNT(types));
	REQUIRE(require_sound_chunk(out->data, out->size) == 1);
	fuzz_seed(out->data, out->size);
}

void fuzz_start(void)
{
	static const struct sample samples[] = { { "one", 100, 1700000000, 1, 4 },
						 { "two", 101, 1700000000, 1, 2 } };
	static struct builder builder;
	static struct scene scene;
	struct fr_bytes joined = { 0 };

	scene_build(&scene);
	fuzz_seed(scene.chunk.data, scene.chunk.size);
	fuzz_seed(scene.tail.data, scene.tail.size);
	for (size_t i = 0; i < FR_COUNT(samples); i++) {
		sample_chunk(&builder, &samples[i], 0);
		fr_bytes_append(&joined, builder.out.data, builder.out.size);
		fuzz_seed(joined.data, joined.size);
	}
	fr_bytes_free(&joined);
	seed_foreign(&builder);
}
