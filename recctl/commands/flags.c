/* recctl/commands/flags.c - see flags.h. */
#include "recctl/commands/flags.h"

#include "recctl/views/view.h"
#include "storage/clock.h"
#include "storage/error.h"
#include "storage/units.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>

#define VIEW_TOP 20
#define DEPTH_MAX 64
#define DAY (86400 * FR_SECOND)
#define INTERVAL_MAX (366 * DAY)

bool is_spelling_of(const char *text, const char *word)
{
	size_t length = strlen(word);

	text += strspn(text, SPACES);
	return !strncasecmp(text, word, length) && !text[length + strspn(text + length, SPACES)];
}

void style_help(void)
{
	puts("\nA frame is its function's bare name, unless STYLE lists some of these:");
	for (size_t i = 0; i < FR_COUNT(style_about); i++)
		printf("  %-10s %s\n", style_about[i].name, style_about[i].help);
	puts("PATTERN is a function's or a thread's name: name, 'pre*', '*suf' or '*mid*'.");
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
		.threads = call_flags(call, "threads"),
	};
	for (const char *const *text = call_flags(call, "style"); *text && !status; text++)
		status = style_parse(*text, &style->bits);
	for (const char *const *dir = style->debug_dirs; *dir && !status; dir++)
		status = check_dir(*dir);
	if (status)
		return status;
	if (*style->threads &&
	    !style_next_thread(&(struct thread_patterns){ .lists = style->threads }))
		return report(STATUS_USAGE, "--threads is empty");
	if ((style->bits & STYLE_MANGLED) && (style->bits & (STYLE_SHORT | STYLE_SIGNATURE)))
		return report(STATUS_USAGE, "a mangled name cannot be short or have a signature");
	if ((style->bits & STYLE_RECORDED) && *style->debug_dirs)
		return report(STATUS_USAGE, "the style 'recorded' reads no --debug-dir");
	return STATUS_OK;
}

int call_profile(const struct call *call, enum profile_kind *kind)
{
	const char *given = call_flag(call, "profile"), *best = NULL;

	for (*kind = PROFILE_CPU; *kind < PROFILE_KINDS; ++*kind) {
		if (!given || is_spelling_of(given, profile_about[*kind].name))
			return STATUS_OK;
		if (is_better_guess(given, profile_about[*kind].name, best))
			best = profile_about[*kind].name;
	}
	report(0, "there is no profile '%s'", given);
	if (best)
		return hint(STATUS_USAGE, "did you mean '%s'?", best);
	return hint(STATUS_USAGE, "the profiles are cpu, wall, heap, live, locks and faults");
}

int call_events(const struct call *call, struct patterns *types)
{
	for (const char *const *list = call_flags(call, "events"); *list; list++)
		if (!patterns_add(types, *list, PATTERNS_OF_NAMES))
			return report(STATUS_USAGE, "--events is empty");
	return STATUS_OK;
}

int call_number(const struct call *call, const char *name, size_t *number)
{
	const char *text = call_flag(call, name);
	long long value;
	char *end;

	if (!text)
		return STATUS_OK;
	errno = 0;
	value = strtoll(text, &end, 10);
	if (errno || end == text || end[strspn(end, SPACES)] || value < 0)
		return report(STATUS_USAGE, "--%s '%s': not a whole number", name, text);
	*number = (size_t)value;
	return STATUS_OK;
}

int call_span(const struct call *call, const char *name, int64_t least, int64_t most, int64_t *span)
{
	const char *text = call_flag(call, name);
	char room[FR_UNITS_MAX];
	uint64_t ns;

	if (!text)
		return STATUS_OK;
	if (fr_parse_duration(text, &ns))
		return report(STATUS_USAGE, "--%s: %s", name, frec_error());
	if (ns < (uint64_t)least || ns > (uint64_t)most)
		return report(STATUS_USAGE, "--%s is from %s to %dd", name,
			      fr_spell_duration((uint64_t)least, room), (int)(most / DAY));
	*span = (int64_t)ns;
	return STATUS_OK;
}

static int read_order(const char *text, bool *by_total)
{
	*by_total = text && is_spelling_of(text, "total");
	if (text && !*by_total && !is_spelling_of(text, "self"))
		return report(STATUS_USAGE, "--by '%s': it is self or total", text);
	return STATUS_OK;
}

int call_view(const struct call *call, struct view *view)
{
	*view = (struct view){ .top = VIEW_TOP, .depth = 1 };
	if (call_range(call, &view->range) ||
	    table_parse_format(call_flag(call, "format"), &view->format) ||
	    call_style(call, &view->style) || call_profile(call, &view->kind) ||
	    call_number(call, "top", &view->top) || call_number(call, "depth", &view->depth) ||
	    call_span(call, "interval", 1, INTERVAL_MAX, &view->interval_ns) ||
	    read_order(call_flag(call, "by"), &view->by_total))
		return STATUS_USAGE;
	if (!view->depth || view->depth > DEPTH_MAX)
		return report(STATUS_USAGE, "--depth is from 1 to %d", DEPTH_MAX);
	view->top = view->top ? view->top : SIZE_MAX;
	return STATUS_OK;
}
