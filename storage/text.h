/* storage/text.h - builds short strings where snprintf is not safe.
 *
 * Threads: any.
 * Signals: safe.
 */
#ifndef FR_TEXT_H
#define FR_TEXT_H

#include <stddef.h>
#include <stdint.h>

/* Always terminated; what does not fit is left out. */
struct fr_text {
	char *data;
	size_t capacity;
	size_t length;
};

struct fr_text fr_text_in(char *data, size_t capacity);
void fr_text_add(struct fr_text *text, const char *string);
void fr_text_add_bytes(struct fr_text *text, const char *bytes, size_t length);
/* In base 10 or 16, padded with zeros to at least `digits`. */
void fr_text_add_number(struct fr_text *text, uint64_t number, unsigned base, unsigned digits);
void fr_text_add_hex(struct fr_text *text, const uint8_t *bytes, size_t length);

/* The greatest length up to `limit` that splits no UTF-8 character. Reads string[limit]. */
size_t fr_text_boundary(const char *string, size_t limit);

/* Writes up to 4 bytes of UTF-8, and returns how many. Half of a UTF-16 pair becomes U+FFFD. */
size_t fr_text_encode(char *out, uint32_t character);

/* Of a negative errno. Unlike strerror(), it reads no locale and no environment. */
const char *fr_errno_text(int err);

/* Not tolower(), which follows the host's locale. */
static inline int fr_fold(char letter)
{
	return letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter;
}

#endif
