/* recctl/export/digest.c - see digest.h. */
#include "recctl/export/digest.h"

#include "recctl/export/text.h"

#include <math.h>
#include <stdlib.h>

/* With the number of slow events, these bound their part of the page. */
#define FIELDS_SHOWN 400
#define NAME_SHOWN 200
#define STACK_SHOWN 1500
#define CRASH_STACK_SHOWN (32 * FR_KIB)

enum part {
	PART_NONE,
	PART_EVENT,
	PART_WAIT, /* among the slow events, but not counted as one of the program's */
	PART_CRASH,
	PART_LOSS,
	PART_PROBLEM,
	PART_PROCESS,
	PART_LOAD,
	PART_MEMORY,
};

/* One type of the chunk in hand. */
struct slot {
	enum part part;
	uint32_t number;
};

static enum part part_of(const struct fr_jfr_type *type)
{
	static const struct {
		const char *name;
		enum part part;
	} parts[] = {
		{ "profiler.NativeLock", PART_WAIT },
		{ "flightrec.Crash", PART_CRASH },
		{ "flightrec.Loss", PART_LOSS },
		{ "flightrec.Throttled", PART_NONE },
		{ "flightrec.Process", PART_PROCESS },
		{ "jdk.CPULoad", PART_LOAD },
		{ "flightrec.Problem", PART_PROBLEM },
		{ "flightrec.UnsampledThread", PART_PROBLEM },
		{ "jdk.ResidentSetSize", PART_MEMORY },
	};

	for (size_t i = 0; i < FR_COUNT(parts); i++)
		if (!strcmp(parts[i].name, type->name))
			return parts[i].part;
	return describes_chunk(type) || is_measurement(type) ? PART_NONE : PART_EVENT;
}

static uint32_t frame_in_tree(struct digest *digest, const struct stack_frame *frame)
{
	const char *module = frame->module ? frame->module->name : "";
	size_t length = strlen(module);
	uint32_t unnumbered = 0, *known = &unnumbered;

	if (frame->number != SIZE_MAX)
		known = element_at(&digest->frames, frame->number, sizeof(*known));
	if (*known)
		return *known - 1;
	/* What a library is to native code, a package's first word or two are to Java. */
	for (const char *word = frame->function; frame->java && *word >= 'a' && length < 4;) {
		const char *dot = strchr(word, '.');

		if (!dot)
			break;
		module = frame->function;
		length = (size_t)(dot - module);
		word = dot + 1;
	}
	*known = tree_frame(&digest->tree, module, length, frame->label) + 1;
	return *known - 1;
}

static uint32_t node_of(struct digest *digest, enum profile_kind kind, const struct stack *stack)
{
	uint32_t *known;

	if (digest->generation != digest->tree.generation) {
		fr_bytes_clear(&digest->nodes);
		fr_bytes_clear(&digest->frames);
		digest->generation = digest->tree.generation;
	}
	known = element_at(&digest->nodes, stack->number * PROFILE_KINDS + kind, sizeof(*known));
	if (!*known) {
		*known = kind;
		for (size_t i = 0, depth = shown_depth(stack); i < depth; i++)
			*known = tree_child(&digest->tree, *known,
					    frame_in_tree(digest, shown_frame(stack, i)));
	}
	return *known;
}

/* The nearest time that the timeline already has. What began long ago must not stretch it. */
static int64_t within(const struct digest *digest, int64_t ns)
{
	const struct timeline *timeline = &digest->timeline;

	return range_clamp(&digest->job->choice.range,
			   FR_MAX(ns, timeline->first * timeline_width(timeline)));
}

static void add_sample(void *context, const struct sample *sample)
{
	struct digest *digest = context;
	const struct range *range = &digest->job->choice.range;
	int64_t start = sample->time_ns,
		end = range_clamp(range, end_of(start, sample->duration_ns));

	/* At its allocation, so that a range shows what it has left behind. */
	if (sample->kind == PROFILE_LIVE)
		start = end = within(digest, FR_MAX(start, 0) - FR_MAX(sample->age_ns, 0));
	else if (sample->duration_ns > 0)
		start = FR_MIN(within(digest, start), end);
	tree_add(&digest->tree, node_of(digest, sample->kind, sample->stack), start, end,
		 sample->weight, sample->period_ns ? (uint64_t)llround(sample->count) : 1);
}

static void read_gauge(struct digest *digest, enum series series, int64_t ns, double level)
{
	struct gauge *gauge = &digest->gauges[series];

	if (!isfinite(level))
		return;
	gauge->level = FR_MAX(FR_MIN(level, (double)SAMPLE_WEIGHT_MAX), 0);
	timeline_spread(&digest->timeline, series, gauge->until_ns, ns, gauge->level);
	gauge->until_ns = FR_MAX(gauge->until_ns, ns);
}

/* The last levels hold to the end: a fall there would be made up. */
static void end_stretch(struct digest *digest)
{
	for (enum series series = SERIES_CPU; series <= SERIES_MEMORY; series++)
		read_gauge(digest, series, digest->process_end_ns, digest->gauges[series].level);
}

static size_t note_process(struct digest *digest, struct fr_jfr_chunk *chunk)
{
	struct recording recording = recording_of(chunk);
	struct fr_bytes *text = &digest->scratch;

	if (!recording.id.bytes)
		return SIZE_MAX;
	names_number(&digest->services, recording.service.bytes, recording.service.length);
	fr_bytes_clear(text);
	put_format(text, "pid %jd%s", recording.pid, recording.host.length ? " on " : "");
	put_bytes(text, recording.host.bytes, FR_MIN(recording.host.length, NAME_SHOWN));
	return names_number(&digest->processes, text->data, text->size);
}

/* Returns whether the chunk's own time reaches into the range. */
static bool note_chunk(struct digest *digest, struct fr_jfr_chunk *chunk)
{
	const struct range *range = &digest->job->choice.range;
	const struct fr_jfr_header *header = &chunk->header;
	int64_t start = range_clamp(range, header->start_ns);
	int64_t end = range_clamp(range, end_of(header->start_ns, header->duration_ns));
	size_t process;

	if (!range_holds(range, header->start_ns, header->duration_ns))
		return false;
	process = note_process(digest, chunk);
	if (process != digest->process || !digest->timeline.count ||
	    start > end_of(digest->process_end_ns, FR_JFR_NS_PER_SECOND)) {
		end_stretch(digest);
		for (size_t i = 0; i < FR_COUNT(digest->gauges); i++)
			digest->gauges[i] = (struct gauge){ start, 0 };
	}
	digest->process = process;
	digest->process_end_ns = end;
	timeline_cover(&digest->timeline, start);
	timeline_cover(&digest->timeline, end > start ? end - 1 : start);
	return true;
}

static void put_cut(struct fr_bytes *out, const char *text, size_t length, size_t most)
{
	size_t kept = FR_MIN(length, most);

	while (kept && kept < length && (text[kept] & 0xc0) == 0x80)
		kept--;
	put_shown(out, text, kept);
	if (kept < length) {
		out->size--;
		put(out, "\u2026\"");
	}
}

/* Its name, and where it is. */
static void put_frame(struct fr_bytes *out, struct fr_bytes *place, const struct stack_frame *frame)
{
	fr_bytes_clear(place);
	if (*frame->file)
		put_format(place, "%s:%jd", basename(frame->file), frame->line);
	else if (frame->line)
		put_format(place, "line %jd", frame->line);
	else if (frame->module && frame->address)
		put_format(place, "%s+0x%jx", frame->module->name, frame->address);
	put_char(out, '[');
	put_cut(out, frame->label, strlen(frame->label), NAME_SHOWN);
	put_char(out, ',');
	put_cut(out, (const char *)place->data, place->size, NAME_SHOWN);
	put_char(out, ']');
}

/* The members of the event's object in the page, but for its times. */
static char *describe(struct digest *digest, const struct fr_jfr_event *event,
		      struct fr_jfr_string title, size_t stack_room)
{
	struct fr_bytes out = { 0 }, *text = &digest->scratch;
	struct origin origin;
	size_t depth, limit;
	char *copy;

	fr_bytes_clear(text);
	if (!export_take(digest->job, text, event, &origin))
		return NULL;
	put(&out, "\"type\":");
	put_cut(&out, title.bytes, title.length, NAME_SHOWN);
	put(&out, ",\"fields\":");
	put_fields_text(&digest->job->printer, text);
	put_cut(&out, text->size ? (const char *)text->data + 1 : "", text->size - !!text->size,
		FIELDS_SHOWN);
	fr_bytes_clear(text);
	if (origin.thread->tid || *origin.thread->name)
		put_format(text, "thread %s (tid %jd)", origin.thread->name, origin.thread->tid);
	if (origin.pid)
		put_format(text, "%spid %jd", text->size ? " of " : "", origin.pid);
	put(&out, ",\"thread\":");
	put_cut(&out, (const char *)text->data, text->size, NAME_SHOWN);
	put(&out, ",\"stack\":[");
	limit = out.size + stack_room;
	for (depth = shown_depth(origin.stack); depth && out.size < limit; depth--) {
		put_frame(&out, text, shown_frame(origin.stack, depth - 1));
		put(&out, depth > 1 ? "," : "");
	}
	if (depth)
		put_format(&out, "[\"[%zu more]\",\"\"]", depth);
	put_char(&out, ']');
	copy = must(strndup((const char *)out.data, out.size));
	fr_bytes_free(&out);
	return copy;
}

/* Not before the chunk's end, by when most have been outdone. */
static void describe_slowest(struct digest *digest, struct fr_jfr_chunk *chunk)
{
	size_t count;
	struct slow_event *slow = slowest_settle(&digest->slowest, &count);

	for (; count--; slow++) {
		struct fr_jfr_cursor at;
		struct fr_jfr_event event;

		if (slow->text)
			continue;
		at = fr_jfr_cursor_at(chunk, chunk->data + slow->offset);
		fr_jfr_next_event(chunk, &at, &event); /* It was taken there before. */
		slow->text = describe(digest, &event, names_text(&digest->types, slow->type),
				      STACK_SHOWN);
	}
}

static void add_crash(struct digest *digest, const struct fr_jfr_event *event)
{
	struct fr_jfr_string signal = fr_jfr_get_string(digest->job->printer.chunk,
							fr_jfr_event_value(event), "signalName");
	char *text = NULL;

	if (digest->crash_count < DIGEST_CRASHES)
		text = describe(digest, event, signal, CRASH_STACK_SHOWN);
	if (text)
		digest->crashes[digest->crash_count] =
			(struct slow_event){ .start_ns = event->start_ns, .text = text };
	digest->crash_count += text || digest->crash_count >= DIGEST_CRASHES;
}

static void add_problem(struct digest *digest, struct fr_jfr_chunk *chunk,
			const struct fr_jfr_event *event)
{
	struct fr_jfr_value fields = fr_jfr_event_value(event);
	struct fr_jfr_string why = fr_jfr_get_string(chunk, fields, "message"), thread;
	struct fr_bytes *text = &digest->scratch;

	fr_bytes_clear(text);
	if (why.bytes) {
		put(text, "The recorder says: ");
	} else {
		why = fr_jfr_get_string(chunk, fields, "cause");
		thread = thread_of(chunk, fr_jfr_get(chunk, fields, "eventThread")).name;
		put(text, "A thread named ");
		put_bytes(text, thread.bytes, FR_MIN(thread.length, NAME_SHOWN));
		put(text, " could not be sampled: ");
	}
	put_bytes(text, why.bytes, FR_MIN(why.length, FIELDS_SHOWN));
	if (digest->problems.count < DIGEST_PROBLEMS)
		names_number(&digest->problems, text->data, text->size);
}

static bool passes(struct digest *digest, const struct fr_jfr_event *event)
{
	struct origin origin;

	return export_take(digest->job, &digest->scratch, event, &origin);
}

static void add_event(struct digest *digest, const struct fr_jfr_event *event,
		      const struct slot *slot, uint32_t offset, int64_t end)
{
	struct slow_event slow = {
		event->start_ns, event->duration_ns, slot->number, offset, NULL, 0
	};
	bool filters = style_filters(&digest->job->style);

	if (filters && !passes(digest, event))
		return;
	timeline_add(&digest->timeline, SERIES_EVENTS, end, slot->part == PART_EVENT);
	if (slow.duration_ns > 0 && slowest_wants(&digest->slowest, &slow) &&
	    (filters || fr_jfr_event_is_whole(digest->job->printer.chunk, event)))
		slowest_add(&digest->slowest, &slow);
}

static double count_in(struct fr_jfr_chunk *chunk, const struct fr_jfr_event *event)
{
	double count = number_in(chunk, event, "count");

	return count > 0 ? FR_MIN(count, (double)SAMPLE_WEIGHT_MAX) : 0;
}

/* Of the machine, by which jdk.CPULoad is scaled. NaN where flightrec.Process tells the same. */
static double processors_of(struct fr_jfr_chunk *chunk)
{
	struct fr_jfr_event event;

	if (fr_jfr_type_named(&chunk->schema, "flightrec.Process") ||
	    !find_event(chunk, "jdk.CPUInformation", &event))
		return NAN;
	return number_in(chunk, &event, "hwThreads");
}

static void scan_events(struct digest *digest, struct fr_jfr_chunk *chunk, const struct slot *slots,
			bool in_range)
{
	const struct range *range = &digest->job->choice.range;
	struct fr_jfr_cursor events = fr_jfr_events(chunk);
	double processors = processors_of(chunk);
	struct fr_jfr_event event;

	while (fr_jfr_next_event(chunk, &events, &event)) {
		const struct slot *slot = &slots[event.type->index];
		int64_t end = FR_MIN(end_of(event.start_ns, event.duration_ns), range->until - 1);

		/* It is said once, and may hold ever after. */
		if (slot->part == PART_PROBLEM && event.start_ns < range->until)
			add_problem(digest, chunk, &event);
		if (!slot->part || slot->part == PART_PROBLEM ||
		    !range_holds(range, event.start_ns, event.duration_ns))
			continue;
		if (slot->part == PART_CRASH)
			add_crash(digest, &event);
		if (slot->part <= PART_CRASH)
			add_event(digest, &event, slot,
				  (uint32_t)((size_t)(events.at - chunk->data) - event.size), end);
		else if (slot->part == PART_LOSS)
			timeline_add(&digest->timeline, SERIES_LOST, end, count_in(chunk, &event));
		else if (!in_range)
			continue;
		else if (slot->part == PART_MEMORY)
			read_gauge(digest, SERIES_MEMORY, end, number_in(chunk, &event, "size"));
		else if (slot->part == PART_PROCESS)
			read_gauge(digest, SERIES_CPU, end,
				   number_in(chunk, &event, "cpu") / (double)event.duration_ns);
		else
			read_gauge(digest, SERIES_CPU, end,
				   processors * (number_in(chunk, &event, "jvmUser") +
						 number_in(chunk, &event, "jvmSystem")));
	}
}

static void add_chunk(void *context, struct fr_jfr_chunk *chunk)
{
	struct digest *digest = context;
	const struct fr_jfr_schema *schema = &chunk->schema;
	struct slot *slots = must(calloc(schema->type_count + 1, sizeof(*slots)));
	bool in_range = note_chunk(digest, chunk);

	fr_bytes_clear(&digest->nodes); /* The stacks may get other numbers. */
	profile_feed(digest->profile, chunk);
	for (size_t i = 0; i < schema->type_count; i++) {
		const char *name = schema->types[i].name;

		slots[i].part = part_of(&schema->types[i]);
		slots[i].number = (uint32_t)names_number(&digest->types, name, strlen(name));
	}
	scan_events(digest, chunk, slots, in_range);
	describe_slowest(digest, chunk);
	free(slots);
}

int digest_read(struct export_job *job, struct digest **out)
{
	struct digest *digest = *out = must(calloc(1, sizeof(*digest)));
	int status;

	digest->job = job;
	digest->slowest.timeline = &digest->timeline;
	tree_open(&digest->tree, &digest->timeline, PROFILE_KINDS);
	digest->profile = profile_open(&(struct profile_request){
		.kinds = (1u << PROFILE_KINDS) - 1,
		.range = job->choice.range,
		.stacks = job->stacks,
		.visit = add_sample,
		.context = digest,
		.transient = true,
	});
	status = export_chunks(job, true, add_chunk, digest);
	end_stretch(digest);
	profile_finish(digest->profile);
	return status;
}

void digest_close(struct digest *digest)
{
	for (size_t i = 0; i < DIGEST_CRASHES; i++)
		free(digest->crashes[i].text);
	profile_close(digest->profile);
	tree_close(&digest->tree);
	slowest_free(&digest->slowest);
	names_free(&digest->services);
	names_free(&digest->processes);
	names_free(&digest->problems);
	names_free(&digest->types);
	fr_bytes_free(&digest->nodes);
	fr_bytes_free(&digest->frames);
	fr_bytes_free(&digest->scratch);
	free(digest);
}
