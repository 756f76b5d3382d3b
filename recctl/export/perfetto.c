/* recctl/export/perfetto.c - events as a trace in JSON, for Perfetto and chrome://tracing.
 *
 * Threads: one.
 * Signals: not safe.
 */
#include "recctl/export/export.h"
#include "recctl/export/nesting.h"
#include "recctl/export/text.h"
#include "recctl/names.h"

#include <math.h>
#include <stdlib.h>

#define DAY_NS ((int64_t)86400 * FR_JFR_NS_PER_SECOND)
/* For a file that names no process. Viewers take 0 for the kernel's idle task. */
#define SOME_PID 1

static const struct counter {
	const char *type;
	const char *field;
	const char *name; /* viewers show it with the unit after it */
	const char *unit;
	double factor;
} counters[] = {
	{ "jdk.CPULoad", "jvmUser", "CPU user", "% of machine", 100 },
	{ "jdk.CPULoad", "jvmSystem", "CPU system", "% of machine", 100 },
	{ "jdk.CPULoad", "machineTotal", "CPU of all processes", "% of machine", 100 },
	{ "jdk.ResidentSetSize", "size", "Memory resident", "bytes", 1 },
	{ "flightrec.HeapCensus", "size", "Memory in live heap", "bytes", 1 },
	{ "flightrec.Cgroup", "memoryUsed", "Memory of cgroup", "bytes", 1 },
	{ "jdk.GCHeapSummary", "heapUsed", "Memory in Java heap", "bytes", 1 },
	{ "flightrec.Process", "threads", "Threads", "count", 1 },
	{ "flightrec.Process", "descriptors", "Descriptors", "count", 1 },
};

/* One type of the chunk in hand. */
struct slot {
	uint32_t number; /* by its name, the same in every chunk */
	uint32_t counters;
	bool shown;
};

struct trace {
	struct export_job *job;
	struct fr_bytes out;
	struct fr_bytes scratch;
	bool begun;
	bool any;
	int64_t origin_ns;
	uint64_t async_spans;
	struct names types;
	struct names processes;
	struct names tracks;	/* a pid and a tid */
	struct fr_bytes titles; /* by track, the name that was last written */
	struct nesting nesting;
	struct fr_bytes spans;
};

static int64_t pid_or_some(int64_t pid)
{
	return pid ? pid : SOME_PID;
}

/* Viewers drop what has a negative time. */
static uint64_t since_origin(const struct trace *trace, int64_t ns)
{
	return ns > trace->origin_ns ? (uint64_t)ns - (uint64_t)trace->origin_ns : 0;
}

static void put_microseconds(struct fr_bytes *out, const char *key, uint64_t ns)
{
	put(out, key);
	put_unsigned(out, ns / 1000);
	put_char(out, '.');
	put_digits(out, ns % 1000, 3);
}

/* Leaves the object open. */
static void begin_record(struct trace *trace, char phase, const char *name, int64_t pid,
			 int64_t tid)
{
	struct fr_bytes *out = &trace->out;

	export_send_batch(trace->job, out);
	put(out, trace->any ? ",\n{\"ph\":\"" : "\n{\"ph\":\"");
	trace->any = true;
	put_char(out, phase);
	put(out, "\",\"name\":");
	put_escaped(out, name, strlen(name), ESCAPE_JSON);
	put(out, ",\"pid\":");
	put_signed(out, pid_or_some(pid));
	put(out, ",\"tid\":");
	put_signed(out, tid ? tid : pid_or_some(pid));
}

static void put_title(struct trace *trace, const char *of, int64_t pid, int64_t tid,
		      struct fr_jfr_string title)
{
	begin_record(trace, 'M', of, pid, tid);
	put(&trace->out, ",\"args\":{\"name\":");
	put_escaped(&trace->out, title.bytes, title.length, ESCAPE_JSON);
	put(&trace->out, "}}");
}

/* Names the track if it is new, or its thread has been renamed. */
static uint32_t track_of(struct trace *trace, const struct origin *origin)
{
	const char *name = origin->thread->name, **title;
	int64_t key[] = { origin->pid, origin->thread->tid };
	size_t track = names_number(&trace->tracks, key, sizeof(key));

	title = (const char **)element_at(&trace->titles, track, sizeof(*title));
	if (*title != name && *name && origin->thread->tid)
		put_title(trace, "thread_name", key[0], key[1],
			  (struct fr_jfr_string){ name, strlen(name) });
	*title = name;
	return (uint32_t)track;
}

/* Ends the object, with the fields of the event in hand. */
static void put_arguments(struct trace *trace, const struct origin *origin)
{
	struct fr_bytes *out = &trace->out;

	put(out, ",\"args\":");
	put_fields_json(&trace->job->printer, out);
	if (origin->stack->depth) {
		out->data[out->size - 1] = trace->job->printer.field_count ? ',' : ' ';
		put(out, "\"event_stack\":");
		fr_bytes_clear(&trace->scratch);
		put_folded(&trace->scratch, origin->stack);
		put_escaped(out, (const char *)trace->scratch.data, trace->scratch.size,
			    ESCAPE_JSON);
		put_char(out, '}');
	}
	put_char(out, '}');
}

static void begin_event(struct trace *trace, char phase, const struct fr_jfr_event *event,
			const struct origin *origin, int64_t ns)
{
	begin_record(trace, phase, event->type->name, origin->pid, origin->thread->tid);
	put_microseconds(&trace->out, ",\"ts\":", since_origin(trace, ns));
	put(&trace->out, ",\"cat\":\"event\"");
}

static void put_instant(struct trace *trace, const struct fr_jfr_event *event,
			const struct origin *origin)
{
	begin_event(trace, 'i', event, origin, event->start_ns);
	put(&trace->out, origin->thread->tid ? ",\"s\":\"t\"" : ",\"s\":\"p\"");
	put_arguments(trace, origin);
}

static void put_span(struct trace *trace, const struct fr_jfr_event *event,
		     const struct origin *origin, bool nests)
{
	int64_t end = end_of(event->start_ns, event->duration_ns);
	struct fr_bytes *out = &trace->out;

	begin_event(trace, nests ? 'X' : 'b', event, origin, event->start_ns);
	if (nests) {
		put_microseconds(out, ",\"dur\":",
				 since_origin(trace, end) - since_origin(trace, event->start_ns));
		put_arguments(trace, origin);
		return;
	}
	put(out, ",\"id\":");
	put_unsigned(out, ++trace->async_spans);
	put_arguments(trace, origin);
	begin_event(trace, 'e', event, origin, end);
	put(out, ",\"id\":");
	put_unsigned(out, trace->async_spans);
	put_char(out, '}');
}

static void put_counters(struct trace *trace, const struct fr_jfr_event *event, uint32_t which)
{
	for (; which; which &= which - 1) {
		const struct counter *counter = &counters[__builtin_ctz(which)];
		double value = number_in(trace->job->printer.chunk, event, counter->field) *
			       counter->factor;

		if (!isfinite(value))
			continue;
		begin_record(trace, 'C', counter->name, trace->job->printer.pid, 0);
		put_microseconds(&trace->out, ",\"ts\":", since_origin(trace, event->start_ns));
		put_format(&trace->out, ",\"args\":{\"%s\":%.*f}}", counter->unit,
			   counter->factor == 1 ? 0 : 2, value);
	}
}

static struct slot *slots_of(struct trace *trace, const struct fr_jfr_schema *schema)
{
	struct slot *slots = must(calloc(schema->type_count + 1, sizeof(*slots)));
	bool named = trace->job->choice.types.count;

	for (const struct fr_jfr_type *type = schema->types;
	     type < schema->types + schema->type_count; type++) {
		struct slot *slot = &slots[type->index];

		slot->number =
			(uint32_t)names_number(&trace->types, type->name, strlen(type->name));
		for (size_t i = 0; i < FR_COUNT(counters); i++)
			if (!strcmp(counters[i].type, type->name))
				slot->counters |= 1u << i;
		/* A wait for a lock is a measurement that has a place on its thread. */
		slot->shown = named || (!describes_chunk(type) && !is_measurement(type)) ||
			      !strcmp(type->name, "profiler.NativeLock");
	}
	return slots;
}

/* Times are small, since viewers hold them as doubles. The origin is before any span that a later
 * chunk is likely to have: where the recording began, if that was within a day. */
static void begin_trace(struct trace *trace, struct fr_jfr_chunk *chunk, size_t chosen)
{
	if (chunk) {
		int64_t start = FR_MAX(chunk->header.start_ns, 0),
			began = recording_of(chunk).began_ns;

		began = began ? FR_MAX(began, start - DAY_NS) : start;
		if (chosen)
			start = FR_MIN(start, chosen_event(&trace->job->choice, chunk, 0).start_ns);
		trace->origin_ns = FR_MIN(start, began);
	}
	put_format(&trace->out,
		   "{\"displayTimeUnit\":\"ns\",\"otherData\":{\"start_ns\":\"%jd\"},"
		   "\"traceEvents\":[",
		   trace->origin_ns);
	trace->begun = true;
}

static void name_process(struct trace *trace, struct fr_jfr_chunk *chunk)
{
	struct recording recording = recording_of(chunk);
	size_t known = trace->processes.count;

	if (recording.service.bytes &&
	    names_number(&trace->processes, &recording.pid, sizeof(recording.pid)) == known)
		put_title(trace, "process_name", recording.pid, 0, recording.service);
}

static void put_gathered_spans(struct trace *trace)
{
	struct span *spans = (struct span *)trace->spans.data;
	size_t count = trace->spans.size / sizeof(*spans);
	struct origin origin;

	nesting_decide(&trace->nesting, spans, count);
	for (size_t i = 0; i < count; i++) {
		struct fr_jfr_event event = chosen_event(&trace->job->choice,
							 trace->job->printer.chunk, spans[i].index);

		if (export_take(trace->job, &trace->out, &event, &origin))
			put_span(trace, &event, &origin, spans[i].nests);
	}
	fr_bytes_clear(&trace->spans);
}

static void add_chunk(void *context, struct fr_jfr_chunk *chunk)
{
	struct trace *trace = context;
	struct export_job *job = trace->job;
	size_t count = choose_events(&job->choice, chunk);
	struct slot *slots = slots_of(trace, &chunk->schema);
	struct origin origin;

	if (!trace->begun)
		begin_trace(trace, chunk, count);
	if (count)
		name_process(trace, chunk);
	for (size_t i = 0; i < count; i++) {
		struct fr_jfr_event event = chosen_event(&job->choice, chunk, i);
		const struct slot *slot = &slots[event.type->index];
		struct span span = { event.start_ns,
				     end_of(event.start_ns, event.duration_ns),
				     0,
				     slot->number,
				     (uint32_t)i,
				     false };

		put_counters(trace, &event, slot->counters);
		if (!slot->shown || !export_take(job, &trace->out, &event, &origin))
			continue;
		span.thread = track_of(trace, &origin);
		if (span.end == span.start)
			put_instant(trace, &event, &origin);
		else if (origin.thread->tid)
			put_bytes(&trace->spans, &span, sizeof(span));
		else
			put_span(trace, &event, &origin, false);
	}
	put_gathered_spans(trace);
	free(slots);
}

int export_perfetto(struct export_job *job)
{
	struct trace trace = { .job = job };
	int status = export_chunks(job, false, add_chunk, &trace);

	if (has_result(status)) {
		if (!trace.begun)
			begin_trace(&trace, NULL, 0);
		put(&trace.out, "\n]}\n");
		output_send(job->out, &trace.out);
	}
	fr_bytes_free(&trace.out);
	fr_bytes_free(&trace.scratch);
	names_free(&trace.types);
	names_free(&trace.processes);
	names_free(&trace.tracks);
	fr_bytes_free(&trace.titles);
	nesting_free(&trace.nesting);
	fr_bytes_free(&trace.spans);
	return status;
}
