/* recctl/agent/harvest.c - see harvest.h. */
#include "recctl/agent/harvest.h"

#include "recctl/agent/journal.h"
#include "recctl/export/pprof.h"
#include "recctl/source/source.h"

/* The agent may be root, so it opens no binary that a recording names. A file has the addresses,
 * for whoever has the binary; on a server they would only multiply the stacks. */
static const struct style for_files = { .bits = STYLE_RECORDED, .addresses = true };
static const struct style for_server = { .bits = STYLE_RECORDED };

/* A profile's time is moved up to this age, since the server refuses what is an hour old. */
#define STAMP_AGE_MAX (5 * 60 * FR_SECOND)

struct group {
	const struct round *round;
	const struct places *places;
	struct destinations to;
	struct sums sums;
	struct profile *merged; /* of its processes, into the sums */
	struct profile *ended;	/* the same for those that hold no live blocks any more */
	bool failed;
};

static struct profile *open_profile(const struct round *round, unsigned kinds,
				    struct stacks *stacks,
				    void (*visit)(void *, const struct sample *), void *context)
{
	return profile_open(&(struct profile_request){ .kinds = kinds,
						       .range = round->range,
						       .stacks = stacks,
						       .visit = visit,
						       .context = context });
}

static bool is_summed(const struct group *group, const struct subject *subject)
{
	return !sends_totals(group->places->plan) || group->round->turn.closing || subject->was_off;
}

/* The heap's range has no end, but later allocations belong to the next interval. */
static void add_to_sums(void *context, const struct sample *sample)
{
	struct group *group = context;
	const struct turn *turn = &group->round->turn;

	if (!turn->closing || sample->kind == PROFILE_LIVE ||
	    sample->time_ns < turn->interval.until)
		sums_add(&group->sums, sample);
}

static bool has_samples(const struct profile *profile)
{
	for (size_t kind = 0; kind < PROFILE_KINDS; kind++)
		if (profile_totals(profile)->samples[kind])
			return true;
	return false;
}

/* `own` may be NULL. */
static void feed(const struct group *group, const struct subject *subject, struct profile *own)
{
	const struct range *range = &group->round->range;
	const struct scope *scope;
	const struct fr_found *found = places_find(group->places, subject->identity.id, &scope);
	struct fr_jfr_chunk *chunk;
	struct profile *merged = is_summed(group, subject) ? group->merged : NULL;
	struct source *source;
	struct scope alone;

	if (!found || (!merged && !own))
		return;
	if (group->round->turn.closing && !found->alive)
		merged = group->ended;
	alone = *scope;
	alone.recordings = scope->recordings + (found - scope->recordings);
	alone.count = 1;
	if (source_open_in(&alone, &source))
		return;
	source_limit(source, range);
	while (!is_stopping() && (chunk = source_next(source))) {
		if (merged)
			profile_feed(merged, chunk);
		if (own)
			profile_feed(own, chunk);
	}
	source_close(source);
	/* No chunk may span a time in which nothing happened, yet it was sampled like the rest. */
	if (found->alive && is_switched(group->round->kind)) {
		if (merged)
			profile_cover(merged, range->since, range->until);
		if (own)
			profile_cover(own, range->since, range->until);
	}
}

static void feed_and_write(struct group *group, const struct subject *subject)
{
	enum profile_kind kind = group->round->kind;
	struct stacks *stacks = stacks_open(&for_files);
	struct pprof *pprof = pprof_open(kind, true);
	struct profile *own =
		open_profile(group->round, pprof_kinds(kind), stacks, pprof_add, pprof);
	struct fr_bytes packed = { 0 };

	feed(group, subject, own);
	profile_finish(own);
	if (has_samples(own) && !is_stopping()) {
		pprof_encode(pprof, profile_totals(own), &packed);
		group->failed |= files_write(group->to.files, kind, &subject->identity,
					     profile_totals(own)->start_ns, &packed) != 0;
	}
	fr_bytes_free(&packed);
	profile_close(own);
	pprof_close(pprof);
	stacks_close(stacks);
}

/* Makes the sums and their totals stand for the turn's interval. */
static void extend_to_interval(struct group *group, struct profile_totals *totals)
{
	const struct turn *turn = &group->round->turn;

	totals->covered_ns = turn->interval.until - turn->interval.since;
	if (turn->closing) {
		totals->losses.lost += profile_totals(group->ended)->losses.lost;
		totals->end_ns = turn->interval.until;
		totals->start_ns = FR_MAX(turn->interval.since,
					  FR_MIN(fr_clock_read(CLOCK_REALTIME), totals->end_ns) -
						  STAMP_AGE_MAX);
	} else {
		sums_scale(&group->sums, (double)totals->covered_ns / (double)turn->duration);
		totals->end_ns = totals->start_ns + totals->covered_ns;
	}
}

static void post(struct group *group, const struct fr_identity *identity, struct stacks *stacks)
{
	struct profile_totals totals = *profile_totals(group->merged);
	struct fr_bytes name = { 0 };
	struct upload upload;

	if (sends_totals(group->places->plan))
		extend_to_interval(group, &totals);
	put_series_name(&name, group->places->plan, identity);
	upload = (struct upload){ (const char *)name.data, totals.start_ns, totals.end_ns, { 0 } };
	pyroscope_encode(group->round->kind, &group->sums, stacks, &totals, &upload.profile);
	outbox_add(group->to.outbox, &upload);
	fr_bytes_free(&upload.profile);
	fr_bytes_free(&name);
}

static void harvest_group(struct group *group, const struct subject *subjects, size_t count)
{
	const struct round *round = group->round;
	const struct profile_about *about = &profile_about[round->kind];
	struct stacks *stacks = stacks_open(&for_server);
	bool expected = false; /* that there are samples */

	group->merged = open_profile(round, pprof_kinds(round->kind), stacks, add_to_sums, group);
	group->ended = open_profile(round, 1u << round->kind, stacks, add_to_sums, group);
	for (size_t i = 0; i < count && !is_stopping(); i++) {
		expected |=
			round->turn.closing ? !subjects[i].was_off : is_summed(group, &subjects[i]);
		if (group->to.files && !round->turn.closing)
			feed_and_write(group, &subjects[i]);
		else
			feed(group, &subjects[i], NULL);
	}
	profile_finish(group->merged);
	profile_finish(group->ended);
	if (!is_stopping() && !group->sums.count && expected) {
		report(0, "no %s profile of %s: a round had no %s", about->name,
		       subjects->identity.service, about->samples);
		profile_report_problems(group->merged);
	} else if (!is_stopping() && group->sums.count && group->to.outbox) {
		post(group, &subjects->identity, stacks);
	}
	profile_close(group->merged);
	profile_close(group->ended);
	sums_free(&group->sums);
	stacks_close(stacks);
}

bool harvest(const struct round *round, const struct places *places, struct destinations to)
{
	struct group group = { .round = round, .places = places, .to = to };

	for (size_t first = 0, count; first < round->count; first += count) {
		count = round_group(round, first);
		harvest_group(&group, round->subjects + first, count);
	}
	if (to.files && round->count)
		files_prune(to.files);
	return !group.failed;
}
