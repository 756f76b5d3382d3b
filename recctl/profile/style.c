/* recctl/profile/style.c - see style.h. */
#include "recctl/profile/style.h"

#include "recctl/output/put.h"

#include <fnmatch.h>
#include <stdlib.h>

const struct style_about style_about[] = {
	{ "library", STYLE_LIBRARY, "with the executable or library: libc.so.6`read" },
	{ "short", STYLE_SHORT, "without namespaces, packages and template arguments" },
	{ "signature", STYLE_SIGNATURE, "with the types of the parameters" },
	{ "mangled", STYLE_MANGLED, "as the linker or the JVM has it" },
	{ "kind", STYLE_KIND, "with _[i] if inlined, _[j] if generated, _[k] in the kernel" },
	{ "line", STYLE_LINE, "with the source line: parse (http.c:120)" },
	{ "thread", STYLE_THREAD, "with [name tid=N] as the outermost frame" },
	{ "recorded", STYLE_RECORDED, "without names, lines and inlined calls from debug files" },
};

static int add_style(const char *word, unsigned *bits)
{
	for (size_t i = 0; i < FR_COUNT(style_about); i++) {
		if (!strcasecmp(word, style_about[i].name)) {
			*bits |= style_about[i].bit;
			return STATUS_OK;
		}
	}
	report(0, "there is no style '%s'", word);
	return hint(STATUS_USAGE, "the styles are library, short, signature, mangled, kind, line, "
				  "thread and recorded");
}

int style_parse(const char *text, unsigned *bits)
{
	char *list = must(strdup(text)), *rest, *word = strtok_r(list, ", ", &rest);
	int status = STATUS_OK;

	for (; word && !status; word = strtok_r(NULL, ", ", &rest))
		status = add_style(word, bits);
	free(list);
	return status;
}

/* Brackets are common in names: operator[], byte[], [unknown]. */
static bool fits(const char *pattern, const char *name)
{
	size_t length;
	char *literal, *at;
	bool result;

	pattern += strspn(pattern, " ");
	for (length = strlen(pattern); length && pattern[length - 1] == ' ';)
		length--;
	at = literal = must(malloc(2 * length + 1));
	for (size_t i = 0; i < length; i++) {
		if (strchr("?[\\", pattern[i]))
			*at++ = '\\';
		*at++ = pattern[i];
	}
	*at = '\0';
	result = !fnmatch(literal, name, FNM_CASEFOLD);
	free(literal);
	return result;
}

bool style_matches(const char *const *patterns, const char *name)
{
	for (; patterns && *patterns; patterns++)
		if (fits(*patterns, name))
			return true;
	return false;
}

const char *style_next_thread(struct thread_patterns *patterns)
{
	for (; has_any(patterns->lists); patterns->lists++, patterns->at = 0) {
		const char *start = *patterns->lists + patterns->at;
		size_t length;

		start += strspn(start, ", \t\r\n");
		length = strcspn(start, ",");
		patterns->at = (size_t)(start + length - *patterns->lists);
		while (length && strchr(" \t\r\n", start[length - 1]))
			length--;
		snprintf(patterns->pattern, sizeof(patterns->pattern), "%.*s", (int)length, start);
		if (length)
			return patterns->pattern;
	}
	return NULL;
}
