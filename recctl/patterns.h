/* recctl/patterns.h - the shell patterns of a flag such as --events, and which of them matched.
 *
 * Letter case does not matter, and a pattern also matches its own text, as in `pool[1]`.
 *
 * Threads: one.
 * Signals: not safe.
 */
#ifndef RECCTL_PATTERNS_H
#define RECCTL_PATTERNS_H

#include <stdbool.h>
#include <stddef.h>

#define SPACES " \t\r\n"
/* Names of types and fields have no spaces, so these part their patterns as commas do. */
#define PATTERNS_OF_NAMES "," SPACES

struct pattern {
	char *text;
	bool matched;
	bool used; /* for the caller: what it matched had events */
};

/* All zero is an empty list. */
struct patterns {
	struct pattern *items;
	size_t count;
};

/* What a user typed, without the spaces around it. The caller frees it. */
char *without_spaces(const char *text, size_t length);

/* For our own lists of patterns, which end with NULL, and in which letter case does matter. */
bool is_among(const char *name, const char *const *patterns);

/* Adds those in a list, without the spaces around them. Returns how many there were. */
size_t patterns_add(struct patterns *patterns, const char *list, const char *separators);
void patterns_free(struct patterns *patterns);

/* Each of these marks the patterns that match. A type goes by its whole name or its last word. */
bool pattern_match(struct pattern *pattern, const char *name);
bool pattern_match_type(struct pattern *pattern, const char *name);
bool patterns_match_type(struct patterns *patterns, const char *name);

/* Says "no WHAT matches" for each pattern that never did. Returns whether there was any. */
bool patterns_report_unmatched(const struct patterns *patterns, const char *what);

#endif
