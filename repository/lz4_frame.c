/* repository/lz4_frame.c - see lz4_frame.h. */
#include "repository/lz4_frame.h"

#include "repository/io.h"
#include "storage/memory.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <lz4.h>
#include <string.h>

/* Much higher, and LZ4 steps over the short matches between small events. */
#define ACCELERATION 4
#define ACCELERATION_IN_A_HURRY 32
#define BLOCK_SIZE_CODE 0x50
#define HEADER_SIZE 15
#define WRITE_OUT_EVERY (2 * FR_MIB)
/* A block, with the header and its size before it, and the end mark and the checksum after it. */
#define ROOM (HEADER_SIZE + 4 + LZ4_COMPRESSBOUND(FR_LZ4_BLOCK_SIZE) + 8)

/* The checksum is XXH32, which takes stripes of four words. */
#define STRIPE 16
#define PRIME_1 2654435761u
#define PRIME_2 2246822519u
#define PRIME_3 3266489917u
#define PRIME_4 668265263u
#define PRIME_5 374761393u

struct sum {
	uint32_t lanes[4];
};

static const struct sum empty_sum = { { PRIME_1 + PRIME_2, PRIME_2, 0, -PRIME_1 } };

static uint32_t rotate(uint32_t word, int bits)
{
	return word << bits | word >> (32 - bits);
}

static uint32_t word_at(const uint8_t *at)
{
	uint32_t word;

	memcpy(&word, at, 4);
	return le32toh(word);
}

static uint8_t *put_word(uint8_t *at, uint32_t word)
{
	word = htole32(word);
	memcpy(at, &word, 4);
	return at + 4;
}

static struct sum add_stripes(struct sum sum, const uint8_t *at, size_t size)
{
	for (; size >= STRIPE; at += STRIPE, size -= STRIPE) {
#pragma GCC unroll 4
		for (size_t i = 0; i < 4; i++) {
			uint32_t lane =
				rotate(sum.lanes[i] + word_at(at + 4 * i) * PRIME_2, 13) * PRIME_1;

			/* Or it goes into vectors, where multiplying is slow. */
			__asm__("" : "+r"(lane));
			sum.lanes[i] = lane;
		}
	}
	return sum;
}

/* Takes all of the data again, for what follows its last stripe. */
static uint32_t finish_sum(struct sum sum, const uint8_t *data, size_t size)
{
	size_t done = size - size % STRIPE;
	uint32_t hash = done ? rotate(sum.lanes[0], 1) + rotate(sum.lanes[1], 7) +
					rotate(sum.lanes[2], 12) + rotate(sum.lanes[3], 18)
			     : PRIME_5;

	hash += (uint32_t)size;
	for (; size - done >= 4; done += 4)
		hash = rotate(hash + word_at(data + done) * PRIME_3, 17) * PRIME_4;
	for (; done < size; done++)
		hash = rotate(hash + data[done] * PRIME_5, 11) * PRIME_1;
	hash = (hash ^ hash >> 15) * PRIME_2;
	hash = (hash ^ hash >> 13) * PRIME_3;
	return hash ^ hash >> 16;
}

static uint8_t *put_header(uint8_t *start, uint64_t size)
{
	uint8_t *flags = put_word(start, FR_LZ4_MAGIC), *end;

	flags[0] = FR_LZ4_VERSION_1 | FR_LZ4_INDEPENDENT | FR_LZ4_HAS_SIZE | FR_LZ4_HAS_SUM;
	flags[1] = BLOCK_SIZE_CODE;
	end = put_word(put_word(flags + 2, (uint32_t)size), (uint32_t)(size >> 32));
	*end = (uint8_t)(finish_sum(empty_sum, flags, (size_t)(end - flags)) >> 8);
	return end + 1;
}

static uint8_t *put_block(uint8_t *at, const uint8_t *data, int size, int acceleration)
{
	int packed = LZ4_compress_fast((const char *)data, (char *)at + 4, size,
				       LZ4_COMPRESSBOUND(FR_LZ4_BLOCK_SIZE), acceleration);

	if (packed > 0 && packed < size)
		return put_word(at, (uint32_t)packed) + packed;
	return mempcpy(put_word(at, (uint32_t)size | FR_LZ4_BLOCK_IS_RAW), data, (size_t)size);
}

int64_t fr_lz4_write(int fd, const uint8_t *data, size_t size, bool hurry)
{
	uint8_t *room = fr_pages_alloc(ROOM);
	struct sum sum = empty_sum;
	size_t done = 0, written = 0;
	int err;

	if (!room)
		return -ENOMEM;
	do {
		size_t part = FR_MIN(size - done, FR_LZ4_BLOCK_SIZE);
		uint8_t *end = done ? room : put_header(room, size);

		sum = add_stripes(sum, data + done, part);
		if (part)
			end = put_block(end, data + done, (int)part,
					hurry ? ACCELERATION_IN_A_HURRY : ACCELERATION);
		done += part;
		if (done == size)
			end = put_word(put_word(end, 0), finish_sum(sum, data, size));
		err = fr_write_at(fd, room, (size_t)(end - room), written);
		written += (size_t)(end - room);
		/* The disk works while the rest is packed. Whole pages only: the last one grows. */
		if (done % WRITE_OUT_EVERY == 0)
			sync_file_range(fd, 0, (off_t)(written - written % FR_LZ4_BLOCK_SIZE),
					SYNC_FILE_RANGE_WRITE);
	} while (done < size && !err);
	fr_pages_free(room, ROOM);
	return err ? err : (int64_t)written;
}
