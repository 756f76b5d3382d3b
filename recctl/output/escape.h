/* recctl/output/escape.h - keeps recorded text from being anything but text.
 *
 * What comes out is valid UTF-8 without control characters, line separators or the characters
 * that reorder a line.
 *
 * Threads: one.
 * Signals: not safe.
 */
#ifndef RECCTL_ESCAPE_H
#define RECCTL_ESCAPE_H

#include "recctl/output/put.h"

enum escape {
	ESCAPE_PLAIN,  /* \n, \x1b, \u202e; an invalid byte as \xff */
	ESCAPE_QUOTED, /* the same in double quotes, with \" and \\ */
	ESCAPE_JSON,   /* a JSON string; an invalid byte becomes U+FFFD */
	ESCAPE_CSV,    /* plain in double quotes, with "", but newlines and tabs are kept */
};

void put_escaped(struct fr_bytes *out, const char *text, size_t length, enum escape style);

/* One UTF-16 unit in UTF-8, bare or as an escaped string. Half a pair becomes U+FFFD. */
void put_utf16_unit(struct fr_bytes *out, uint16_t unit);
void put_java_char(struct fr_bytes *out, uint16_t unit, enum escape style);

/* The columns that escaped text takes on a terminal. Unless LC_CTYPE is a UTF-8 locale, every
 * character counts as one. */
size_t display_width(const char *text, size_t length);

#endif
