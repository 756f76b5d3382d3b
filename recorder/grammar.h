/* recorder/grammar.h - splits the text of settings into keys and values, and knows no key.
 *
 *	key=value, key="quoted, value"; key=value key=value # a comment
 *
 * Threads: any; one fr_scanner belongs to one thread.
 * Signals: not safe.
 */
#ifndef FR_GRAMMAR_H
#define FR_GRAMMAR_H

#include "recorder/settings.h"

#define FR_KEY_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.*"

struct fr_scanner {
	const char *start;
	const char *at;
	const char *pair; /* where the latest key begins */
	bool in_file;
	bool quoted;
	char key[256]; /* a longer one is cut, and is no key either way */
	char value[FR_PATH_SETTING_MAX + 1];
};

/* The text must outlive the scanner. */
void fr_scan_begin(struct fr_scanner *scanner, const char *text, bool in_file);

/* Call them in turn. The first returns 1, or 0 at the end; the second 0. On failure both return a
 * negative errno and say why. A `name` is a path or a name, which may hold what a number cannot. */
int fr_scan_key(struct fr_scanner *scanner);
int fr_scan_value(struct fr_scanner *scanner, bool name);

/* That of the latest key, from 1. */
unsigned fr_scan_line(const struct fr_scanner *scanner);

#endif
