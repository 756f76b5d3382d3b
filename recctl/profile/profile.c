/* recctl/profile/profile.c - see profile.h. */
#include "recctl/profile/profile.h"

#include "recctl/names.h"
#include "recctl/output/human.h"
#include "recctl/profile/decode.h"
#include "recctl/recording.h"
#include "recctl/source/source.h"

#include <inttypes.h>
#include <stdlib.h>

#define PROBLEMS_MAX 16

const struct profile_about profile_about[PROFILE_KINDS] = {
	[PROFILE_CPU] = { "cpu", "CPU samples", "cpu=10ms", UNIT_NANOSECONDS },
	[PROFILE_WALL] = { "wall", "wall-clock samples", "wall=50ms", UNIT_NANOSECONDS },
	[PROFILE_HEAP] = { "heap", "allocation samples", "heap=512KiB", UNIT_BYTES },
	[PROFILE_LIVE] = { "live", "samples of the live heap", "heap=512KiB", UNIT_BYTES },
	[PROFILE_LOCKS] = { "locks", "lock waits", "locks=1ms", UNIT_NANOSECONDS },
	[PROFILE_FAULTS] = { "faults", "page faults", "faults=all", UNIT_COUNT },
};

struct census {
	bool taken;
	int64_t time_ns;
	struct fr_bytes samples;
};

struct profile {
	struct profile_request request;
	struct profile_totals totals;
	struct decoder decoder;
	struct fr_bytes stretches; /* ranges of recorded time */
	struct names problems;
	struct names unsampled; /* threads, each with the cause */
	uint64_t outside;	/* samples that the range left out */
	bool any_ours;
	bool any_chunk;

	/* Of the current recording. */
	const char *id;
	struct census first, latest;
};

struct profile *profile_open(const struct profile_request *request)
{
	struct profile *profile = must(calloc(1, sizeof(*profile)));

	profile->request = *request;
	return profile;
}

void profile_close(struct profile *profile)
{
	fr_bytes_free(&profile->decoder.roles);
	fr_bytes_free(&profile->stretches);
	fr_bytes_free(&profile->first.samples);
	fr_bytes_free(&profile->latest.samples);
	names_free(&profile->problems);
	names_free(&profile->unsampled);
	free(profile);
}

const struct profile_totals *profile_totals(const struct profile *profile)
{
	return &profile->totals;
}

static void deliver(struct profile *profile, struct sample sample)
{
	struct profile_totals *totals = &profile->totals;

	sample.stack = stacks_select(profile->request.stacks, sample.stack, sample.thread);
	if (!sample.stack) {
		totals->filtered[sample.kind] += !sample.earlier;
		return;
	}
	/* Then no caller's sum can overflow. */
	sample.weight = FR_MIN(sample.weight, INT64_MAX / 2 - totals->weight[sample.kind]);
	if (!sample.earlier) {
		totals->samples[sample.kind]++;
		totals->weight[sample.kind] += sample.weight;
	}
	profile->request.visit(profile->request.context, &sample);
}

static void deliver_census(struct profile *profile, const struct census *census, bool earlier)
{
	for (size_t i = 0; i < census->samples.size / sizeof(struct sample); i++) {
		struct sample sample = ((const struct sample *)census->samples.data)[i];

		sample.earlier = earlier;
		deliver(profile, sample);
	}
}

static void end_recording(struct profile *profile)
{
	struct census *first = profile->first.taken ? &profile->first : &profile->latest;
	int64_t span;

	if (!profile->latest.taken)
		return;
	if (profile->request.growth)
		deliver_census(profile, first, true);
	deliver_census(profile, &profile->latest, false);
	profile->totals.heaps++;
	if (!__builtin_sub_overflow(profile->latest.time_ns, first->time_ns, &span))
		profile->totals.growth_ns = FR_MAX(profile->totals.growth_ns, span);
	profile->first.taken = profile->latest.taken = false;
}

static void begin_census(struct profile *profile, int64_t time_ns)
{
	if (profile->latest.taken && !profile->first.taken && profile->request.growth) {
		struct census spare = profile->first;

		profile->first = profile->latest;
		profile->latest = spare;
	}
	profile->latest.taken = true;
	profile->latest.time_ns = time_ns;
	fr_bytes_clear(&profile->latest.samples);
}

static void take_sample(struct profile *profile, const struct fr_jfr_event *event)
{
	struct sample sample;
	unsigned kinds = decode_sample(&profile->decoder, profile->request.stacks, event, &sample);

	for (kinds &= profile->request.kinds; kinds; kinds &= kinds - 1) {
		sample.kind = (enum profile_kind)__builtin_ctz(kinds);
		if (sample.kind != PROFILE_LIVE)
			deliver(profile, sample);
		else if (profile->latest.taken)
			put_bytes(&profile->latest.samples, &sample, sizeof(sample));
	}
}

static uint64_t amount_in(struct fr_jfr_chunk *chunk, struct fr_jfr_value fields, const char *name)
{
	int64_t amount = fr_jfr_get_integer(chunk, fields, name);

	return amount > 0 ? (uint64_t)amount : 0;
}

static void take_note(struct profile *profile, enum role role, const struct fr_jfr_event *event)
{
	struct fr_jfr_chunk *chunk = profile->decoder.chunk;
	struct fr_jfr_value fields = fr_jfr_event_value(event);
	struct fr_jfr_string pool = fr_jfr_get_string(chunk, fields, "pool");

	if (role == ROLE_CENSUS)
		begin_census(profile, event->start_ns);
	else if (role == ROLE_LOSS)
		profile->totals.losses.lost += amount_in(chunk, fields, "count");
	else if (role == ROLE_DATA_LOSS)
		profile->totals.losses.bytes += amount_in(chunk, fields, "amount");
	else if (role == ROLE_THROTTLED)
		profile->totals.losses.throttled += amount_in(chunk, fields, "count");
	else if (pool.length == 6 && !memcmp(pool.bytes, "stacks", 6))
		profile->totals.losses.stacks += amount_in(chunk, fields, "count");
}

static void note_problem(struct profile *profile, const struct fr_jfr_event *event)
{
	struct fr_jfr_string message =
		fr_jfr_get_string(profile->decoder.chunk, fr_jfr_event_value(event), "message");

	if (message.length && profile->problems.count < PROBLEMS_MAX)
		names_number(&profile->problems, message.bytes, message.length);
}

/* It is said once, so it counts whatever the range. */
static void note_unsampled(struct profile *profile, const struct fr_jfr_event *event)
{
	struct stacks *stacks = profile->request.stacks;
	const struct stack_thread *thread = stacks_event_thread(stacks, event);
	struct fr_jfr_string cause =
		fr_jfr_get_string(profile->decoder.chunk, fr_jfr_event_value(event), "cause");
	struct fr_bytes text = { 0 };

	if (!is_chosen_thread(thread) || event->start_ns >= profile->request.range.until)
		return;
	put_format(&text, "[%s tid=%" PRId64 "]: %s", thread->name, thread->tid,
		   stacks_text(stacks, cause));
	names_number(&profile->unsampled, text.data, text.size);
	fr_bytes_free(&text);
}

void profile_cover(struct profile *profile, int64_t since, int64_t until)
{
	const struct range *range = &profile->request.range;
	struct fr_bytes *stretches = &profile->stretches;
	struct range *last =
		stretches->size ? (struct range *)(stretches->data + stretches->size) - 1 : NULL;
	struct range stretch = { range_clamp(range, FR_MAX(since, 0)), range_clamp(range, until) };

	if (stretch.since >= stretch.until)
		return;
	if (last && stretch.since >= last->since && stretch.since <= last->until)
		last->until = FR_MAX(last->until, stretch.until);
	else
		put_bytes(stretches, &stretch, sizeof(stretch));
}

static void list_stacks(struct census *census, struct fr_bytes *list)
{
	for (size_t i = 0; census->taken && i < census->samples.size / sizeof(struct sample); i++) {
		const struct stack **stack = &((struct sample *)census->samples.data)[i].stack;

		put_bytes(list, (const void *)&stack, sizeof(stack));
	}
}

static void trim(struct profile *profile)
{
	struct fr_bytes kept = { 0 };

	list_stacks(&profile->first, &kept);
	list_stacks(&profile->latest, &kept);
	stacks_trim_keeping(profile->request.stacks, (const struct stack **const *)kept.data,
			    kept.size / sizeof(void *));
	fr_bytes_free(&kept);
}

void profile_feed(struct profile *profile, struct fr_jfr_chunk *chunk)
{
	const struct profile_request *request = &profile->request;
	bool live = request->kinds & 1u << PROFILE_LIVE, java_census = false;
	const char *id = live ? stacks_text(request->stacks, recording_of(chunk).id) : NULL;
	struct fr_jfr_cursor events = fr_jfr_events(chunk);
	struct fr_jfr_event event;

	if (id != profile->id)
		end_recording(profile);
	profile->id = id;
	if (request->transient)
		trim(profile);
	stacks_enter(request->stacks, chunk);
	decoder_enter(&profile->decoder, chunk, request->kinds);
	profile->any_chunk = true;
	profile->any_ours |= profile->decoder.ours;
	profile_cover(profile, chunk->header.start_ns,
		      end_of(chunk->header.start_ns, chunk->header.duration_ns));
	while (fr_jfr_next_event(chunk, &events, &event)) {
		enum role role = profile->decoder.roles.data[event.type->index];

		if (role == ROLE_NONE)
			continue;
		if (role == ROLE_SETTING) {
			decoder_note_setting(&profile->decoder, &event);
		} else if (role == ROLE_PROBLEM) {
			note_problem(profile, &event);
		} else if (role == ROLE_UNSAMPLED) {
			note_unsampled(profile, &event);
		} else if (!range_holds(&request->range, event.start_ns, event.duration_ns)) {
			profile->outside += role < ROLE_SETTING;
		} else if (role > ROLE_SETTING) {
			take_note(profile, role, &event);
		} else {
			/* A JVM has no event for the census, and writes one at most in a chunk. */
			if (role == ROLE_JAVA_BLOCK && !java_census)
				begin_census(profile, event.start_ns);
			java_census |= role == ROLE_JAVA_BLOCK;
			take_sample(profile, &event);
		}
	}
}

static int by_since(const void *left, const void *right)
{
	const struct range *a = left, *b = right;

	return (a->since > b->since) - (a->since < b->since);
}

void profile_finish(struct profile *profile)
{
	struct profile_totals *totals = &profile->totals;
	struct range *stretches = (struct range *)profile->stretches.data;
	size_t count = profile->stretches.size / sizeof(*stretches);

	end_recording(profile);
	if (!count)
		return;
	qsort(stretches, count, sizeof(*stretches), by_since);
	totals->start_ns = totals->end_ns = stretches[0].since;
	totals->covered_ns = 0;
	for (size_t i = 0; i < count; i++) {
		int64_t end = FR_MAX(totals->end_ns, stretches[i].until);

		totals->covered_ns += end - FR_MAX(totals->end_ns, stretches[i].since);
		totals->end_ns = end;
	}
}

int profile_read(struct profile *profile, const char *name)
{
	struct fr_jfr_chunk *chunk;
	struct source *source;
	int status = source_open(name, &source);

	if (status)
		return status;
	source_limit(source, &profile->request.range);
	source_show_progress(source);
	while ((chunk = source_next(source)))
		profile_feed(profile, chunk);
	profile_finish(profile);
	return source_close(source);
}

void profile_report_losses(const struct profile *profile)
{
	if (profile->unsampled.count) {
		struct fr_jfr_string first = names_text(&profile->unsampled, 0);

		report(0, "%zu thread%s could not be sampled%s %.*s", profile->unsampled.count,
		       profile->unsampled.count > 1 ? "s" : "",
		       profile->unsampled.count > 1 ? ", such as" : ",", (int)first.length,
		       first.bytes);
	}
	losses_report(&profile->totals.losses);
}

void profile_report_problems(const struct profile *profile)
{
	for (size_t i = 0; i < profile->problems.count; i++) {
		struct fr_jfr_string message = names_text(&profile->problems, i);

		report(0, "the recording says: %.*s", (int)message.length, message.bytes);
	}
}

bool profile_lacks_setting(const struct profile *profile, enum profile_kind kind)
{
	return !(profile->decoder.enabled & 1u << kind) &&
	       (profile->any_ours || !profile->any_chunk);
}

void profile_report_empty(const struct profile *profile, enum profile_kind kind)
{
	const struct profile_about *about = &profile_about[kind];
	bool was_on = profile->decoder.enabled & 1u << kind;

	if (profile->totals.samples[kind])
		return;
	if (profile->totals.filtered[kind]) {
		report(0, "the filters leave none of the %" PRIu64 " %s",
		       profile->totals.filtered[kind], about->samples);
		hint(0, "a pattern is a whole name, unless it has a *: '*parse*'");
		return;
	}
	if (kind == PROFILE_LIVE && profile->totals.heaps) {
		report(0, "no sampled block was live at the latest census");
		return;
	}
	if (profile->outside ||
	    (!profile->totals.covered_ns && !range_is_all(&profile->request.range))) {
		report(0, "there are no %s in that time", about->samples);
		hint(0, "'recctl summary SOURCE' shows the time that is recorded");
		return;
	}
	report(0, "there are no %s%s", about->samples, was_on ? ", though the setting was on" : "");
	profile_report_problems(profile);
	if (profile_lacks_setting(profile, kind))
		hint(0, "%s turns them on: 'recctl set PID %s', or 'recctl run -s %s -- COMMAND'",
		     about->setting, about->setting, about->setting);
}
