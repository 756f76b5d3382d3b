/* tests/unit/jfr/test_habits.c - what other writers do and ours does not, read and rewritten. */
#include "recctl/printing/printer.h"
#include "recctl/rewrite/rewrite.h"
#include "tests/unit/jfr/builder.h"
#include "tests/unit/unit.h"

#include <errno.h>

enum {
	T_NODE = 1, /* the id of a checkpoint, which only an event's type may not have */
	T_HEADER = T_FIRST_FREE,
	E_LINK,
};

static const struct type_spec types[] = {
	{ T_NODE, "Node", VALUE, { FIELD("n", T_INT), FIELD("next", T_NODE, POOLED) } },
	{ T_HEADER, "jdk.types.ChunkHeader", VALUE, { FIELD("payload", T_BYTE, ARRAY) } },
	{ E_LINK, "a.Link", EVENT, { START_TIME, FIELD("to", T_NODE, POOLED) } },
};

static struct builder builder;
static struct fr_bytes *const out = &builder.out;

static void begin_with_links(const uint64_t *keys, size_t count)
{
	builder_begin(&builder, 0, 0);
	for (size_t i = 0; i < count; i++) {
		size_t start = fr_jfr_begin_record(out, E_LINK);

		ADD(out, 0, keys[i]);
		fr_jfr_end_record(out, start);
	}
}

/* `pools` is the checkpoint from its count of pools on. */
static void add_checkpoint(uint8_t kind, const uint64_t *pools, size_t count)
{
	size_t start = fr_jfr_begin_record(out, FR_JFR_CHECKPOINT);

	ADD(out, 0, 0, builder.header.checkpoint ? builder.header.checkpoint - start : 0, kind);
	add_varints(out, pools, count);
	fr_jfr_end_record(out, start);
	builder.header.checkpoint = start;
}

#define LIST(...) (uint64_t[]){ __VA_ARGS__ }, FR_COUNT(((uint64_t[]){ __VA_ARGS__ }))

static void expect_fields(struct fr_jfr_chunk *chunk, const char *expected)
{
	struct fr_jfr_cursor events = fr_jfr_events(chunk);
	struct fr_bytes text = { 0 };
	struct fr_jfr_event event;
	struct printer printer;

	printer_open(&printer, &(struct style){ 0 });
	printer_enter(&printer, chunk);
	while (fr_jfr_next_event(chunk, &events, &event) && printer_take(&printer, &text, &event))
		put_fields_text(&printer, &text);
	put_char(&text, '\0');
	assert_string_equal((const char *)text.data, expected);
	assert_int_equal(chunk->err, 0);
	printer_close(&printer);
	fr_bytes_free(&text);
}

static void expect_read_and_rewritten(const char *expected)
{
	struct rewriter *rewriter = rewriter_open(&(struct range){ -1, INT64_MAX }, NULL);
	struct fr_jfr_chunk chunk, again;
	struct rewritten rewritten;

	builder_finish(&builder, types, FR_COUNT(types));
	assert_int_equal(fr_jfr_open(&chunk, out->data, out->size), 0);
	expect_fields(&chunk, expected);
	assert_true(rewrite_chunk(rewriter, &chunk, &rewritten));
	assert_int_equal(fr_jfr_open(&again, rewritten.bytes, rewritten.size), 0);
	expect_fields(&again, expected);
	fr_jfr_close(&again);
	fr_jfr_close(&chunk);
	rewriter_close(rewriter);
}

static void a_key_may_be_zero_or_wide_or_have_no_entry(void **state)
{
	(void)state;
	begin_with_links(LIST(0, UINT64_MAX, UINT32_MAX, 9));
	add_checkpoint(0, LIST(1, T_NODE, 3, 0, 10, 9, UINT64_MAX, 11, 9, UINT32_MAX, 12, 0));
	expect_read_and_rewritten(" to={n=10 next=null} to={n=11 next=null}"
				  " to={n=12 next={n=10 next=null}} to=null");
}

static void of_duplicate_keys_the_last_in_the_earliest_checkpoint_wins(void **state)
{
	(void)state;
	begin_with_links(LIST(5));
	add_checkpoint(0, LIST(1, T_NODE, 2, 5, 10, 0, 5, 11, 0));
	add_checkpoint(0, LIST(1, T_NODE, 1, 5, 12, 0));
	expect_read_and_rewritten(" to={n=11 next=null}");
}

static void checkpoints_may_be_of_any_kind_be_empty_or_copy_the_header(void **state)
{
	(void)state;
	begin_with_links(LIST(5));
	add_checkpoint(8, LIST(1, T_NODE, 1, 5, 10, 0));
	add_checkpoint(4, LIST(2, T_NODE, 0, 999, 0));
	add_checkpoint(3, LIST(1, T_HEADER, 1, 1, 4, 'F', 'L', 'R', 0));
	add_checkpoint(1, LIST(0));
	expect_read_and_rewritten(" to={n=10 next=null}");
}

static void only_the_metadata_that_the_header_points_at_counts(void **state)
{
	static const struct type_spec earlier = {
		E_LINK, "a.Old", EVENT, { START_TIME, FIELD("old", T_LONG) }
	};

	(void)state;
	begin_with_links(LIST(5));
	builder_finish(&builder, &earlier, 1);
	builder.header.minor = 0;
	builder.header.flags |= FR_JFR_FINAL;
	expect_read_and_rewritten(" to=null");
}

static void sizes_ids_and_values_may_be_padded(void **state)
{
	static const uint8_t padded[] = { 0x80 | 15, 0x80, 0x80, 0,    0x80 | E_LINK, 0,    0, 0x85,
					  0x80,	     0x80, 0x80, 0x80, 0x80,	      0x80, 0 };

	(void)state;
	begin_with_links(NULL, 0);
	fr_bytes_append(out, padded, sizeof(padded));
	add_checkpoint(0, LIST(1, T_NODE, 1, 5, 10, 0));
	expect_read_and_rewritten(" to={n=10 next=null}");
}

static void a_circle_of_constants_is_printed_once_round(void **state)
{
	(void)state;
	begin_with_links(LIST(5, 6));
	add_checkpoint(0, LIST(1, T_NODE, 2, 5, 10, 6, 6, 11, 5));
	expect_read_and_rewritten(" to={n=10 next={n=11 next=...}} to={n=11 next={n=10 next=...}}");
}

static void a_chain_of_checkpoints_must_lead_backwards(void **state)
{
	struct fr_jfr_chunk chunk;

	(void)state;
	begin_with_links(NULL, 0);
	builder.header.checkpoint = out->size + 1;
	add_checkpoint(0, LIST(0));
	builder_finish(&builder, types, FR_COUNT(types));
	assert_int_equal(fr_jfr_open(&chunk, out->data, out->size), 0);
	assert_int_equal(fr_jfr_load_pools(&chunk), -EBADMSG);
	fr_jfr_close(&chunk);
}

static void other_major_versions_and_fixed_width_integers_are_refused(void **state)
{
	(void)state;
	begin_with_links(NULL, 0);
	builder_finish(&builder, types, FR_COUNT(types));
	for (builder.header.major = 0; builder.header.major <= 3; builder.header.major++)
		assert_int_equal(fr_jfr_check_header(&builder.header),
				 builder.header.major == 2 ? 0 : -ENOTSUP);
	builder.header.major = 2;
	builder.header.flags = 0;
	assert_int_equal(fr_jfr_check_header(&builder.header), -ENOTSUP);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_key_may_be_zero_or_wide_or_have_no_entry),
		cmocka_unit_test(of_duplicate_keys_the_last_in_the_earliest_checkpoint_wins),
		cmocka_unit_test(checkpoints_may_be_of_any_kind_be_empty_or_copy_the_header),
		cmocka_unit_test(only_the_metadata_that_the_header_points_at_counts),
		cmocka_unit_test(sizes_ids_and_values_may_be_padded),
		cmocka_unit_test(a_circle_of_constants_is_printed_once_round),
		cmocka_unit_test(a_chain_of_checkpoints_must_lead_backwards),
		cmocka_unit_test(other_major_versions_and_fixed_width_integers_are_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
