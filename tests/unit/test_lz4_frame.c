/* tests/unit/test_lz4_frame.c - our frames, as liblz4's own decoder reads and checks them. */
#include "tests/unit/unit.h"

#include "repository/io.h"
#include "repository/lz4_frame.h"

#include <errno.h>
#include <fcntl.h>
#include <lz4frame.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define LARGEST (9 * FR_LZ4_BLOCK_SIZE + 21)

static uint8_t data[LARGEST], frame[2 * LARGEST], unpacked[LARGEST];

/* Returns the frame's size. */
static size_t round_trip(size_t size, bool hurry)
{
	int fd = memfd_create("frame", 0);
	int64_t written = fr_lz4_write(fd, data, size, hurry);
	size_t header = (size_t)written, rest, got = sizeof(unpacked);
	LZ4F_frameInfo_t info;
	LZ4F_dctx *context;

	assert_int_equal(fr_read_at(fd, frame, sizeof(frame), 0), written);
	close(fd);
	assert_false(LZ4F_isError(LZ4F_createDecompressionContext(&context, LZ4F_VERSION)));
	assert_false(LZ4F_isError(LZ4F_getFrameInfo(context, &info, frame, &header)));
	assert_int_equal(info.contentChecksumFlag, LZ4F_contentChecksumEnabled);
	assert_int_equal(info.blockMode, LZ4F_blockIndependent);
	assert_int_equal(info.contentSize, size);
	rest = (size_t)written - header;
	assert_int_equal(LZ4F_decompress(context, unpacked, &got, frame + header, &rest, NULL), 0);
	LZ4F_freeDecompressionContext(context);
	assert_int_equal(header + rest, written);
	assert_int_equal(got, size);
	assert_memory_equal(unpacked, data, size);
	return (size_t)written;
}

/* Blocks that can be packed take turns with blocks that cannot. */
static int fill(void **state)
{
	(void)state;
	for (size_t i = 0; i < LARGEST; i++)
		data[i] =
			(uint8_t)(i / FR_LZ4_BLOCK_SIZE % 2 || i % 50 == 0 ? (size_t)lrand48() : i);
	return 0;
}

static void every_length_of_the_checksums_tail_is_right(void **state)
{
	(void)state;
	for (size_t size = 0; size <= 70; size++)
		round_trip(size, false);
}

static void sizes_around_a_blocks_end_come_back(void **state)
{
	(void)state;
	for (size_t blocks = 1; blocks <= 2; blocks++)
		for (size_t size = blocks * FR_LZ4_BLOCK_SIZE - 1, i = 0; i < 3; i++)
			round_trip(size + i, false);
}

static void a_hurry_costs_only_room(void **state)
{
	size_t tight = round_trip(LARGEST, false);

	(void)state;
	assert_in_range(tight, LARGEST / 3, LARGEST * 2 / 3);
	assert_true(round_trip(LARGEST, true) > tight);
}

static void a_full_disk_is_reported(void **state)
{
	int fd = open("/dev/full", O_WRONLY);

	(void)state;
	assert_int_equal(fr_lz4_write(fd, data, LARGEST, false), -ENOSPC);
	close(fd);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_length_of_the_checksums_tail_is_right),
		cmocka_unit_test(sizes_around_a_blocks_end_come_back),
		cmocka_unit_test(a_hurry_costs_only_room),
		cmocka_unit_test(a_full_disk_is_reported),
	};

	return cmocka_run_group_tests(tests, fill, NULL);
}
