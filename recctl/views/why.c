/* recctl/views/why.c - recctl view why: puts each thread's samples and events in order of time,
 * for outliers.h to look inside the timed events, or else for intervals.h.
 *
 * One pass is enough, because an event is written at its end: what fell inside it is in the same
 * chunk or in earlier ones, of which the newest traces are kept.
 *
 * Threads: one.
 * Signals: not safe.
 */
#include "recctl/output/put.h"
#include "recctl/profile/decode.h"
#include "recctl/recording.h"
#include "recctl/source/source.h"
#include "recctl/views/intervals.h"
#include "recctl/views/outliers.h"
#include "storage/hash.h"

#include <stdlib.h>

#define KINDS (1u << PROFILE_CPU | 1u << PROFILE_WALL | 1u << PROFILE_LOCKS | 1u << PROFILE_FAULTS)
#define CARRIED_MAX 65536
#define MUCH_UNEXPLAINED 0.5

struct why {
	const struct view *view;
	struct stacks *stacks;
	struct profile *profile;
	struct causes causes;
	struct fr_bytes threads; /* pointers, by number */
	const char *recording;	 /* whose traces these are */
	struct fr_bytes traces;
	struct outliers outliers;
	struct intervals intervals;
	bool by_interval; /* whatever the events */
};

static void add_trace(struct why *why, int64_t start_ns, int64_t ns,
		      const struct stack_thread *thread, uint32_t cause)
{
	struct trace trace = { start_ns, FR_MAX(ns, 0), thread->number & INT32_MAX, true, cause };

	*(const void **)element_at(&why->threads, thread->number, sizeof(void *)) = thread;
	put_bytes(&why->traces, &trace, sizeof(trace));
}

static void add_sample(void *context, const struct sample *sample)
{
	struct why *why = context;

	add_trace(why, sample->time_ns, sample->kind == PROFILE_FAULTS ? 0 : sample->weight,
		  sample->thread, cause_of_sample(&why->causes, sample));
}

static bool has_thread(const struct fr_jfr_type *type)
{
	for (size_t i = 0; i < type->field_count; i++)
		if (is_event_thread(&type->fields[i]))
			return true;
	return false;
}

/* The JVM's own timed events are mostly threads with nothing to do. */
static bool is_subject(struct why *why, const struct fr_jfr_type *type)
{
	if (!type->timed || why->by_interval)
		return false;
	if (why->view->events->count)
		return patterns_match_type(why->view->events, type->name);
	return strncmp(type->name, "jdk.", 4) != 0 && strncmp(type->name, "flightrec.", 10) != 0;
}

/* A JVM gives every type a duration, and an event that has none 0. */
struct type_causes {
	bool seen, wanted;
	uint32_t instant, timed;
};

static struct type_causes causes_of_type(struct why *why, const struct fr_jfr_type *type)
{
	struct type_causes causes = { .seen = true };
	const char *name;

	if (is_profile_type(type) || is_measurement(type) || describes_chunk(type) ||
	    !has_thread(type))
		return causes;
	name = stacks_text(why->stacks, (struct fr_jfr_string){ type->name, strlen(type->name) });
	causes.wanted = true;
	causes.instant = cause_of_event(&why->causes, name, false);
	causes.timed = cause_of_event(&why->causes, name, true);
	if (is_subject(why, type))
		outliers_watch(&why->outliers, causes.timed);
	return causes;
}

static void add_events(struct why *why, struct fr_jfr_chunk *chunk)
{
	struct type_causes *types = must(calloc(chunk->schema.type_count + 1, sizeof(*types)));
	struct fr_jfr_cursor events = fr_jfr_events(chunk);
	struct fr_jfr_event event;

	while (fr_jfr_next_event(chunk, &events, &event)) {
		struct type_causes *type = &types[event.type->index];
		const struct stack_thread *thread;

		if (!type->seen)
			*type = causes_of_type(why, event.type);
		if (!type->wanted ||
		    !range_holds(&why->view->range, event.start_ns, event.duration_ns))
			continue;
		thread = stacks_event_thread(why->stacks, &event);
		if (is_chosen_thread(thread))
			add_trace(why, event.start_ns, event.duration_ns, thread,
				  event.duration_ns > 0 ? type->timed : type->instant);
	}
	free(types);
}

static int by_thread_and_time(const void *left, const void *right, void *causes)
{
	const struct trace *a = left, *b = right;
	bool a_timed, b_timed;

	if (a->thread != b->thread)
		return a->thread < b->thread ? -1 : 1;
	if (a->start_ns != b->start_ns)
		return a->start_ns < b->start_ns ? -1 : 1;
	/* What may hold the other comes first. */
	a_timed = cause_at(causes, a->cause)->kind == CAUSE_TIMED;
	b_timed = cause_at(causes, b->cause)->kind == CAUSE_TIMED;
	return a_timed != b_timed ? b_timed - a_timed : (a->ns < b->ns) - (a->ns > b->ns);
}

/* A wall sample in a lock wait would count that time twice. Returns how many traces are left. */
static size_t drop_doubles(const struct causes *causes, struct trace *traces, size_t count)
{
	struct trace wait = { .start_ns = INT64_MIN };
	size_t kept = 0;

	for (size_t i = 0; i < count; i++) {
		enum cause_kind kind = cause_at(causes, traces[i].cause)->kind;

		if (kind == CAUSE_LOCK)
			wait = traces[i];
		if ((kind != CAUSE_SLEEP && kind != CAUSE_RUNNING) ||
		    wait.thread != traces[i].thread ||
		    traces[i].start_ns >= end_of(wait.start_ns, wait.ns))
			traces[kept++] = traces[i];
	}
	return kept;
}

static bool is_event(const struct why *why, const struct trace *trace)
{
	return !cause_at(&why->causes, trace->cause)->spot.site;
}

/* The time after which there are about CARRIED_MAX events, or samples, to judge by a selection. */
static int64_t horizon(const struct why *why, size_t count, bool events)
{
	const struct trace *traces = (const struct trace *)why->traces.data;
	size_t stride = count / 1024 + 1;
	struct fr_bytes ranks = { 0 };
	int64_t time = INT64_MIN;

	for (size_t i = 0; i + stride <= count && count > CARRIED_MAX; i += stride) {
		size_t at = i + fr_hash_mix(1, i) % stride;

		if (is_event(why, &traces[at]) == events)
			rank_add(&ranks, (struct rank){ (double)traces[at].start_ns, 0, "", at });
	}
	if (rank_sort(&ranks) > CARRIED_MAX / stride)
		time = traces[rank_at(&ranks, CARRIED_MAX / stride)].start_ns;
	fr_bytes_free(&ranks);
	return time;
}

/* Samples have room of their own, or a flood of events would leave none. */
static void carry_over(struct why *why, size_t count)
{
	const int64_t horizons[] = { horizon(why, count, false), horizon(why, count, true) };
	struct trace *traces = (struct trace *)why->traces.data;
	size_t kept = 0;

	for (size_t i = 0; i < count; i++) {
		traces[i].fresh = false;
		if (traces[i].start_ns > horizons[is_event(why, &traces[i])])
			traces[kept++] = traces[i];
	}
	why->traces.size = kept * sizeof(*traces);
}

static void take_chunk(struct why *why, struct fr_jfr_chunk *chunk)
{
	const char *recording = stacks_text(why->stacks, recording_of(chunk).id);
	struct trace *traces;
	size_t count;

	if (recording != why->recording)
		fr_bytes_clear(&why->traces);
	why->recording = recording;
	profile_feed(why->profile, chunk);
	add_events(why, chunk);
	traces = (struct trace *)why->traces.data;
	count = why->traces.size / sizeof(*traces);
	if (!count)
		return;
	qsort_r(traces, count, sizeof(*traces), by_thread_and_time, &why->causes);
	count = drop_doubles(&why->causes, traces, count);
	for (size_t first = 0, end = 0; first < count; first = end) {
		while (end < count && traces[end].thread == traces[first].thread)
			end++;
		outliers_examine(
			&why->outliers, &why->causes, traces + first, end - first,
			((const struct stack_thread **)why->threads.data)[traces[first].thread]);
	}
	for (size_t i = 0; i < count && !why->outliers.any; i++)
		if (traces[i].fresh)
			intervals_add(&why->intervals, &why->causes, &traces[i]);
	carry_over(why, count);
}

static void suggest_sources(const struct profile *profile)
{
	static const enum profile_kind kinds[] = { PROFILE_CPU, PROFILE_WALL, PROFILE_LOCKS };
	const struct profile_totals *totals = profile_totals(profile);
	struct fr_bytes settings = { 0 };

	for (size_t i = 0; i < FR_COUNT(kinds); i++)
		if (!totals->samples[kinds[i]] && !totals->filtered[kinds[i]] &&
		    profile_lacks_setting(profile, kinds[i]))
			put_format(&settings, " %s", profile_about[kinds[i]].setting);
	if (settings.size)
		hint(0, "samples would explain more: 'recctl set PID%.*s'", (int)settings.size,
		     settings.data);
	fr_bytes_free(&settings);
}

static void print(struct why *why)
{
	const struct profile_totals *totals = profile_totals(why->profile);

	if (why->outliers.any) {
		if (outliers_print(&why->outliers, why->view, &why->causes) > MUCH_UNEXPLAINED)
			suggest_sources(why->profile);
	} else if (why->view->events->count) {
		contrast_print_none(why->view);
		report(0, "there is no timed event of a type '%s'", why->view->events->items->text);
		hint(0, "'recctl view slow SOURCE' lists the types that there are");
	} else if (!why->threads.size) {
		contrast_print_none(why->view);
		report(0, "there are no timed events to explain");
		profile_report_empty(why->profile, PROFILE_CPU);
	} else if (!intervals_print(&why->intervals, why->view, &why->causes, totals)) {
		contrast_print_none(why->view);
		report(0, "the %s that are recorded have no two intervals of %s to compare",
		       spell_span((double)totals->covered_ns),
		       spell_span((double)why->intervals.width_ns));
		hint(0, "choose a shorter --interval, or see 'recctl view hot SOURCE'");
	} else if (!totals->samples[PROFILE_CPU]) {
		profile_report_empty(why->profile, PROFILE_CPU);
	}
	profile_report_losses(why->profile);
}

static int read_source(struct why *why)
{
	struct fr_jfr_chunk *chunk;
	struct source *source;
	int status = source_open(why->view->source, &source);

	if (status)
		return status;
	source_limit(source, &why->view->range);
	source_show_progress(source);
	while ((chunk = source_next(source)))
		take_chunk(why, chunk);
	profile_finish(why->profile);
	return source_close(source);
}

int view_why(const struct view *view)
{
	struct why why = { .view = view,
			   .causes.sites.depth = view->depth,
			   .by_interval = view->interval_ns != 0 };
	int status;

	if (view->events->count && view->interval_ns)
		return report(STATUS_USAGE, "why compares either --events or each --interval");
	intervals_init(&why.intervals, view->interval_ns);
	why.stacks = stacks_open(&view->style);
	why.profile = profile_open(&(struct profile_request){
		.kinds = KINDS,
		.range = view->range,
		.stacks = why.stacks,
		.visit = add_sample,
		.context = &why,
		.transient = true,
	});
	status = read_source(&why);
	if (has_result(status))
		print(&why);
	intervals_free(&why.intervals);
	outliers_free(&why.outliers);
	causes_free(&why.causes);
	fr_bytes_free(&why.threads);
	fr_bytes_free(&why.traces);
	profile_close(why.profile);
	stacks_close(why.stacks);
	return status;
}
