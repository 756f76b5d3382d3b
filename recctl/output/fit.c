/* recctl/output/fit.c - see fit.h. */
#include "recctl/output/fit.h"

#include "recctl/output/escape.h"

void put_spaces(struct fr_bytes *out, size_t count)
{
	memset(must(fr_bytes_room(out, count)), ' ', count);
	out->size += count;
}

size_t fitting(const char *text, size_t *room)
{
	size_t at = 0;

	while (text[at]) {
		size_t length = 1, width;

		while ((text[at + length] & 0xc0) == 0x80)
			length++;
		width = display_width(text + at, length);
		if (width > *room)
			break;
		*room -= width;
		at += length;
	}
	return at;
}

void put_wrapped(struct fr_bytes *out, const char *text, size_t indent, size_t room)
{
	do {
		size_t left = room, length = fitting(text, &left);
		const char *space = text[length] ? memrchr(text, ' ', length + 1) : NULL;

		if (space && space > text)
			length = (size_t)(space - text);
		put_bytes(out, text, length);
		put_char(out, '\n');
		text += length + (text[length] == ' ');
		put_spaces(out, *text ? indent : 0);
	} while (*text);
}

/* The length of "java.util." or "db::" before a capital; else 0. */
static size_t qualifiers_of(const char *name)
{
	for (size_t at = 0, word;
	     (word = strspn(name + at, "abcdefghijklmnopqrstuvwxyz0123456789_"));) {
		size_t mark = name[at + word] == '.'		   ? 1
			      : strncmp(name + at + word, "::", 2) ? 0
								   : 2;

		at += word + mark;
		if (!mark)
			break;
		if (name[at] >= 'A' && name[at] <= 'Z')
			return at;
	}
	return 0;
}

const char *abridged(const char *text, struct fr_bytes *room)
{
	fr_bytes_clear(room);
	while (*text) {
		size_t skipped = qualifiers_of(text), length = strcspn(text, " {");

		length += text[length] != '\0';
		put(room, skipped ? ELLIPSIS : "");
		put_bytes(room, text + skipped, length - skipped);
		text += length;
	}
	put_char(room, '\0');
	return (const char *)room->data;
}
