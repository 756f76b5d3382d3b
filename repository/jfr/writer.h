/* repository/jfr/writer.h - encodes JFR values and records.
 *
 * The fr_jfr_put functions write to memory that the caller has sized, and return the new end.
 * The fr_jfr_add functions append to an fr_bytes.
 *
 * Threads: any.
 * Signals: safe.
 */
#ifndef FR_JFR_WRITER_H
#define FR_JFR_WRITER_H

#include "repository/jfr/format.h"
#include "storage/memory.h"

#include <endian.h>
#include <string.h>

/* Seven bits a byte, low bits first; a ninth byte carries eight. An int is given as uint32_t.
 * Needs FR_JFR_VARINT_MAX bytes of room whatever the value. */
static inline uint8_t *fr_jfr_put_varint(uint8_t *at, uint64_t value)
{
	uint64_t spread;
	unsigned extra;

	if (value < 0x80) {
		*at = (uint8_t)value;
		return at + 1;
	}
	if (value < 1 << 21) {
		uint32_t low = (uint32_t)value, third = low >= 1 << 14;

		low = (low & 0x7f) | (low << 1 & 0x7f00) | (low << 2 & 0x7f0000) | 0x80 |
		      third << 15;
		low = htole32(low);
		memcpy(at, &low, 4);
		return at + 2 + third;
	}
	/* Without a loop, whose length the processor would keep guessing wrong. */
	spread = (value & 0xfffffff) | (value & 0xfffffff0000000) << 4;
	spread = (spread & 0x3fff00003fff) | (spread & 0xfffc0000fffc000) << 2;
	spread = (spread & 0x7f007f007f007f) | (spread & 0x3f803f803f803f80) << 1;
	extra = (unsigned)(63 - __builtin_clzll(value)) * 37 >> 8; /* divides by 7 */
	if (extra >= 8) {
		spread = htole64(spread | 0x8080808080808080u);
		memcpy(at, &spread, 8);
		at[8] = (uint8_t)(value >> 56);
		return at + 9;
	}
	spread = htole64(spread | 0x8080808080808080u >> (64 - 8 * extra));
	memcpy(at, &spread, 8);
	return at + extra + 1;
}

/* Takes the double's bits. */
static inline uint8_t *fr_jfr_put_double(uint8_t *at, uint64_t bits)
{
	bits = htobe64(bits);
	memcpy(at, &bits, 8);
	return at + 8;
}

/* A record starts with one byte left for its size, and needs FR_JFR_SIZE_SLACK bytes of room
 * after its end, since a longer size moves the body. */
#define FR_JFR_SIZE_SLACK 4
uint8_t *fr_jfr_put_long_size(uint8_t *start, uint8_t *end);

static inline uint8_t *fr_jfr_put_size(uint8_t *start, uint8_t *end)
{
	if (end - start >= 0x80)
		return fr_jfr_put_long_size(start, end);
	*start = (uint8_t)(end - start);
	return end;
}

void fr_jfr_add_byte(struct fr_bytes *out, uint8_t byte);
void fr_jfr_add_varint(struct fr_bytes *out, uint64_t value);
/* UTF-8, or null for NULL. */
void fr_jfr_add_bytes(struct fr_bytes *out, const char *string, size_t length);
void fr_jfr_add_string(struct fr_bytes *out, const char *string);

/* Opens a record, and returns what fr_jfr_end_record() needs to close it. */
size_t fr_jfr_begin_record(struct fr_bytes *out, uint64_t type);
void fr_jfr_end_record(struct fr_bytes *out, size_t start);

/* The entries of one constant pool, as they gather for a checkpoint. */
struct fr_jfr_pool {
	uint64_t type;
	uint64_t count;
	struct fr_bytes entries;
};

/* Opens an entry, and returns where its value is to be added. */
struct fr_bytes *fr_jfr_add_constant(struct fr_jfr_pool *pool, uint64_t key);

/* Adds a checkpoint with those of the pools that have entries, and empties them. `back` is the
 * distance to the chunk's previous checkpoint, 0 for its first. */
void fr_jfr_add_checkpoint(struct fr_bytes *out, int64_t ticks, uint64_t back,
			   struct fr_jfr_pool *pools, size_t count);

#endif
