/* repository/lz4_frame.c - see lz4_frame.h. */
#include "repository/lz4_frame.h"

#include "repository/io.h"
#include "storage/memory.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <lz4.h>
#include <string.h>
/* A private copy: many hosts have xxHash too, in versions whose states differ. */
#define XXH_INLINE_ALL
#include <xxhash.h>

/* Much higher, and LZ4 steps over the short matches between small events. */
#define ACCELERATION 4
#define ACCELERATION_IN_A_HURRY 32
#define BLOCK_SIZE_CODE 0x50
#define HEADER_SIZE 15
#define WRITE_OUT_EVERY (2 * FR_MIB)
/* A block, with the header and its size before it, and the end mark and the checksum after it. */
#define ROOM (HEADER_SIZE + 4 + LZ4_COMPRESSBOUND(FR_LZ4_BLOCK_SIZE) + 8)

static uint8_t *put_word(uint8_t *at, uint32_t word)
{
	word = htole32(word);
	memcpy(at, &word, 4);
	return at + 4;
}

static uint8_t *put_header(uint8_t *start, uint64_t size)
{
	uint8_t *flags = put_word(start, FR_LZ4_MAGIC), *end;

	flags[0] = FR_LZ4_VERSION_1 | FR_LZ4_INDEPENDENT | FR_LZ4_HAS_SIZE | FR_LZ4_HAS_SUM;
	flags[1] = BLOCK_SIZE_CODE;
	end = put_word(put_word(flags + 2, (uint32_t)size), (uint32_t)(size >> 32));
	*end = (uint8_t)(XXH32(flags, (size_t)(end - flags), 0) >> 8);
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
	XXH32_state_t sum;
	size_t done = 0, written = 0;
	int err;

	if (!room)
		return -ENOMEM;
	XXH32_reset(&sum, 0);
	do {
		size_t part = FR_MIN(size - done, FR_LZ4_BLOCK_SIZE);
		uint8_t *end = done ? room : put_header(room, size);

		if (part)
			end = put_block(end, data + done, (int)part,
					hurry ? ACCELERATION_IN_A_HURRY : ACCELERATION);
		/* Afterwards, when the block is in the cache. */
		XXH32_update(&sum, data + done, part);
		done += part;
		if (done == size)
			end = put_word(put_word(end, 0), XXH32_digest(&sum));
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
