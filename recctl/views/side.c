/* recctl/views/side.c - see side.h. */
#include "recctl/views/side.h"

#include "recctl/names.h"
#include "recctl/output/put.h"
#include "recctl/recording.h"
#include "recctl/source/source.h"
#include "storage/clock.h"
#include "storage/error.h"

#include <stdlib.h>
#include <unistd.h>

#define ID_DIGITS_MIN 4
#define ID_DIGITS_SHOWN 12

struct builds {
	struct names ids;      /* each with its terminator */
	struct fr_bytes ranks; /* the one that was last started comes first */
};

bool side_has(const struct side *side, struct fr_jfr_chunk *chunk)
{
	struct fr_jfr_string id;

	if (!side->build)
		return true;
	id = recording_of(chunk).build_id;
	return id.length == strlen(side->build) && !memcmp(id.bytes, side->build, id.length);
}

static void note_build(struct builds *builds, struct fr_jfr_chunk *chunk)
{
	struct recording recording = recording_of(chunk);
	struct fr_jfr_string id = recording.build_id;
	struct rank *rank;
	size_t number;
	char *text;

	if (!id.length || !*id.bytes)
		return;
	text = must(strndup(id.bytes, id.length));
	number = names_number(&builds->ids, text, strlen(text) + 1);
	free(text);
	rank = element_at(&builds->ranks, number, sizeof(*rank));
	*rank = (struct rank){ fmax(rank->first, (double)recording.began_ns), (double)number, "",
			       number };
}

static int list_builds(const char *name, struct builds *builds)
{
	struct fr_jfr_chunk *chunk;
	struct source *source;
	int status;

	if (!strcmp(name, "-"))
		return report(STATUS_USAGE, "standard input cannot be read twice, to find a build");
	status = source_open(name, &source);
	if (status)
		return status;
	source_show_progress(source);
	while ((chunk = source_next(source)))
		note_build(builds, chunk);
	rank_sort(&builds->ranks);
	status = source_close(source);
	return status == STATUS_DAMAGED ? STATUS_OK : status;
}

static const char *build_at(const struct builds *builds, size_t place)
{
	return names_text(&builds->ids, rank_at(&builds->ranks, place)).bytes;
}

static int name_builds(const struct builds *builds)
{
	struct fr_bytes list = { 0 };

	for (size_t i = 0; i < FR_MIN(builds->ids.count, 8); i++)
		put_format(&list, "%s%.*s", i ? ", " : "", ID_DIGITS_SHOWN, build_at(builds, i));
	if (list.size)
		hint(0, "its builds, from the latest: %.*s", (int)list.size, list.data);
	if (builds->ids.count < 2)
		hint(0, "two times are compared like this: recctl diff SOURCE@..5m SOURCE@5m..");
	fr_bytes_free(&list);
	return STATUS_FAILED;
}

static int choose_build(const struct builds *builds, const char *word, struct side *side)
{
	size_t found = 0, place = !strcasecmp(word, "previous");

	if (place || !strcasecmp(word, "latest"))
		found = place < builds->ids.count;
	else
		for (size_t i = 0; i < builds->ids.count; i++)
			if (!strncasecmp(build_at(builds, i), word, strlen(word)) && !found++)
				place = i;
	if (found == 1) {
		side->build = must(strdup(build_at(builds, place)));
		return STATUS_OK;
	}
	report(0, "'%s' has %s build '%s'", side->source, found ? "more than one" : "no", word);
	return name_builds(builds);
}

static int choose_builds(struct side *sides, const char *const *words, size_t count)
{
	struct builds builds = { 0 };
	int status = list_builds(sides->source, &builds);

	for (size_t i = 0; i < count && !status; i++)
		status = choose_build(&builds, words[i], &sides[i]);
	names_free(&builds.ids);
	fr_bytes_free(&builds.ranks);
	return status;
}

int sides_of_builds(const char *source, struct range range, struct side sides[2])
{
	for (int i = 0; i < 2; i++)
		sides[i] = (struct side){ must(strdup(source)), range, NULL };
	return choose_builds(sides, (const char *[]){ "previous", "latest" }, 2);
}

static char *trimmed(char *text)
{
	size_t length;

	text += strspn(text, " \t");
	for (length = strlen(text); length && strchr(" \t\r\n", text[length - 1]);)
		text[--length] = '\0';
	return text;
}

static int narrow(struct side *side, char *from, char *dots)
{
	char *to = trimmed(dots + 2);
	struct range range;

	*dots = '\0';
	from = trimmed(from);
	if (range_parse(*from ? from : NULL, *to ? to : NULL, fr_clock_read(CLOCK_REALTIME),
			&range)) {
		report(0, "'%s..%s': %s", from, to, frec_error());
		return hint(STATUS_USAGE, "ranges look like 10m..5m, 14:03..14:05, ..1h or 1h..");
	}
	side->range.since = FR_MAX(side->range.since, range.since);
	side->range.until = FR_MIN(side->range.until, range.until);
	return STATUS_OK;
}

static bool is_build(const char *word)
{
	size_t digits = strspn(word, "0123456789abcdefABCDEF");

	return (digits >= ID_DIGITS_MIN && !word[digits]) || !strcasecmp(word, "latest") ||
	       !strcasecmp(word, "previous");
}

/* As everywhere, an existing path wins. Otherwise too, an @ may be part of a name: getty@tty1. */
int side_parse(const char *text, struct range range, struct side *side)
{
	char *at, *word, *dots;

	*side = (struct side){ must(strdup(text)), range, NULL };
	at = strrchr(side->source, '@');
	if (!at || strchr(at, '/') || !access(text, F_OK))
		return STATUS_OK;
	word = trimmed(at + 1);
	dots = strstr(word, "..");
	if (!dots && !is_build(word))
		return STATUS_OK;
	*at = '\0';
	return dots ? narrow(side, word, dots) : choose_builds(side, (const char *[]){ word }, 1);
}

void side_free(struct side *side)
{
	free(side->source);
	free(side->build);
}
