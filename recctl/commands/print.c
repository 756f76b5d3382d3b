/* recctl/commands/print.c - recctl print: chooses events, and puts them in order of time.
 *
 * Threads: one.
 * Signals: not safe.
 */
#include "recctl/commands/command.h"
#include "recctl/output/printer.h"
#include "recctl/source/source.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>

#define FOLLOW_FROM_LAST 10

struct place {
	int64_t start_ns;
	uint64_t order; /* settles a tie: the offset in the chunk, or the count of those held */
};

/* For --last: rendered at once, since its chunk will be gone when the newest are known. */
struct held {
	struct place place;
	char *text;
};

struct print {
	struct range range;
	const char *patterns;
	bool json;
	bool matched; /* the patterns, some type */
	size_t last;  /* SIZE_MAX: no limit */
	size_t fresh; /* records before this offset have been printed already */
	struct fr_bytes places;
	struct fr_bytes held;
	uint64_t held_ever;
	struct fr_bytes out;
};

static int by_time(const void *left, const void *right)
{
	const struct place *a = left, *b = right;

	if (a->start_ns != b->start_ns)
		return a->start_ns < b->start_ns ? -1 : 1;
	return (a->order > b->order) - (a->order < b->order);
}

static bool matches(const char *patterns, const char *name)
{
	char *list = must(strdup(patterns)), *rest, *pattern = strtok_r(list, ", ", &rest);
	const char *dot = strrchr(name, '.');
	bool found = false;

	for (; pattern && !found; pattern = strtok_r(NULL, ", ", &rest))
		found = !fnmatch(pattern, name, FNM_CASEFOLD) ||
			(dot && !fnmatch(pattern, dot + 1, FNM_CASEFOLD));
	free(list);
	return found;
}

static bool is_wanted(struct print *print, const struct fr_jfr_type *type)
{
	if (!print->patterns)
		return print->json || !describes_chunk(type);
	if (!type->is_event || !matches(print->patterns, type->name))
		return false;
	print->matched = true;
	return true;
}

/* Fills in print->places, and returns how many there are. */
static size_t choose(struct print *print, struct fr_jfr_chunk *chunk)
{
	bool *wanted = must(calloc(chunk->schema.type_count + 1, sizeof(*wanted)));
	struct fr_jfr_cursor events = fr_jfr_events(chunk);
	struct fr_jfr_event event;
	size_t count = 0;

	for (size_t i = 0; i < chunk->schema.type_count; i++)
		wanted[i] = is_wanted(print, &chunk->schema.types[i]);
	fr_bytes_clear(&print->places);
	while (fr_jfr_next_event(chunk, &events, &event)) {
		struct place place = { event.start_ns,
				       (size_t)(events.at - chunk->data) - event.size };

		if (wanted[event.type->index] && place.order >= print->fresh &&
		    range_holds(&print->range, event.start_ns, event.duration_ns)) {
			put_bytes(&print->places, &place, sizeof(place));
			count++;
		}
	}
	free(wanted);
	if (count)
		qsort(print->places.data, count, sizeof(struct place), by_time);
	return count;
}

static void hold(struct print *print, int64_t start_ns)
{
	struct held held = { { start_ns, print->held_ever++ }, NULL };

	if (!print->out.size)
		return;
	held.text = must(strndup((const char *)print->out.data, print->out.size));
	put_bytes(&print->held, &held, sizeof(held));
	fr_bytes_clear(&print->out);
}

/* Sorts what is held, and lets go of all but the newest. Returns how many are left. */
static size_t keep_newest(struct print *print)
{
	struct held *held = (struct held *)print->held.data;
	size_t count = print->held.size / sizeof(*held), kept = FR_MIN(count, print->last);

	if (!count)
		return 0;
	qsort(held, count, sizeof(*held), by_time);
	for (size_t i = 0; i < count - kept; i++)
		free(held[i].text);
	print->held.size = kept * sizeof(*held);
	memmove(held, held + count - kept, print->held.size);
	return kept;
}

static void print_chunk(struct print *print, struct fr_jfr_chunk *chunk)
{
	size_t count = choose(print, chunk);
	const struct place *places = (const struct place *)print->places.data;
	struct printer printer;

	printer_open(&printer, chunk);
	for (size_t i = count - FR_MIN(count, print->last); i < count; i++) {
		struct fr_jfr_cursor at = fr_jfr_cursor_at(chunk, chunk->data + places[i].order);
		struct fr_jfr_event event;

		if (!fr_jfr_next_event(chunk, &at, &event))
			break;
		(print->json ? put_event_json : put_event_text)(&printer, &print->out, &event);
		if (print->last != SIZE_MAX)
			hold(print, event.start_ns);
		else if (print->out.size >= OUTPUT_BATCH)
			output_send(stdout, &print->out);
	}
	printer_close(&printer);
	output_send(stdout, &print->out);
	if (print->held.size / sizeof(struct held) / 2 > print->last)
		keep_newest(print);
}

static void print_held(struct print *print)
{
	size_t count = keep_newest(print);
	struct held *held = (struct held *)print->held.data;
	struct fr_bytes *out = &print->out;

	for (size_t i = 0; i < count; i++) {
		put(out, held[i].text);
		if (out->size >= OUTPUT_BATCH || i == count - 1)
			output_send(stdout, out);
	}
	for (size_t i = 0; i < count; i++)
		free(held[i].text);
}

static int parse_last(const char *text, size_t *last)
{
	long long number;
	char *end;

	if (!text)
		return STATUS_OK;
	errno = 0;
	number = strtoll(text, &end, 10);
	if (errno || end == text || end[strspn(end, " ")] || number < 0)
		return report(STATUS_USAGE, "--last '%s': not a number of events", text);
	*last = (size_t)number;
	return STATUS_OK;
}

static void follow(struct print *print, struct source *source)
{
	struct fr_jfr_chunk *chunk;

	print->last = SIZE_MAX;
	for (output_finish(); (chunk = source_follow(source, &print->fresh)); output_finish())
		print_chunk(print, chunk);
}

static int run(const struct call *call)
{
	struct print print = {
		.patterns = call_flag(call, "events"),
		.json = call_flag(call, "json") != NULL,
		.last = SIZE_MAX,
	};
	int status = call_range(call, &print.range);
	struct fr_jfr_chunk *chunk;
	struct source *source;

	if (call_flag(call, "follow") && !call_flag(call, "since"))
		print.last = FOLLOW_FROM_LAST;
	if (!status)
		status = parse_last(call_flag(call, "last"), &print.last);
	if (!status)
		status = source_open(call->operands[0], &source);
	if (status)
		return status;
	while ((chunk = source_next(source)))
		print_chunk(&print, chunk);
	print_held(&print);
	if (call_flag(call, "follow"))
		follow(&print, source);
	status = source_close(source);
	if (print.patterns && !print.matched && status != STATUS_FAILED) {
		report(0, "no event type matches '%s'", print.patterns);
		hint(0, "'recctl summary' lists the types");
	}
	fr_bytes_free(&print.places);
	fr_bytes_free(&print.held);
	fr_bytes_free(&print.out);
	return status;
}

const struct command print_command = {
	.name = "print",
	.operands = "SOURCE",
	.operands_min = 1,
	.operands_max = 1,
	.purpose = "Print events, as text or as JSON",
	.details = "Each line has the local time, the thread, the type, the duration and the\n"
		   "fields, and a stack is below its event. Events are in order of their start\n"
		   "within each chunk. The text leaves out flightrec.Recording, Module and\n"
		   "Symbol unless --events names them.\n"
		   "\n"
		   "A line of JSON has the keys type, start_ns, duration_ns, event_pid,\n"
		   "event_thread, fields and event_stack. Times are in nanoseconds, since 1970\n"
		   "if they are points in time. NaN, Infinity and -Infinity are strings.\n",
	.examples = "  recctl print crash.jfr --last 50\n"
		    "  recctl print 4711 --follow\n"
		    "  recctl print app --events 'app.*,Loss' --since 14:03 --until 14:05\n"
		    "  recctl print app.jfr --json | jq 'select(.duration_ns > 1e8) | .fields'\n",
	.flags = {
		{ .name = "json", .help = "one JSON object for each event, with raw values" },
		{ .name = "events", .value = "PATTERN", .help = "only these types, as in app.Request,Loss,jdk.*" },
		FLAG_SINCE,
		FLAG_UNTIL,
		{ .name = "last", .value = "N", .help = "only the newest N events" },
		{ .name = "follow", .letter = 'f', .help = "after the last 10, print events as they are flushed" },
	},
	.run = run,
};
