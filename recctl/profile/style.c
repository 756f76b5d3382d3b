/* recctl/profile/style.c - see style.h. */
#include "recctl/profile/style.h"

#include "recctl/output/put.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <sys/stat.h>

static const struct {
	const char *name;
	enum style_bit bit;
	const char *help;
} styles[] = {
	{ "library", STYLE_LIBRARY, "with the executable or library: libc.so.6`read" },
	{ "short", STYLE_SHORT, "without namespaces, packages and template arguments" },
	{ "signature", STYLE_SIGNATURE, "with the types of the parameters" },
	{ "mangled", STYLE_MANGLED, "as the linker or the JVM has it" },
	{ "kind", STYLE_KIND, "with _[i] if inlined, _[j] if generated, _[k] in the kernel" },
	{ "line", STYLE_LINE, "with the source line: parse (http.c:120)" },
	{ "thread", STYLE_THREAD, "with [name tid=N] as the outermost frame" },
	{ "recorded", STYLE_RECORDED, "without names, lines and inlined calls from debug files" },
};

void style_help(void)
{
	puts("\nA frame is its function's bare name, unless STYLE lists some of these:");
	for (size_t i = 0; i < FR_COUNT(styles); i++)
		printf("  %-10s %s\n", styles[i].name, styles[i].help);
	puts("PATTERN is a function's or a thread's name: name, 'pre*', '*suf' or '*mid*'.");
}

static int add_style(const char *word, unsigned *bits)
{
	const char *best = NULL;

	for (size_t i = 0; i < FR_COUNT(styles); i++) {
		if (!strcasecmp(word, styles[i].name)) {
			*bits |= styles[i].bit;
			return STATUS_OK;
		}
		if (is_better_guess(word, styles[i].name, best))
			best = styles[i].name;
	}
	report(0, "there is no style '%s'", word);
	if (best)
		return hint(STATUS_USAGE, "did you mean '%s'?", best);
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

static int check_dir(const char *path)
{
	struct stat about;

	if (stat(path, &about))
		return report(STATUS_USAGE, "--debug-dir '%s': %s", path, strerror(errno));
	return STATUS_OK;
}

int call_style(const struct call *call, struct style *style)
{
	int status = STATUS_OK;

	*style = (struct style){
		.include = call_flags(call, "include"),
		.exclude = call_flags(call, "exclude"),
		.debug_dirs = call_flags(call, "debug-dir"),
	};
	for (const char *const *text = call_flags(call, "style"); *text && !status; text++)
		status = style_parse(*text, &style->bits);
	for (const char *const *dir = style->debug_dirs; *dir && !status; dir++)
		status = check_dir(*dir);
	if (status)
		return status;
	if ((style->bits & STYLE_MANGLED) && (style->bits & (STYLE_SHORT | STYLE_SIGNATURE)))
		return report(STATUS_USAGE, "a mangled name cannot be short or have a signature");
	if ((style->bits & STYLE_RECORDED) && *style->debug_dirs)
		return report(STATUS_USAGE, "the style 'recorded' reads no --debug-dir");
	return STATUS_OK;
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
