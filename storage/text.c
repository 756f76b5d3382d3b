/* storage/text.c - see text.h. */
#include "storage/text.h"

#include "storage/memory.h"

#include <string.h>

struct fr_text fr_text_in(char *data, size_t capacity)
{
	data[0] = '\0';
	return (struct fr_text){ .data = data, .capacity = capacity };
}

void fr_text_add_bytes(struct fr_text *text, const char *bytes, size_t length)
{
	length = FR_MIN(length, text->capacity - 1 - text->length);
	memcpy(text->data + text->length, bytes, length);
	text->length += length;
	text->data[text->length] = '\0';
}

void fr_text_add(struct fr_text *text, const char *string)
{
	fr_text_add_bytes(text, string, strlen(string));
}

void fr_text_add_number(struct fr_text *text, uint64_t number, unsigned base, unsigned digits)
{
	char room[20];
	size_t used = 0;

	do {
		room[sizeof(room) - ++used] = "0123456789abcdef"[number % base];
		number /= base;
	} while ((number || used < digits) && used < sizeof(room));
	fr_text_add_bytes(text, room + sizeof(room) - used, used);
}

void fr_text_add_hex(struct fr_text *text, const uint8_t *bytes, size_t length)
{
	for (size_t i = 0; i < length; i++)
		fr_text_add_number(text, bytes[i], 16, 2);
}

size_t fr_text_boundary(const char *string, size_t limit)
{
	/* A character has at most three continuation bytes; more of them are not UTF-8. */
	for (size_t back = 0; back <= 3 && back <= limit; back++)
		if (((uint8_t)string[limit - back] & 0xc0) != 0x80)
			return limit - back;
	return limit;
}

size_t fr_text_encode(char *out, uint32_t character)
{
	static const uint8_t leads[] = { 0, 0, 0xc0, 0xe0, 0xf0 };
	uint32_t c = character >= 0xd800 && character <= 0xdfff ? 0xfffd : character;
	size_t size = c < 0x80 ? 1 : c < 0x800 ? 2 : c < 0x10000 ? 3 : 4;

	for (size_t i = size - 1; i; i--, c >>= 6)
		out[i] = (char)(0x80 | (c & 0x3f));
	out[0] = (char)(leads[size] | c);
	return size;
}

const char *fr_errno_text(int err)
{
	const char *text = strerrordesc_np(-err);

	return text ? text : "Unknown error";
}
