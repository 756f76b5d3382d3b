/* repository/lz4_frame.h - writes an LZ4 frame, as the `lz4` tool and Mission Control read it.
 *
 * liblz4 packs the blocks, and xxHash sums them. liblz4's frame writer is not used, since its own
 * checksum, as distributions build it, takes half as long as the packing.
 *
 * Threads: any.
 * Signals: not safe.
 */
#ifndef FR_LZ4_FRAME_H
#define FR_LZ4_FRAME_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define FR_LZ4_MAGIC 0x184d2204u
#define FR_LZ4_BLOCK_SIZE (256 * 1024)
/* In the word before a block, beside its size. */
#define FR_LZ4_BLOCK_IS_RAW 0x80000000u

/* In the byte after the magic. */
enum fr_lz4_flag {
	FR_LZ4_HAS_SUM = 0x04,
	FR_LZ4_HAS_SIZE = 0x08,
	FR_LZ4_HAS_BLOCK_SUMS = 0x10,
	FR_LZ4_INDEPENDENT = 0x20,
	FR_LZ4_VERSION_1 = 0x40,
};

/* From the start of the file, in independent blocks, with the content's size and checksum.
 * In a `hurry` it packs less tightly. Returns the frame's size, or a negative errno. */
int64_t fr_lz4_write(int fd, const uint8_t *data, size_t size, bool hurry);

#endif
