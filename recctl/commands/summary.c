/* recctl/commands/summary.c - recctl summary: what a source holds, and what it lacks.
 *
 * Threads: one.
 * Signals: not safe.
 */
#include "recctl/commands/flags.h"
#include "recctl/losses.h"
#include "recctl/names.h"
#include "recctl/output/human.h"
#include "recctl/output/table.h"
#include "recctl/printing/printer.h"
#include "recctl/printing/shapes.h"
#include "recctl/source/source.h"

#include <stdlib.h>

struct total {
	size_t name;
	uint64_t count;
	uint64_t bytes;
	int64_t duration_ns;
	int64_t longest_ns;
	bool timed;
};

/* Totals by name, since a type's id differs from one process to the next. */
struct tally {
	struct names names;
	struct fr_bytes totals;
};

struct summary {
	struct range range;
	struct names recordings; /* each as its line of output */
	struct tally types;
	struct tally lost;	/* by cause */
	uint64_t lost_bytes;	/* which is how a JVM counts */
	struct tally throttled; /* by type */
	struct printer printer;
	struct fr_bytes crashes;
	int64_t start_ns;
	int64_t end_ns;
	uint64_t chunks;
	uint64_t bytes;
	uint64_t events;
};

enum role {
	ROLE_NONE,
	ROLE_DESCRIBES,
	ROLE_LOSS,
	ROLE_DATA_LOSS,
	ROLE_THROTTLED,
	ROLE_CRASH,
};

/* One type of the chunk in hand. */
struct slot {
	enum role role;
	struct total total;
};

static struct total *total_of(struct tally *tally, const char *name, size_t length)
{
	size_t number = names_number(&tally->names, name, length);
	struct total *total = element_at(&tally->totals, number, sizeof(*total));

	total->name = number;
	return total;
}

static void add(struct total *total, const struct total *more)
{
	total->count += more->count;
	total->bytes += more->bytes;
	total->duration_ns = end_of(total->duration_ns, more->duration_ns);
	total->longest_ns = FR_MAX(total->longest_ns, more->longest_ns);
	total->timed |= more->timed;
}

static enum role role_of(const struct fr_jfr_type *type)
{
	if (!strcmp(type->name, "flightrec.Loss"))
		return ROLE_LOSS;
	if (!strcmp(type->name, "jdk.DataLoss"))
		return ROLE_DATA_LOSS;
	if (!strcmp(type->name, "flightrec.Throttled"))
		return ROLE_THROTTLED;
	if (!strcmp(type->name, "flightrec.Crash"))
		return ROLE_CRASH;
	return describes_chunk(type) ? ROLE_DESCRIBES : ROLE_NONE;
}

static void add_missing(struct tally *tally, struct fr_jfr_chunk *chunk,
			const struct fr_jfr_event *event, const char *by)
{
	struct fr_jfr_value fields = fr_jfr_event_value(event);
	struct fr_jfr_string name = fr_jfr_get_string(chunk, fields, by);

	total_of(tally, name.bytes, name.length)->count +=
		(uint64_t)fr_jfr_get_integer(chunk, fields, "count");
}

static void add_recording(struct summary *summary, const struct recording *recording)
{
	struct fr_bytes line = { 0 };

	if (!recording->id.bytes)
		return;
	put_escaped(&line, recording->service.bytes, recording->service.length, ESCAPE_PLAIN);
	put(&line, ", pid ");
	put_signed(&line, recording->pid);
	put(&line, " on ");
	put_escaped(&line, recording->host.bytes, recording->host.length, ESCAPE_PLAIN);
	put(&line, ", id ");
	put_escaped(&line, recording->id.bytes, recording->id.length, ESCAPE_PLAIN);
	names_number(&summary->recordings, line.data, line.size);
	fr_bytes_free(&line);
}

static void add_crash(struct summary *summary, struct fr_jfr_chunk *chunk,
		      const struct fr_jfr_event *event)
{
	printer_enter(&summary->printer, chunk);
	if (!printer_take(&summary->printer, &summary->crashes, event))
		return;
	put(&summary->crashes, "\nCrash:\n");
	put_event_text(&summary->printer, &summary->crashes, event);
}

static void note_event(struct summary *summary, struct fr_jfr_chunk *chunk, enum role role,
		       const struct fr_jfr_event *event)
{
	if (role == ROLE_LOSS)
		add_missing(&summary->lost, chunk, event, "cause");
	else if (role == ROLE_DATA_LOSS)
		summary->lost_bytes +=
			(uint64_t)fr_jfr_get_integer(chunk, fr_jfr_event_value(event), "amount");
	else if (role == ROLE_THROTTLED)
		add_missing(&summary->throttled, chunk, event, "type");
	else if (role == ROLE_CRASH)
		add_crash(summary, chunk, event);
}

/* Shapes know nothing of time, so they serve only where the range cuts nothing off. */
static void scan_events(struct summary *summary, struct fr_jfr_chunk *chunk, struct slot *slots)
{
	struct shapes *shapes = shapes_open(chunk);
	struct shape_total *quick = must(calloc(chunk->schema.type_count + 1, sizeof(*quick)));
	struct fr_jfr_cursor events = fr_jfr_events(chunk);
	bool cut = !range_is_all(&summary->range);
	struct fr_jfr_event event;

	while (fr_jfr_next_event(chunk, &events, &event)) {
		struct slot *slot = &slots[event.type->index];

		if ((cut && slot->role != ROLE_DESCRIBES &&
		     !range_holds(&summary->range, event.start_ns, event.duration_ns)) ||
		    !fr_jfr_event_is_whole(chunk, &event))
			continue;
		add(&slot->total, &(struct total){ 0, 1, event.size, event.duration_ns,
						   event.duration_ns, false });
		if (slot->role) {
			note_event(summary, chunk, slot->role, &event);
		} else if (!cut) {
			shapes_learn(shapes, &event);
			events.at = shapes_count(shapes, events.at, quick);
		}
	}
	for (size_t i = 0; i < chunk->schema.type_count; i++)
		add(&slots[i].total,
		    &(struct total){ 0, quick[i].count, quick[i].bytes, quick[i].duration_ns,
				     quick[i].longest_ns, false });
	free(quick);
	free(shapes);
}

static void add_chunk(struct summary *summary, struct fr_jfr_chunk *chunk, const struct slot *slots)
{
	const struct fr_jfr_header *header = &chunk->header;
	int64_t start = range_clamp(&summary->range, header->start_ns);
	int64_t end = range_clamp(&summary->range, end_of(header->start_ns, header->duration_ns));
	struct recording recording = recording_of(chunk);

	summary->start_ns = FR_MIN(summary->start_ns, start);
	summary->end_ns = FR_MAX(summary->end_ns, end);
	summary->chunks++;
	summary->bytes += header->size;
	add_recording(summary, &recording);
	for (size_t i = 0; i < chunk->schema.type_count; i++) {
		const char *name = chunk->schema.types[i].name;

		if (slots[i].total.count)
			add(total_of(&summary->types, name, strlen(name)), &slots[i].total);
		summary->events += slots[i].total.count;
	}
}

static void scan_chunk(struct summary *summary, struct fr_jfr_chunk *chunk)
{
	struct slot *slots = must(calloc(chunk->schema.type_count + 1, sizeof(*slots)));
	bool any = range_holds(&summary->range, chunk->header.start_ns, chunk->header.duration_ns);

	fr_jfr_load_pools(chunk); /* Only so that damage to them is reported. */
	for (size_t i = 0; i < chunk->schema.type_count; i++) {
		slots[i].role = role_of(&chunk->schema.types[i]);
		slots[i].total.timed = chunk->schema.types[i].timed;
	}
	scan_events(summary, chunk, slots);
	for (size_t i = 0; i < chunk->schema.type_count; i++)
		any |= slots[i].total.count && slots[i].role != ROLE_DESCRIBES;
	if (any)
		add_chunk(summary, chunk, slots);
	free(slots);
}

static int by_count(const void *left, const void *right)
{
	const struct total *a = left, *b = right;

	if (a->count != b->count)
		return a->count > b->count ? -1 : 1;
	return (a->name > b->name) - (a->name < b->name);
}

/* The largest first. Nothing can be added afterwards. */
static const struct total *sorted(struct tally *tally)
{
	if (tally->names.count)
		qsort(tally->totals.data, tally->names.count, sizeof(struct total), by_count);
	return (const struct total *)tally->totals.data;
}

static uint64_t sum_of(const struct tally *tally)
{
	uint64_t all = 0;

	for (size_t i = 0; i < tally->names.count; i++)
		all += ((const struct total *)tally->totals.data)[i].count;
	return all;
}

static void put_missing(struct fr_bytes *out, const char *label, struct tally *tally)
{
	const struct total *totals = sorted(tally);

	put(out, label);
	put_count(out, sum_of(tally), "event");
	for (size_t i = 0; i < tally->names.count; i++) {
		struct fr_jfr_string name = names_text(&tally->names, totals[i].name);

		put(out, i ? ", " : " (");
		put_escaped(out, name.bytes, name.length, ESCAPE_PLAIN);
		put(out, ": ");
		put_unsigned(out, totals[i].count);
	}
	put(out, tally->names.count ? ")\n" : "\n");
}

static void print_overview(struct summary *summary)
{
	struct fr_bytes out = { 0 };
	int64_t span;

	for (size_t i = 0; i < summary->recordings.count; i++) {
		struct fr_jfr_string line = names_text(&summary->recordings, i);

		put(&out, "Recording:  ");
		put_bytes(&out, line.bytes, line.length);
		put_char(&out, '\n');
	}
	if (summary->chunks) {
		if (__builtin_sub_overflow(summary->end_ns, summary->start_ns, &span))
			span = INT64_MAX;
		put(&out, "Time:       ");
		put_time(&out, summary->start_ns);
		put(&out, " to ");
		put_time(&out, summary->end_ns);
		put(&out, " (");
		put_duration(&out, span);
		put(&out, ")\n");
	}
	put(&out, "Size:       ");
	put_count(&out, summary->events, "event");
	put(&out, " in ");
	put_count(&out, summary->chunks, "chunk");
	put(&out, ", ");
	put_size(&out, summary->bytes);
	put_char(&out, '\n');
	if (summary->lost_bytes) {
		put(&out, "Lost:       ");
		put_size(&out, summary->lost_bytes);
		put(&out, " of events\n");
	}
	if (!summary->lost_bytes || summary->lost.names.count)
		put_missing(&out, "Lost:       ", &summary->lost);
	put_missing(&out, "Throttled:  ", &summary->throttled);
	put(&out, summary->events ? "\n" : "");
	output_send(stdout, &out);
	fr_bytes_free(&out);
}

static void print_types(struct tally *types, enum table_format format)
{
	static const char *const titles[] = { "TYPE", "COUNT", "SIZE", "TOTAL", "MAX" };
	static const char *const names[] = { "type", "count", "bytes", "total_ns", "max_ns" };
	struct table *table = table_open(stdout, format, format == TABLE_ALIGNED ? titles : names,
					 FR_COUNT(names));
	const struct total *totals = sorted(types);

	for (size_t i = 0; i < types->names.count; i++) {
		struct fr_jfr_string name = names_text(&types->names, totals[i].name);

		table_text(table, name.bytes, name.length);
		table_integer(table, (int64_t)totals[i].count);
		table_size(table, totals[i].bytes);
		if (totals[i].timed) {
			table_duration(table, totals[i].duration_ns);
			table_duration(table, totals[i].longest_ns);
		} else {
			table_null(table);
			table_null(table);
		}
	}
	table_close(table);
}

static void print(struct summary *summary, enum table_format format)
{
	if (format != TABLE_ALIGNED) {
		print_types(&summary->types, format);
		losses_report(&(struct losses){ .lost = sum_of(&summary->lost),
						.bytes = summary->lost_bytes,
						.throttled = sum_of(&summary->throttled) });
		return;
	}
	print_overview(summary);
	if (summary->events)
		print_types(&summary->types, format);
	output_send(stdout, &summary->crashes);
}

static void free_tally(struct tally *tally)
{
	names_free(&tally->names);
	fr_bytes_free(&tally->totals);
}

static int run(const struct call *call)
{
	struct summary summary = { .start_ns = INT64_MAX, .end_ns = INT64_MIN };
	int status = call_range(call, &summary.range);
	struct fr_jfr_chunk *chunk;
	struct style style = { 0 };
	enum table_format format;
	struct source *source;

	if (!status)
		status = table_parse_format(call_flag(call, "format"), &format);
	if (!status)
		status = call_style(call, &style);
	if (!status)
		status = source_open(call->operands[0], &source);
	if (status)
		return status;
	source_limit(source, &summary.range);
	source_show_progress(source);
	printer_open(&summary.printer, &style);
	while ((chunk = source_next(source)))
		scan_chunk(&summary, chunk);
	status = source_close(source);
	if (status != STATUS_FAILED)
		print(&summary, format);
	printer_close(&summary.printer);
	names_free(&summary.recordings);
	free_tally(&summary.types);
	free_tally(&summary.lost);
	free_tally(&summary.throttled);
	fr_bytes_free(&summary.crashes);
	return status;
}

const struct command summary_command = {
	.name = "summary",
	.operands = "SOURCE",
	.operands_min = 1,
	.operands_max = 1,
	.purpose = "Show what was recorded, what was lost, and any crash",
	.details = "TOTAL and MAX are of the events' durations. Sizes are before compression.\n"
		   "The options for stacks apply to a crash, and leave the totals as they are.\n"
		   "CSV and JSON have only the table of types.\n",
	.more_help = style_help,
	.examples = "  recctl summary crash.jfr\n"
		    "  recctl summary app.jfr --since '10 min ago'\n",
	.flags = { FLAG_SINCE, FLAG_UNTIL, FLAG_FORMAT, FLAGS_STYLE },
	.run = run,
};
