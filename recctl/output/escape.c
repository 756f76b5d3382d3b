/* recctl/output/escape.c - see escape.h. */
#include "recctl/output/escape.h"

#include "storage/text.h"

#include <wchar.h>

#define UNICODE_MAX 0x10ffff
#define INVALID UINT32_MAX

static bool is_surrogate(uint32_t c)
{
	return c >= 0xd800 && c <= 0xdfff;
}

/* Returns the length of the first character, or 1 with INVALID. Not mbrtowc(), which needs a
 * locale that a minimal image lacks. */
static size_t decode(const char *text, size_t length, uint32_t *character)
{
	static const uint32_t least[] = { [2] = 0x80, [3] = 0x800, [4] = 0x10000 };
	uint32_t c = (uint8_t)*text;
	size_t size = c >= 0xf8 ? 0 : c >= 0xf0 ? 4 : c >= 0xe0 ? 3 : c >= 0xc0 ? 2 : 0;

	*character = c < 0x80 ? c : INVALID;
	if (!size || size > length)
		return 1;
	c &= 0x7fu >> size;
	for (size_t i = 1; i < size; i++) {
		if ((text[i] & 0xc0) != 0x80)
			return 1;
		c = c << 6 | (text[i] & 0x3f);
	}
	if (c < least[size] || c > UNICODE_MAX || is_surrogate(c))
		return 1;
	*character = c;
	return size;
}

static bool is_control(uint32_t c)
{
	return c < 0x20 || (c >= 0x7f && c <= 0x9f) || c == 0x61c || c == 0x200e || c == 0x200f ||
	       (c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
}

static bool is_ordinary(char c)
{
	return c >= ' ' && c <= '~' && c != '"' && c != '\\';
}

/* Returns how many bytes it has dealt with. */
static size_t put_special(struct fr_bytes *out, const char *text, size_t length, enum escape style)
{
	bool json = style == ESCAPE_JSON, csv = style == ESCAPE_CSV;
	uint32_t c;
	size_t used = decode(text, length, &c);

	if (c == INVALID && json)
		put(out, "\uFFFD");
	else if (c == INVALID)
		put_format(out, "\\x%02x", (uint8_t)*text);
	else if (c == '"' && csv)
		put(out, "\"\"");
	else if ((c == '"' || c == '\\') && (json || style == ESCAPE_QUOTED))
		put(out, c == '"' ? "\\\"" : "\\\\");
	else if (!is_control(c) || (csv && (c == '\n' || c == '\t')))
		put_bytes(out, text, used);
	else if (c == '\n' || c == '\t' || c == '\r')
		put(out, c == '\n' ? "\\n" : c == '\t' ? "\\t" : "\\r");
	else
		put_format(out, json || c >= 0x80 ? "\\u%04x" : "\\x%02x", c);
	return used;
}

void put_escaped(struct fr_bytes *out, const char *text, size_t length, enum escape style)
{
	if (style != ESCAPE_PLAIN)
		put_char(out, '"');
	for (size_t at = 0; at < length;) {
		size_t start = at;

		while (at < length && is_ordinary(text[at]))
			at++;
		put_bytes(out, text + start, at - start);
		if (at < length)
			at += put_special(out, text + at, length - at, style);
	}
	if (style != ESCAPE_PLAIN)
		put_char(out, '"');
}

void put_utf16_unit(struct fr_bytes *out, uint16_t unit)
{
	char bytes[4];

	put_bytes(out, bytes, fr_text_encode(bytes, unit));
}

void put_java_char(struct fr_bytes *out, uint16_t unit, enum escape style)
{
	struct fr_bytes text = { 0 };

	put_utf16_unit(&text, unit);
	put_escaped(out, (const char *)text.data, text.size, style);
	fr_bytes_free(&text);
}

size_t display_width(const char *text, size_t length)
{
	size_t width = 0;

	for (size_t at = 0; at < length;) {
		uint32_t c = (uint8_t)text[at];
		int columns;

		at += c < 0x80 ? 1 : decode(text + at, length - at, &c);
		columns = wcwidth((wchar_t)c);
		width += columns < 0 ? 1 : (size_t)columns;
	}
	return width;
}
