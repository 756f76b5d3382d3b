/* tests/unit/jfr/test_reader.c - what the writer writes, the reader reads. */
#include "repository/jfr/reader.h"
#include "tests/unit/jfr/builder.h"
#include "tests/unit/unit.h"

#include <errno.h>

#define START_NS 1700000000123456789
#define EVENTS 200

enum {
	T_POINT = T_FIRST_FREE,
	T_LOOP,
	T_NOTHING,
	T_NEST,
	E_TEXT,
	E_ODD,
	E_ALL = 1 << 30,
};

static const struct type_spec types[] = {
	{ T_POINT, "Point", VALUE, { FIELD("x", T_LONG), FIELD("y", T_INT, PLAIN, A_UNSIGNED) } },
	{ T_LOOP, "Loop", SIMPLE, { FIELD("next", T_LOOP, POOLED) } },
	{ .id = T_NOTHING, .name = "Nothing" },
	{ T_NEST, "Nest", VALUE, { FIELD("inner", T_NEST) } },
	{ E_TEXT, "a.Text", EVENT, { START_TIME, FIELD("text", T_STRING) } },
	{ E_ALL,
	  "a.All",
	  EVENT,
	  { START_TIME, DURATION, FIELD("boolean", T_BOOLEAN), FIELD("byte", T_BYTE),
	    FIELD("short", T_SHORT), FIELD("char", T_CHAR), FIELD("int", T_INT),
	    FIELD("float", T_FLOAT), FIELD("double", T_DOUBLE), FIELD("inline", T_POINT),
	    FIELD("pooled", T_POINT, POOLED), FIELD("longs", T_LONG, ARRAY),
	    FIELD("long", T_LONG) } },
};

static struct builder builder;
static struct fr_bytes *const out = &builder.out;
static struct fr_jfr_chunk chunk;
static struct fr_jfr_cursor events;
static struct fr_jfr_event event;

static void open_built(void)
{
	assert_int_equal(fr_jfr_open(&chunk, out->data, out->size), 0);
	events = fr_jfr_events(&chunk);
}

static void finish_and_open(void)
{
	builder_finish(&builder, types, FR_COUNT(types));
	open_built();
}

static struct fr_jfr_value next_event(void)
{
	assert_true(fr_jfr_next_event(&chunk, &events, &event));
	return fr_jfr_event_value(&event);
}

static void close_undamaged(void)
{
	assert_false(fr_jfr_next_event(&chunk, &events, &event));
	assert_int_equal(chunk.err, 0);
	fr_jfr_close(&chunk);
}

static void add_text_event(const void *encoded, size_t size)
{
	size_t start = fr_jfr_begin_record(out, E_TEXT);

	ADD(out, 0);
	fr_bytes_append(out, encoded, size);
	fr_jfr_end_record(out, start);
}

/* Half of the numbers are next to a power of two, where varints change their length. */
static uint64_t draw(uint64_t *seed)
{
	uint64_t choice = next_random(seed), shift = choice >> 8 & 63;

	return choice & 1 ? next_random(seed) >> shift : ((uint64_t)1 << shift) - (choice >> 1) % 3;
}

static void add_all(uint64_t n, uint64_t key, struct fr_jfr_pool *points)
{
	size_t start = fr_jfr_begin_record(out, E_ALL);

	ADD(out, n, ~n, n & 1);
	fr_jfr_add_byte(out, (uint8_t)n);
	ADD(out, (uint16_t)n, (uint16_t)n, (uint32_t)n);
	add_big_endian(out, n, 4);
	add_big_endian(out, n, 8);
	ADD(out, n, (uint32_t)n, key, n % 40);
	for (uint64_t i = 0; i < n % 40; i++)
		ADD(out, n + i);
	ADD(out, n);
	fr_jfr_end_record(out, start);
	ADD(fr_jfr_add_constant(points, key), ~n, 0);
}

static void check_all(uint64_t n, uint64_t start_ticks)
{
	struct fr_jfr_value all = next_event(), longs = fr_jfr_get(&chunk, all, "longs"), item;
	double real = fr_jfr_get(&chunk, all, "double").real;
	uint32_t low = (uint32_t)n;
	float single;

	assert_int_equal(event.start_ns, START_NS + n - start_ticks);
	assert_int_equal(event.duration_ns, ~n);
	assert_int_equal(fr_jfr_get_integer(&chunk, all, "boolean"), n & 1);
	assert_int_equal(fr_jfr_get_integer(&chunk, all, "byte"), (int8_t)n);
	assert_int_equal(fr_jfr_get_integer(&chunk, all, "short"), (int16_t)n);
	assert_int_equal(fr_jfr_get_integer(&chunk, all, "char"), (uint16_t)n);
	assert_int_equal(fr_jfr_get_integer(&chunk, all, "int"), (int32_t)n);
	assert_int_equal(fr_jfr_get_integer(&chunk, all, "long"), n);
	assert_memory_equal(&real, &n, sizeof(n));
	memcpy(&single, &low, sizeof(low));
	real = fr_jfr_get(&chunk, all, "float").real;
	assert_true(real == single || (__builtin_isnan(real) && __builtin_isnan(single)));
	assert_int_equal(fr_jfr_get_integer(&chunk, fr_jfr_get(&chunk, all, "inline"), "y"), low);
	assert_int_equal(fr_jfr_get_integer(&chunk, fr_jfr_get(&chunk, all, "pooled"), "x"), ~n);
	for (uint64_t i = 0; i < n % 40; i++) {
		assert_true(fr_jfr_next(&chunk, &longs.items, &item));
		assert_int_equal(item.integer, n + i);
	}
	assert_false(fr_jfr_next(&chunk, &longs.items, &item));
	assert_int_equal(fr_jfr_get(&chunk, all, "absent").kind, FR_JFR_KIND_NULL);
}

static void values_of_every_kind_survive_the_round_trip(void **state)
{
	(void)state;
	for (uint64_t round = 0; round < 50; round++) {
		uint64_t seed = round << 32, start_ticks = draw(&seed), again = seed;
		struct fr_jfr_pool points = { .type = T_POINT };

		builder_begin(&builder, START_NS, (int64_t)start_ticks);
		for (uint64_t i = 0; i < EVENTS; i++) {
			add_all(draw(&seed), i << round, &points);
			if (i % (round + 1) == 0 || i == EVENTS - 1)
				builder_checkpoint(&builder, &points, 1);
		}
		finish_and_open();
		for (uint64_t i = 0; i < EVENTS; i++)
			check_all(draw(&again), start_ticks);
		close_undamaged();
	}
}

static void varints_are_read_up_to_the_last_byte_and_no_further(void **state)
{
	(void)state;
	for (unsigned i = 0; i < 128; i++) {
		uint64_t value = ((uint64_t)1 << i / 2) - i % 2;
		uint8_t bytes[FR_JFR_VARINT_MAX], *end = fr_jfr_put_varint(bytes, value);

		for (const uint8_t *readable = end; readable <= bytes + sizeof(bytes); readable++) {
			struct fr_jfr_cursor whole = { bytes, end, readable, false };
			struct fr_jfr_cursor cut = { bytes, end - 1, readable - 1, false };

			assert_int_equal(fr_jfr_take_varint(&whole), value);
			assert_true(whole.at == end && !whole.failed);
			fr_jfr_take_varint(&cut);
			assert_true(cut.failed);
		}
	}
}

static void records_are_read_where_their_size_grows_a_byte(void **state)
{
	static char text[1 << 21];

	(void)state;
	memset(text, 'x', sizeof(text));
	for (size_t edge = 1 << 7; edge <= sizeof(text); edge <<= 7) {
		builder_begin(&builder, 0, 0);
		for (size_t length = edge - 12; length <= edge; length++) {
			size_t start = fr_jfr_begin_record(out, E_TEXT);

			ADD(out, length);
			fr_jfr_add_bytes(out, text, length);
			fr_jfr_end_record(out, start);
		}
		finish_and_open();
		for (size_t length = edge - 12; length <= edge; length++) {
			assert_int_equal(fr_jfr_get_string(&chunk, next_event(), "text").length,
					 length);
			assert_int_equal(event.start_ns, length);
		}
		close_undamaged();
	}
}

static void strings_of_every_encoding_come_as_utf8(void **state)
{
#define CASE(encoded, text)                        \
	{                                          \
		encoded, sizeof(encoded) - 1, text \
	}
	static const struct {
		const char *encoded;
		size_t size;
		const char *text;
	} cases[] = {
		CASE("\0", NULL),
		CASE("\1", ""),
		CASE("\3\0", ""),
		CASE("\2\7", "earliest"),
		CASE("\2\6", NULL),
		CASE("\3\2\xff!", "\xff!"),
		CASE("\3\x81\x80\x80\0!", "!"),
		CASE("\5\2\xe9!", "\u00e9!"),
		CASE("\4\3\xbd\xb0\3\x80\xbc\3!", "\U0001F600!"),
		CASE("\4\3\xbd\xb0\3!\x80\xbc\3", "\uFFFD!\uFFFD"),
	};
	struct fr_jfr_pool strings = { .type = T_STRING };

	(void)state;
	builder_begin(&builder, 0, 0);
	for (size_t i = 0; i < FR_COUNT(cases); i++) {
		add_text_event(cases[i].encoded, cases[i].size);
		fr_jfr_add_string(fr_jfr_add_constant(&strings, 7), i ? "later" : "earliest");
		builder_checkpoint(&builder, &strings, 1);
	}
	finish_and_open();
	for (size_t i = 0; i < FR_COUNT(cases); i++) {
		struct fr_jfr_string got = fr_jfr_get_string(&chunk, next_event(), "text");

		assert_int_equal(got.bytes != NULL, cases[i].text != NULL);
		assert_int_equal(got.length, cases[i].text ? strlen(cases[i].text) : 0);
		assert_memory_equal(got.bytes, cases[i].text, got.length);
	}
	close_undamaged();
}

static void other_clock_rates_are_converted(void **state)
{
	struct fr_jfr_pool points = { .type = T_POINT };

	(void)state;
	builder_begin(&builder, START_NS, 1000);
	builder.header.ticks_per_second = 3000000000;
	add_all(1000 + 3000000000 * 86400 * 365, 1, &points);
	builder_checkpoint(&builder, &points, 1);
	finish_and_open();
	next_event();
	assert_int_equal(event.start_ns, START_NS + 1000000000L * 86400 * 365);
	close_undamaged();
}

static void pools_are_not_read_until_a_key_is_resolved(void **state)
{
	struct fr_jfr_pool undeclared = { .type = 999 };
	struct fr_jfr_value text;

	(void)state;
	builder_begin(&builder, 0, 0);
	ADD(out, 3, 99, 0); /* a record of an undeclared type */
	add_text_event("\2\1", 2);
	ADD(fr_jfr_add_constant(&undeclared, 1), 0);
	builder_checkpoint(&builder, &undeclared, 1);
	finish_and_open();
	text = next_event();
	assert_int_equal(chunk.err, 0);
	assert_null(fr_jfr_get_string(&chunk, text, "text").bytes);
	assert_int_equal(chunk.err, -EBADMSG);
	fr_jfr_close(&chunk);
}

static void values_without_an_end_are_null(void **state)
{
	static const struct field_spec fields[] = {
		FIELD("odd", T_LOOP, POOLED),
		FIELD("odd", T_NEST),
		FIELD("odd", T_NOTHING, ARRAY),
	};
	struct type_spec declared[FR_COUNT(types) + 1];

	(void)state;
	memcpy(declared, types, sizeof(types));
	for (size_t i = 0; i < FR_COUNT(fields); i++) {
		struct fr_jfr_pool loops = { .type = T_LOOP };

		declared[FR_COUNT(types)] =
			(struct type_spec){ E_ODD, "a.Odd", EVENT, { START_TIME, fields[i] } };
		builder_begin(&builder, 0, 0);
		ADD(out, 5, E_ODD, 0, 1, 0);
		ADD(fr_jfr_add_constant(&loops, 1), 1);
		builder_checkpoint(&builder, &loops, 1);
		builder_finish(&builder, declared, FR_COUNT(declared));
		open_built();
		assert_int_equal(fr_jfr_get(&chunk, next_event(), "odd").kind, FR_JFR_KIND_NULL);
		assert_int_equal(chunk.err, fields[i].form == POOLED ? 0 : -EBADMSG);
		fr_jfr_close(&chunk);
	}
}

/* The quick test may refuse a good event, but must never pass a bad one. */
static void counting_the_ends_of_varints_passes_only_events_that_fit(void **state)
{
	static const uint8_t bytes[] = { 0, 1, 2, 2, 3, 4, 5, 9, 0x7f, 0x80, 0x82, 0xff };
	unsigned passed = 0, rounds = 20000;
	uint64_t seed = 0;

	(void)state;
	for (unsigned shape = 0; shape < 32; shape++) {
		struct type_spec type = { E_TEXT, "a.Text", EVENT, { START_TIME } };
		uint8_t body[128];

		for (unsigned i = 0; i < 5; i++)
			type.fields[i + 1] =
				(struct field_spec)FIELD("f", shape >> i & 1 ? T_STRING : T_INT);
		builder_begin(&builder, 0, 0);
		builder_finish(&builder, &type, 1);
		open_built();
		event.type = fr_jfr_type_of(&chunk.schema, E_TEXT);
		for (unsigned round = 0; round < rounds / 32; round++) {
			struct fr_jfr_cursor in = { body, body + next_random(&seed) % 48,
						    body + sizeof(body), false };

			for (size_t i = 0; i < sizeof(body); i++)
				body[i] = bytes[next_random(&seed) % FR_COUNT(bytes)];
			memset(body + round % 24, 0xff, round % 3 ? 0 : 6 + round % 5);
			if (!fr_jfr_plainly_fits(&in, event.type->runs))
				continue;
			passed++;
			fr_jfr_skip(&in, event.type);
			assert_false(in.failed);
		}
		fr_jfr_close(&chunk);
	}
	assert_in_range(passed, rounds / 20, rounds * 9 / 10);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(values_of_every_kind_survive_the_round_trip),
		cmocka_unit_test(varints_are_read_up_to_the_last_byte_and_no_further),
		cmocka_unit_test(records_are_read_where_their_size_grows_a_byte),
		cmocka_unit_test(strings_of_every_encoding_come_as_utf8),
		cmocka_unit_test(other_clock_rates_are_converted),
		cmocka_unit_test(pools_are_not_read_until_a_key_is_resolved),
		cmocka_unit_test(values_without_an_end_are_null),
		cmocka_unit_test(counting_the_ends_of_varints_passes_only_events_that_fit),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
