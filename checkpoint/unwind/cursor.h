/* checkpoint/unwind/cursor.h - reads DWARF's numbers from a bounded range of bytes.
 *
 * Threads: any.
 * Signals: safe.
 */
#ifndef FR_CURSOR_H
#define FR_CURSOR_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A read past the end gives 0 and sets `failed`, so a parser need only look when it is done.
 * Signed numbers come in two's complement, so that sums of bad input wrap and do not overflow. */
struct fr_cursor {
	const uint8_t *at;
	size_t left;
	uint64_t address; /* Of the byte at `at`, in the module. */
	bool failed;
};

static inline bool fr_cursor_skip(struct fr_cursor *cursor, uint64_t size)
{
	if (size > cursor->left) {
		cursor->left = 0;
		cursor->failed = true;
		return false;
	}
	cursor->at += size;
	cursor->left -= size;
	cursor->address += size;
	return true;
}

static inline uint64_t fr_cursor_unsigned(struct fr_cursor *cursor, unsigned size)
{
	const uint8_t *at = cursor->at;
	uint64_t value = 0;

	if (fr_cursor_skip(cursor, size))
		while (size--)
			value = value << 8 | at[size];
	return value;
}

static inline uint8_t fr_cursor_byte(struct fr_cursor *cursor)
{
	return (uint8_t)fr_cursor_unsigned(cursor, 1);
}

static inline uint64_t fr_sign_extend(uint64_t value, uint64_t bits)
{
	uint64_t sign = bits && bits < 64 ? (uint64_t)1 << (bits - 1) : 0;

	return (value ^ sign) - sign;
}

static inline uint64_t fr_cursor_signed(struct fr_cursor *cursor, unsigned size)
{
	return fr_sign_extend(fr_cursor_unsigned(cursor, size), 8 * size);
}

static inline uint64_t fr_cursor_uleb(struct fr_cursor *cursor)
{
	uint64_t value = 0;

	for (unsigned shift = 0; shift < 64; shift += 7) {
		uint8_t byte = fr_cursor_byte(cursor);

		value |= (uint64_t)(byte & 0x7f) << shift;
		if (!(byte & 0x80))
			return value;
	}
	cursor->failed = true;
	return 0;
}

static inline uint64_t fr_cursor_sleb(struct fr_cursor *cursor)
{
	size_t before = cursor->left;
	uint64_t value = fr_cursor_uleb(cursor);

	return fr_sign_extend(value, 7 * (before - cursor->left));
}

#endif
