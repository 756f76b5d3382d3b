/* repository/jfr/strings.c - gives a string in any of JFR's encodings as UTF-8. See values.h. */
#include "repository/jfr/parsing.h"

#include "storage/text.h"

#include <uchar.h>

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
	size_t length = 0;

	while (count--) {
		char16_t unit = tag == FR_JFR_LATIN1 ? fr_jfr_take_byte(&in)
						     : (char16_t)fr_jfr_take_small(&in);
		struct fr_jfr_cursor ahead = in;
		char16_t low = is_high_surrogate(unit) ? (char16_t)fr_jfr_take_small(&ahead) : 0;
		uint32_t character = unit;

		if (count && is_low_surrogate(low)) {
			character = 0x10000 + ((unit & 0x3ffu) << 10 | (low & 0x3ffu));
			in = ahead;
			count--;
		}
		length += fr_text_encode(out + length, character);
	}
	return length;
}

/* Kept by offset, so that reading a string again takes no more memory. */
static struct fr_jfr_string converted(struct fr_jfr_chunk *chunk, struct fr_jfr_cursor in,
				      uint8_t tag, size_t count)
{
	uint64_t *known = fr_map_at(&chunk->converted, (uint64_t)(in.at - chunk->data));
	struct fr_jfr_string *string;

	if (known && *known)
		return *(struct fr_jfr_string *)*known;
	string = fr_jfr_alloc(chunk, 1, sizeof(*string) + count * BYTES_PER_UNIT_MAX);
	if (!known || !string) {
		fr_jfr_out_of_memory(chunk);
		return (struct fr_jfr_string){ 0 };
	}
	string->bytes = (char *)(string + 1);
	string->length = convert(in, tag, count, (char *)(string + 1));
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
