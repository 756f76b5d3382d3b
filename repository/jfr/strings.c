/* repository/jfr/strings.c - gives a string in any of JFR's encodings as UTF-8. See values.h. */
#include "repository/jfr/parsing.h"

#include <limits.h>
#include <uchar.h>

#define REPLACEMENT u'\uFFFD'
#define BYTES_PER_UNIT_MAX 3

static bool is_high_surrogate(char16_t unit)
{
	return (unit & 0xfc00) == 0xd800;
}

static bool is_low_surrogate(char16_t unit)
{
	return (unit & 0xfc00) == 0xdc00;
}

static size_t convert(struct fr_jfr_cursor in, uint8_t tag, size_t count, char *out)
{
	mbstate_t state = { 0 };
	size_t length = 0;

	while (count--) {
		char16_t unit = tag == FR_JFR_LATIN1 ? fr_jfr_take_byte(&in)
						     : (char16_t)fr_jfr_take_small(&in);
		struct fr_jfr_cursor ahead = in;
		char16_t low = is_high_surrogate(unit) ? (char16_t)fr_jfr_take_small(&ahead) : 0;

		if (count && is_low_surrogate(low)) {
			c16rtomb(out + length, unit, &state);
			unit = low;
			in = ahead;
			count--;
		} else if (is_high_surrogate(unit) || is_low_surrogate(unit)) {
			unit = REPLACEMENT;
		}
		length += c16rtomb(out + length, unit, &state);
	}
	return length;
}

/* Kept by offset, so that reading a string again takes no more memory. Our own chunks never
 * come here, so the recorder loads no locale into its host. */
static struct fr_jfr_string converted(struct fr_jfr_chunk *chunk, struct fr_jfr_cursor in,
				      uint8_t tag, size_t count)
{
	uint64_t *known = fr_map_at(&chunk->converted, (uint64_t)(in.at - chunk->data));
	struct fr_jfr_string *string;
	locale_t callers;

	if (known && *known)
		return *(struct fr_jfr_string *)*known;
	if (!chunk->utf8)
		chunk->utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
	if (!chunk->utf8) {
		fr_jfr_damaged(chunk, "its text cannot be read without the C.UTF-8 locale");
		return (struct fr_jfr_string){ 0 };
	}
	string = fr_jfr_alloc(chunk, 1, sizeof(*string) + count * BYTES_PER_UNIT_MAX + MB_LEN_MAX);
	if (!known || !string) {
		fr_jfr_out_of_memory(chunk);
		return (struct fr_jfr_string){ 0 };
	}
	callers = uselocale(chunk->utf8);
	string->bytes = (char *)(string + 1);
	string->length = convert(in, tag, count, (char *)(string + 1));
	uselocale(callers);
	*known = (uintptr_t)string;
	return *string;
}

struct fr_jfr_string fr_jfr_take_string(struct fr_jfr_chunk *chunk, struct fr_jfr_cursor *in,
					uint8_t tag)
{
	struct fr_jfr_cursor start;
	size_t count;

	if (tag == FR_JFR_NULL || tag == FR_JFR_EMPTY)
		return (struct fr_jfr_string){ tag == FR_JFR_EMPTY ? "" : NULL, 0 };
	count = fr_jfr_take_count(in);
	start = *in;
	if (tag == FR_JFR_UTF8 || tag == FR_JFR_LATIN1)
		fr_jfr_take(in, count);
	else if (tag == FR_JFR_UTF16)
		for (size_t i = 0; i < count; i++)
			fr_jfr_take_small(in);
	else
		fr_jfr_give_up(in);
	if (in->failed)
		return (struct fr_jfr_string){ 0 };
	if (tag == FR_JFR_UTF8 || !count)
		return (struct fr_jfr_string){ (const char *)start.at, count };
	return converted(chunk, start, tag, count);
}
