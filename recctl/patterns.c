/* recctl/patterns.c - see patterns.h. */
#include "recctl/patterns.h"

#include "checkpoint/rules.h"
#include "recctl/report.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

bool is_among(const char *name, const char *const *patterns)
{
	/* The first test is only for speed: this runs for each type of each chunk. */
	while (*patterns && (strncmp(*patterns, name, strcspn(*patterns, "*?[")) != 0 ||
			     fnmatch(*patterns, name, 0)))
		patterns++;
	return *patterns;
}

char *without_spaces(const char *text, size_t length)
{
	while (length && strchr(SPACES, text[length - 1]))
		length--;
	while (length && strchr(SPACES, *text))
		text++, length--;
	return must(strndup(text, length));
}

size_t patterns_add(struct patterns *patterns, const char *list, const char *separators)
{
	size_t before = patterns->count;

	for (size_t length; *list; list += length + (list[length] != '\0')) {
		length = strcspn(list, separators);
		if (strspn(list, SPACES) >= length)
			continue;
		patterns->items = grown(patterns->items, patterns->count, sizeof(*patterns->items));
		patterns->items[patterns->count++] =
			(struct pattern){ .text = without_spaces(list, length) };
	}
	return patterns->count - before;
}

void patterns_free(struct patterns *patterns)
{
	for (size_t i = 0; i < patterns->count; i++)
		free(patterns->items[i].text);
	free(patterns->items);
	*patterns = (struct patterns){ 0 };
}

bool pattern_match(struct pattern *pattern, const char *name)
{
	bool matches = fr_pattern_matches(pattern->text, name) || !strcasecmp(pattern->text, name);

	pattern->matched |= matches;
	return matches;
}

bool pattern_match_type(struct pattern *pattern, const char *name)
{
	const char *dot = strrchr(name, '.');

	return pattern_match(pattern, name) || (dot && pattern_match(pattern, dot + 1));
}

bool patterns_match_type(struct patterns *patterns, const char *name)
{
	bool any = false;

	for (size_t i = 0; i < patterns->count; i++)
		any |= pattern_match_type(&patterns->items[i], name);
	return any;
}

bool patterns_report_unmatched(const struct patterns *patterns, const char *what)
{
	bool any = false;

	for (size_t i = 0; i < patterns->count; i++) {
		if (!patterns->items[i].matched) {
			report(0, "no %s matches '%s'", what, patterns->items[i].text);
			any = true;
		}
	}
	return any;
}
