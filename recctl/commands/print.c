/* recctl/commands/print.c - recctl print: all of a source's events, its last, or its new ones.
 *
 * Threads: one.
 * Signals: not safe.
 */
#include "recctl/commands/flags.h"
#include "recctl/printing/choice.h"
#include "recctl/printing/printer.h"
#include "recctl/source/source.h"

#include <inttypes.h>
#include <stdlib.h>

#define FOLLOW_FROM_LAST 10

/* For --last: rendered at once, since its chunk will be gone when the newest are known. */
struct held {
	int64_t start_ns;
	uint64_t order; /* settles a tie */
	char *text;
};

struct print {
	struct choice choice;
	struct printer printer;
	bool json;
	size_t last; /* SIZE_MAX: no limit */
	struct fr_bytes held;
	uint64_t held_ever;
	struct fr_bytes out;
};

static int by_time(const void *left, const void *right)
{
	const struct held *a = left, *b = right;

	if (a->start_ns != b->start_ns)
		return a->start_ns < b->start_ns ? -1 : 1;
	return (a->order > b->order) - (a->order < b->order);
}

static void hold(struct print *print, int64_t start_ns)
{
	struct held held = { start_ns, print->held_ever++, NULL };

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

/* Where the last events that are wanted begin among the chosen. */
static size_t first_of_last(struct print *print, struct fr_jfr_chunk *chunk, size_t count)
{
	size_t first = count;

	if (print->last >= count)
		return 0;
	for (size_t wanted = print->last; first && wanted;) {
		struct fr_jfr_event event = chosen_event(&print->choice, chunk, --first);

		wanted -= printer_take(&print->printer, &print->out, &event);
	}
	return first;
}

static void print_chunk(struct print *print, struct fr_jfr_chunk *chunk)
{
	size_t count = choose_events(&print->choice, chunk);

	printer_enter(&print->printer, chunk);
	for (size_t i = first_of_last(print, chunk, count); i < count; i++) {
		struct fr_jfr_event event = chosen_event(&print->choice, chunk, i);

		(print->json ? put_event_json : put_event_text)(&print->printer, &print->out,
								&event);
		if (print->last != SIZE_MAX)
			hold(print, event.start_ns);
		else if (print->out.size >= OUTPUT_BATCH)
			output_send(stdout, &print->out);
	}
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

static void follow(struct print *print, struct source *source)
{
	struct fr_jfr_chunk *chunk;

	print->last = SIZE_MAX;
	for (output_finish(); (chunk = source_follow(source, &print->choice.fresh));
	     output_finish())
		print_chunk(print, chunk);
}

/* Without this, a profile would look like a recording with nothing in it. */
static void say_what_is_left_out(const struct choice *choice)
{
	if (choice->measurements)
		hint(0,
		     "%" PRIu64 " profile samples and statistics are left out; see 'recctl view',"
		     " or add --events '*'",
		     choice->measurements);
}

static int read_flags(const struct call *call, struct print *print)
{
	bool follows = call_flag(call, "follow") != NULL;
	int status = call_range(call, &print->choice.range);

	print->json = call_flag(call, "json") != NULL;
	print->choice.brief = !print->json || follows || call_flag(call, "last");
	print->last = follows && !call_flag(call, "since") ? FOLLOW_FROM_LAST : SIZE_MAX;
	if (!status)
		status = call_number(call, "last", &print->last);
	return status ? status : call_events(call, &print->choice.types);
}

static int print_source(const struct call *call, struct print *print)
{
	struct fr_jfr_chunk *chunk;
	struct source *source;
	int status = source_open(call->operands[0], &source);

	if (status)
		return status;
	source_limit(source, &print->choice.range);
	if (call_flag(call, "follow"))
		source_will_follow(source);
	while ((chunk = source_next(source)))
		print_chunk(print, chunk);
	print_held(print);
	say_what_is_left_out(&print->choice);
	if (call_flag(call, "follow"))
		follow(print, source);
	status = source_close(source);
	if (status != STATUS_FAILED)
		choice_report(&print->choice);
	return status;
}

static int run(const struct call *call)
{
	struct print print = { 0 };
	int status = read_flags(call, &print);
	struct style style = { 0 };

	if (!status)
		status = call_style(call, &style);
	if (!status) {
		printer_open(&print.printer, &style);
		status = print_source(call, &print);
		printer_close(&print.printer);
	}
	choice_free(&print.choice);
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
		   "within each chunk. Profile samples, each second's statistics and the events\n"
		   "that describe a chunk are left out unless --events names them, as '*' does.\n"
		   "Only --json without --last or --follow has them all by default.\n"
		   "\n"
		   "A line of JSON has the keys type, start_ns, duration_ns, event_pid,\n"
		   "event_tid, event_thread, fields and event_stack. Times are in nanoseconds,\n"
		   "since 1970 if they are points in time. NaN and the infinities are strings.\n",
	.more_help = style_help,
	.examples = "  recctl print crash.jfr --last 50\n"
		    "  recctl print 4711 --follow\n"
		    "  recctl print app --events 'app.*,Loss' --since 14:03 --until 14:05\n"
		    "  recctl print app.jfr --json | jq 'select(.duration_ns > 1e8) | .fields'\n",
	.flags = {
		{ .name = "json", .help = "one JSON object for each event, with raw values" },
		FLAG_EVENTS("only these types, as in app.Request,Loss,jdk.*"),
		FLAG_THREADS,
		FLAG_SINCE,
		FLAG_UNTIL,
		{ .name = "last", .value = "N", .help = "only the newest N events" },
		{ .name = "follow", .letter = 'f',
		  .help = "after the last 10, print events as they are flushed" },
		FLAGS_STYLE,
	},
	.run = run,
};
