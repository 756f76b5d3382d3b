/* tests/unit/jfr/test_damage.c - streams and chunks that are cut short, corrupt or too large. */
#include "recctl/report.h"
#include "repository/jfr/metadata.h"
#include "repository/jfr/stream.h"
#include "tests/unit/jfr/checks.h"
#include "tests/unit/jfr/sample.h"
#include "tests/unit/unit.h"

#include <errno.h>
#include <lz4frame.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define CHUNKS 3
#define STATE_OFFSET 64

static const struct sample sample = { "app", 100, 1700000000, CHUNKS, 20 };
static struct builder builder;
static struct fr_bytes file;
static size_t ends[CHUNKS];

static void append(const void *data, size_t size, bool compress)
{
	LZ4F_preferences_t checked = { .frameInfo.contentChecksumFlag =
					       LZ4F_contentChecksumEnabled };
	size_t bound = LZ4F_compressFrameBound(size, &checked);

	if (compress)
		file.size += LZ4F_compressFrame(fr_bytes_room(&file, bound), bound, data, size,
						&checked);
	else
		fr_bytes_append(&file, data, size);
}

static void make_file(bool compress)
{
	fr_bytes_clear(&file);
	for (size_t i = 0; i < CHUNKS; i++) {
		sample_chunk(&builder, &sample, i);
		append(builder.out.data, builder.out.size, compress);
		ends[i] = file.size;
	}
}

/* Streams the start of the file. Returns how that ended, and counts the chunks. */
static int stream_file(size_t length, size_t *chunks)
{
	int fd = memfd_create("file", 0), result;
	struct fr_jfr_stream *stream;
	const uint8_t *data;
	size_t size;

	assert_int_equal(pwrite(fd, file.data, length, 0), length);
	assert_int_equal(fr_jfr_stream_open(fd, &stream), 0);
	for (*chunks = 0; (result = fr_jfr_stream_next(stream, &data, &size)) > 0; ++*chunks) {
		sample_chunk(&builder, &sample, *chunks);
		assert_int_equal(size, builder.out.size);
		assert_memory_equal(data + FR_JFR_HEADER_SIZE,
				    builder.out.data + FR_JFR_HEADER_SIZE,
				    size - FR_JFR_HEADER_SIZE);
	}
	fr_jfr_stream_close(stream);
	close(fd);
	return result;
}

static void expect_stream(size_t length, int result, size_t chunks)
{
	size_t got;

	assert_int_equal(stream_file(length, &got), result);
	assert_int_equal(got, chunks);
}

static void a_cut_file_gives_its_whole_chunks_and_then_damage(void **state)
{
	(void)state;
	for (int compress = 0; compress <= 1; compress++) {
		make_file(compress);
		for (size_t i = 0; i < CHUNKS; i++) {
			expect_stream(ends[i], 0, i + 1);
			for (size_t at = i ? ends[i - 1] + 1 : 4; at < ends[i] - 8;
			     at += 1 + at % 67)
				expect_stream(at, -EBADMSG, i);
		}
		expect_stream(file.size - 1, -EBADMSG, CHUNKS - !compress);
	}
}

static void other_files_are_told_from_damaged_ones(void **state)
{
	(void)state;
	for (int compress = 0; compress <= 1; compress++) {
		fr_bytes_clear(&file);
		append("plain text\n", 11, compress);
		expect_stream(file.size, -ENOEXEC, 0);
	}
	expect_stream(0, -ENOEXEC, 0);
	make_file(false);
	file.data[5] = 1; /* the major version */
	expect_stream(file.size, -ENOTSUP, 0);
}

static void a_wrong_checksum_withholds_its_own_chunk(void **state)
{
	(void)state;
	make_file(true);
	file.data[ends[1] - 1] ^= 1;
	expect_stream(file.size, -EBADMSG, 1);
}

static void frames_may_be_split_anywhere(void **state)
{
	struct fr_bytes plain = { 0 };

	(void)state;
	make_file(false);
	fr_bytes_append(&plain, file.data, file.size);
	for (size_t split = 1; split < plain.size; split += 97) {
		fr_bytes_clear(&file);
		append(plain.data, split, true);
		append(plain.data + split, plain.size - split, true);
		expect_stream(file.size, 0, CHUNKS);
	}
	fr_bytes_free(&plain);
}

static void bytes_may_follow_only_a_growing_chunk(void **state)
{
	(void)state;
	make_file(false);
	memset(file.data + ends[0], 0, file.size - ends[0]);
	expect_stream(file.size, -EBADMSG, 1);
	file.data[STATE_OFFSET] = 7;
	expect_stream(file.size, 0, 1);
	file.data[STATE_OFFSET] = 255;
	expect_stream(file.size, -EBADMSG, 0);
}

static int open_nested(unsigned depth, uint32_t types)
{
	struct fr_jfr_metadata metadata = { 0 };
	struct fr_jfr_chunk chunk;
	int err;

	builder_begin(&builder, 0, 0);
	fr_jfr_element(&metadata, "root", 0, 2);
	fr_jfr_element(&metadata, "metadata", 0, types);
	while (types--) {
		fr_jfr_element(&metadata, "class", 2, 0);
		fr_jfr_attribute_number(&metadata, "id", types + 2);
		fr_jfr_attribute(&metadata, "name", "a");
	}
	while (--depth)
		fr_jfr_element(&metadata, "region", 0, depth > 1);
	fr_jfr_add_metadata(&builder.out, &metadata, 0);
	builder.header.metadata = FR_JFR_HEADER_SIZE;
	builder.header.size = builder.out.size;
	fr_jfr_header_encode(&builder.header, builder.out.data);
	err = fr_jfr_open(&chunk, builder.out.data, builder.out.size);
	if (!err)
		fr_jfr_close(&chunk);
	return err;
}

static void input_at_a_limit_is_read_and_past_it_refused(void **state)
{
	(void)state;
	assert_int_equal(open_nested(FR_JFR_DEPTH_MAX, FR_JFR_TYPES_MAX), 0);
	assert_int_equal(open_nested(FR_JFR_DEPTH_MAX + 1, 1), -EBADMSG);
	assert_int_equal(open_nested(2, FR_JFR_TYPES_MAX + 1), -EBADMSG);
	builder.header.size = FR_JFR_CHUNK_MAX;
	assert_int_equal(fr_jfr_check_header(&builder.header), 0);
	builder.header.size++;
	assert_int_equal(fr_jfr_check_header(&builder.header), -EBADMSG);
}

static void print_and_rewrite(struct fr_jfr_chunk *chunk)
{
	struct rewriter *rewriter =
		rewriter_open(&(struct range){ INT64_MIN + 1, INT64_MAX }, NULL);
	int64_t whole = (int64_t)print_events(chunk), kept = require_sound_rewrite(rewriter, chunk);

	assert_true(kept < 0 || kept == whole);
	assert_true(require_sound_scrub(chunk) <= whole);
	rewriter_close(rewriter);
}

static void corrupt_chunks_are_refused_or_rewritten_as_sound_ones(void **state)
{
	unsigned refused = 0, damaged = 0, rounds = 2000;
	uint64_t seed = 0;
	uint8_t *copy;
	size_t size;

	(void)state;
	sample_chunk(&builder, &(struct sample){ "app", 100, 1700000000, 1, 20 }, 0);
	size = builder.out.size;
	copy = must(malloc(size)); /* Of the exact size, so that a sanitizer sees an overrun. */
	for (unsigned round = 0; round < rounds; round++) {
		size_t at = next_random(&seed) % size, run = 1 + next_random(&seed) % 24;
		struct fr_jfr_chunk chunk;

		memcpy(copy, builder.out.data, size);
		if (round % 4 > 1)
			copy[at] ^= (uint8_t)(1 << run % 8);
		else
			memset(copy + at, round % 4 ? 0xff : 0, FR_MIN(run, size - at));
		if (fr_jfr_open(&chunk, copy, size)) {
			refused++;
			continue;
		}
		print_and_rewrite(&chunk);
		damaged += chunk.err != 0;
		fr_jfr_close(&chunk);
	}
	free(copy);
	assert_in_range(refused, rounds / 10, rounds * 8 / 10);
	assert_in_range(damaged, rounds / 20, rounds / 2);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_cut_file_gives_its_whole_chunks_and_then_damage),
		cmocka_unit_test(other_files_are_told_from_damaged_ones),
		cmocka_unit_test(a_wrong_checksum_withholds_its_own_chunk),
		cmocka_unit_test(frames_may_be_split_anywhere),
		cmocka_unit_test(bytes_may_follow_only_a_growing_chunk),
		cmocka_unit_test(input_at_a_limit_is_read_and_past_it_refused),
		cmocka_unit_test(corrupt_chunks_are_refused_or_rewritten_as_sound_ones),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
