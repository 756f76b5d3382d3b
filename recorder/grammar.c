/* recorder/grammar.c - see grammar.h. */
#include "recorder/grammar.h"

#include "storage/error.h"
#include "storage/text.h"

#include <errno.h>
#include <string.h>

#define BLANKS " \t"
#define LINE_ENDS "\r\n"
#define SEPARATORS ",;" LINE_ENDS
#define DIGITS "0123456789"
#define BYTE_ORDER_MARK "\ufeff"

static bool is_one_of(char letter, const char *set)
{
	return letter && strchr(set, letter);
}

static bool begins_with(const char *text, const char *start)
{
	return !strncmp(text, start, strlen(start));
}

void fr_scan_begin(struct fr_scanner *scanner, const char *text, bool in_file)
{
	text += begins_with(text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
	scanner->start = scanner->at = scanner->pair = text;
	scanner->in_file = in_file;
}

unsigned fr_scan_line(const struct fr_scanner *scanner)
{
	unsigned line = 1;

	for (const char *at = scanner->start; at < scanner->pair; at++)
		line += *at == '\n' || (*at == '\r' && at[1] != '\n');
	return line;
}

static bool begins_pair(const char *at)
{
	size_t length = strspn(at, FR_KEY_CHARACTERS);

	return length && at[length + strspn(at + length, BLANKS)] == '=';
}

static bool begins_line(const struct fr_scanner *scanner, const char *at)
{
	while (at > scanner->start && is_one_of(at[-1], BLANKS))
		at--;
	return at == scanner->start || is_one_of(at[-1], LINE_ENDS);
}

/* Scripts append ",key=value" to a string, and a comment at its end would swallow that. */
static int skip_comment(struct fr_scanner *scanner)
{
	const char *at = scanner->at;

	scanner->at += strcspn(at, LINE_ENDS);
	for (; !scanner->in_file && !*scanner->at && *at; at++)
		if (is_one_of(*at, ",;") && begins_pair(at + 1 + strspn(at + 1, BLANKS)))
			return fr_fail(-EINVAL,
				       "'%.200s' is inside a comment; put it before the #, or end "
				       "the comment with a line break",
				       at + 1 + strspn(at + 1, BLANKS));
	return 0;
}

/* In an INI file a line that begins with a semicolon is switched off, so it must never apply. */
static int skip_to_key(struct fr_scanner *scanner)
{
	int err = 0;

	while (!err && is_one_of(*scanner->at, BLANKS SEPARATORS "#")) {
		bool switched_off = *scanner->at == ';' && begins_line(scanner, scanner->at);

		if (switched_off && !scanner->in_file)
			err = fr_fail(-EINVAL, "a line begins with ';'; a comment begins with #");
		else if (switched_off || *scanner->at == '#')
			err = skip_comment(scanner);
		else
			scanner->at++;
	}
	return err;
}

/* They come with text that was copied from a page, and cannot be told from a blank or nothing. */
static int refuse_invisible(const char *text)
{
	static const char *const marks[] = { "\u00a0", "\u202f", "\u200b", BYTE_ORDER_MARK };

	for (size_t i = 0; i < FR_COUNT(marks); i++)
		if (strstr(text, marks[i]))
			return fr_fail(-EINVAL,
				       "'%.200s' has a no-break or zero-width space; type it anew",
				       text);
	return 0;
}

static size_t without_blanks(const char *text, size_t length)
{
	while (length && is_one_of(text[length - 1], BLANKS))
		length--;
	return length;
}

int fr_scan_key(struct fr_scanner *scanner)
{
	struct fr_text key = fr_text_in(scanner->key, sizeof(scanner->key));
	int err = skip_to_key(scanner);
	size_t length = strcspn(scanner->at, "=#" SEPARATORS);

	scanner->pair = scanner->at;
	if (err || !*scanner->at)
		return err;
	fr_text_add_bytes(&key, scanner->at, without_blanks(scanner->at, length));
	err = refuse_invisible(key.data);
	if (err)
		return err;
	if (scanner->at[length] != '=')
		return fr_fail(
			-EINVAL,
			"'%.200s' is not key=value; a list repeats its key, and a value with "
			"a comma or a semicolon needs double quotes",
			key.data);
	scanner->at += length + 1;
	return 1;
}

static int too_long(void)
{
	return fr_fail(-ENAMETOOLONG, "the value is longer than %d bytes", FR_PATH_SETTING_MAX);
}

static int take_quoted(struct fr_scanner *scanner, const char *at)
{
	size_t length = 0;

	for (; *at != '"'; scanner->value[length++] = *at++) {
		if (*at == '\\' && (at[1] == '"' || at[1] == '\\'))
			at++;
		if (!*at || (scanner->in_file && is_one_of(*at, LINE_ENDS)))
			return fr_fail(-EINVAL, "the value lacks its closing quote");
		if (length == FR_PATH_SETTING_MAX)
			return too_long();
	}
	scanner->value[length] = '\0';
	scanner->at = at + 1 + strspn(at + 1, BLANKS);
	if (*scanner->at && !is_one_of(*scanner->at, SEPARATORS "#") && !begins_pair(scanner->at))
		return fr_fail(-EINVAL, "a comma must follow the closing quote");
	return 0;
}

/* `at` is past the equals sign, so the byte before it can be read. */
static bool ends_value(const char *at, bool name)
{
	bool after_blank = is_one_of(at[-1], BLANKS);

	/* The whole of 1,5h is kept, to be refused for what it is. */
	if (*at == ',' && !name && is_one_of(at[-1], DIGITS) && is_one_of(at[1], DIGITS))
		return false;
	if (*at == '#')
		return after_blank || !name;
	return !*at || is_one_of(*at, SEPARATORS) || (after_blank && begins_pair(at));
}

int fr_scan_value(struct fr_scanner *scanner, bool name)
{
	static const char *const other_quotes[] = { "'", "\u2018", "\u201c", "\u201e", "\u00ab" };
	const char *value = scanner->at + strspn(scanner->at, BLANKS);
	size_t length;

	scanner->quoted = *value == '"';
	if (scanner->quoted)
		return take_quoted(scanner, value + 1);
	for (size_t i = 0; i < FR_COUNT(other_quotes); i++)
		if (begins_with(value, other_quotes[i]))
			return fr_fail(-EINVAL, "a value takes straight double quotes, not %s",
				       other_quotes[i]);
	for (scanner->at = value; !ends_value(scanner->at, name);)
		scanner->at++;
	length = without_blanks(value, (size_t)(scanner->at - value));
	if (length > FR_PATH_SETTING_MAX)
		return too_long();
	memcpy(scanner->value, value, length);
	scanner->value[length] = '\0';
	return refuse_invisible(scanner->value);
}
