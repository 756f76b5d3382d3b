/* repository/jfr/cursor.h - takes bytes and varints from memory that nobody vouches for.
 *
 * A read past the end gives 0 and fails the cursor, so a caller need only look when it is done.
 *
 * Threads: any.
 * Signals: safe.
 */
#ifndef FR_JFR_CURSOR_H
#define FR_JFR_CURSOR_H

#include "repository/jfr/format.h"
#include "storage/compiler.h"

#include <endian.h>
#include <stddef.h>
#include <string.h>
#ifdef __SSE2__
#include <emmintrin.h>
#endif

struct fr_jfr_cursor {
	const uint8_t *at;
	const uint8_t *end;
	const uint8_t *readable; /* at or after `end`: how far a word may be loaded */
	bool failed;
};

FR_INLINE size_t fr_jfr_left(const struct fr_jfr_cursor *in)
{
	return (size_t)(in->end - in->at);
}

FR_INLINE void fr_jfr_give_up(struct fr_jfr_cursor *in)
{
	in->at = in->end;
	in->failed = true;
}

/* The next `size` bytes, or NULL. */
FR_INLINE const uint8_t *fr_jfr_take(struct fr_jfr_cursor *in, uint64_t size)
{
	if (size > fr_jfr_left(in)) {
		fr_jfr_give_up(in);
		return NULL;
	}
	in->at += size;
	return in->at - size;
}

FR_INLINE uint8_t fr_jfr_take_byte(struct fr_jfr_cursor *in)
{
	if (in->at < in->end)
		return *in->at++;
	in->failed = true;
	return 0;
}

/* Needs FR_JFR_VARINT_MAX bytes, and returns the varint's end. Has no loop, whose length the
 * processor would keep guessing wrong. */
FR_INLINE const uint8_t *fr_jfr_load_varint(const uint8_t *at, uint64_t *out)
{
	uint64_t value, stops;

	memcpy(&value, at, 8);
	value = le64toh(value);
	stops = ~value & 0x8080808080808080u;
	value &= stops ^ (stops - 1);
	value = (value & 0x7f007f007f007f) | (value & 0x7f007f007f007f00) >> 1;
	value = (value & 0x3fff00003fff) | (value & 0x3fff00003fff0000) >> 2;
	*out = (value & 0xfffffff) | (value & 0xfffffff00000000) >> 4;
	if (stops)
		return at + (unsigned)__builtin_ctzll(stops) / 8 + 1;
	*out |= (uint64_t)at[8] << 56;
	return at + FR_JFR_VARINT_MAX;
}

/* The same, but quicker where four bytes are nearly always enough, as for a duration. */
FR_INLINE const uint8_t *fr_jfr_load_modest(const uint8_t *at, uint64_t *out)
{
	uint32_t value, stops;

	memcpy(&value, at, 4);
	value = le32toh(value);
	stops = ~value & 0x80808080u;
	if (FR_UNLIKELY(!stops))
		return fr_jfr_load_varint(at, out);
	value &= stops ^ (stops - 1);
	value = (value & 0x7f007f) | (value & 0x7f007f00) >> 1;
	*out = (value & 0x3fff) | (value & 0x3fff0000) >> 2;
	return at + (unsigned)__builtin_ctz(stops) / 8 + 1;
}

FR_INLINE uint64_t fr_jfr_take_varint(struct fr_jfr_cursor *in)
{
	uint64_t value = 0;

	if (FR_LIKELY(in->readable - in->at >= FR_JFR_VARINT_MAX)) {
		in->at = fr_jfr_load_varint(in->at, &value);
		if (FR_LIKELY(in->at <= in->end))
			return value;
		fr_jfr_give_up(in);
		return 0;
	}
	/* Too near the end for a ninth byte. */
	for (unsigned shift = 0, byte = 0x80; byte & 0x80; shift += 7) {
		byte = fr_jfr_take_byte(in);
		value |= (uint64_t)(byte & 0x7f) << shift;
	}
	return in->failed ? 0 : value;
}

/* The same, but quicker where one byte is the rule: sizes, type ids, counts. */
FR_INLINE uint64_t fr_jfr_take_small(struct fr_jfr_cursor *in)
{
	if (FR_LIKELY(in->at < in->end && *in->at < 0x80))
		return *in->at++;
	return fr_jfr_take_varint(in);
}

/* A bit for each of 32 bytes, set where a varint goes on. */
FR_INLINE uint64_t fr_jfr_continuations(const uint8_t *at)
{
#ifdef __SSE2__
	return (uint32_t)_mm_movemask_epi8(_mm_loadu_si128((const __m128i *)at)) |
	       (uint32_t)_mm_movemask_epi8(_mm_loadu_si128((const __m128i *)at + 1)) << 16;
#else
	uint64_t bits = 0, word;

	for (unsigned i = 0; i < 32; i += 8) {
		memcpy(&word, at + i, 8);
		bits |= (le64toh(word) & 0x8080808080808080u) * 0x2040810204081u >> 56 << i;
	}
	return bits;
#endif
}

/* A count of things that each take a byte or more. */
FR_INLINE size_t fr_jfr_take_count(struct fr_jfr_cursor *in)
{
	uint64_t count = fr_jfr_take_small(in);

	if (count <= fr_jfr_left(in))
		return count;
	fr_jfr_give_up(in);
	return 0;
}

/* Steps over a record, and gives its type id and its body, which is failed if it is not whole. */
FR_INLINE struct fr_jfr_cursor fr_jfr_take_record(struct fr_jfr_cursor *in, uint64_t *id)
{
	const uint8_t *start = in->at;
	struct fr_jfr_cursor body = *in;
	uint64_t size = fr_jfr_take_small(&body);

	*id = fr_jfr_take_small(&body);
	if (body.failed || size > fr_jfr_left(in) || size < (size_t)(body.at - start)) {
		fr_jfr_give_up(&body);
		fr_jfr_give_up(in);
	} else {
		in->at = body.end = start + size;
	}
	return body;
}

#endif
