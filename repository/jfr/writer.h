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
#include "storage/compiler.h"
#include "storage/memory.h"

#include <endian.h>
#include <string.h>

#define FR_JFR_MODEST_BITS 28

/* Gives each seven of a modest value's bits a byte. Adding a multiple of some bits moves them up.
 */
static inline uint32_t fr_jfr_spread(uint32_t value)
{
	value += (value & 0xfffc000) * 3;
	return value + (value & 0x3f803f80);
}

/* For a modest value. Has no branch, which the processor would keep guessing wrong. */
static inline uint8_t *fr_jfr_put_modest(uint8_t *at, uint32_t value)
{
	static const uint32_t marks[] = { 0, 0x80, 0x8080, 0x808080 };
	size_t last = (size_t)(value >= 1 << 7) + (value >= 1 << 14) + (value >= 1 << 21);

	value = htole32(fr_jfr_spread(value) | marks[last]);
	memcpy(at, &value, 4);
	return at + last + 1;
}

/* The first four bytes of a value that goes on. */
static inline uint8_t *fr_jfr_put_low(uint8_t *at, uint64_t value)
{
	uint32_t low = htole32(fr_jfr_spread(value % (1 << FR_JFR_MODEST_BITS)) | 0x80808080);

	memcpy(at, &low, 4);
	return at + 4;
}

/* Seven bits a byte, low bits first; a ninth byte carries eight. An int is given as uint32_t.
 * Needs FR_JFR_VARINT_MAX bytes of room whatever the value. */
static inline uint8_t *fr_jfr_put_varint(uint8_t *at, uint64_t value)
{
	if (value >> FR_JFR_MODEST_BITS) {
		at = fr_jfr_put_low(at, value);
		value >>= FR_JFR_MODEST_BITS;
	}
	if (FR_LIKELY(!(value >> FR_JFR_MODEST_BITS)))
		return fr_jfr_put_modest(at, (uint32_t)value);
	at = fr_jfr_put_low(at, value);
	*at = (uint8_t)(value >> FR_JFR_MODEST_BITS);
	return at + 1;
}

/* A value below 2^56 that is written many times. */
struct fr_jfr_packed {
	uint64_t bytes;
	size_t size;
};

static inline struct fr_jfr_packed fr_jfr_pack(uint64_t value)
{
	uint8_t bytes[FR_JFR_VARINT_MAX] = { 0 };
	struct fr_jfr_packed packed = { .size = (size_t)(fr_jfr_put_varint(bytes, value) - bytes) };

	memcpy(&packed.bytes, bytes, 8);
	return packed;
}

static inline uint8_t *fr_jfr_put_packed(uint8_t *at, struct fr_jfr_packed packed)
{
	memcpy(at, &packed.bytes, 8);
	return at + packed.size;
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
