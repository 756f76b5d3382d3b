/* recctl/agent/harvest.c - see harvest.h. */
#include "recctl/agent/harvest.h"

#include "recctl/agent/journal.h"
#include "recctl/export/pprof.h"
#include "recctl/source/source.h"

/* The agent may be root, so it opens no binary that a recording names. A file has the addresses,
 * for whoever has the binary; on a server they would only multiply the stacks. */
static const struct style for_files = { .bits = STYLE_RECORDED, .addresses = true };
static const struct style for_server = { .bits = STYLE_RECORDED };

struct group {
	const struct round *round;
	const struct places *places;
	struct destinations to;
	struct profile *merged; /* of all its processes */
	bool failed;
};

static struct profile *open_profile(const struct round *round, struct stacks *stacks,
				    void (*visit)(void *, const struct sample *), void *context)
{
	return profile_open(&(struct profile_request){ .kinds = pprof_kinds(round->kind),
						       .range = round->range,
						       .stacks = stacks,
						       .visit = visit,
						       .context = context });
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
	struct source *source;
	struct scope alone;

	if (!found)
		return;
	alone = *scope;
	alone.recordings = scope->recordings + (found - scope->recordings);
	alone.count = 1;
	if (source_open_in(&alone, &source))
		return;
	source_limit(source, range);
	while (!is_stopping() && (chunk = source_next(source))) {
		profile_feed(group->merged, chunk);
		if (own)
			profile_feed(own, chunk);
	}
	source_close(source);
	/* No chunk may span a time in which nothing happened, yet it was sampled like the rest. */
	if (found->alive && is_switched(group->round->kind)) {
		profile_cover(group->merged, range->since, range->until);
		if (own)
			profile_cover(own, range->since, range->until);
	}
}

static void feed_and_write(struct group *group, const struct subject *subject)
{
	enum profile_kind kind = group->round->kind;
	struct stacks *stacks = stacks_open(&for_files);
	struct pprof *pprof = pprof_open(kind, true);
	struct profile *own = open_profile(group->round, stacks, pprof_add, pprof);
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

static void post(const struct group *group, const struct fr_identity *identity, struct sums *sums,
		 struct stacks *stacks)
{
	const struct profile_totals *totals = profile_totals(group->merged);
	struct upload upload = { .start_ns = totals->start_ns, .end_ns = totals->end_ns };
	struct fr_bytes name = { 0 };

	put_series_name(&name, group->places->plan, identity);
	upload.name = (const char *)name.data;
	pyroscope_encode(group->round->kind, sums, stacks, totals, &upload.profile);
	outbox_add(group->to.outbox, &upload);
	fr_bytes_free(&upload.profile);
	fr_bytes_free(&name);
}

static void harvest_group(struct group *group, const struct subject *subjects, size_t count)
{
	const struct profile_about *about = &profile_about[group->round->kind];
	struct stacks *stacks = stacks_open(&for_server);
	struct sums sums = { 0 };

	group->merged = open_profile(group->round, stacks, sums_add, &sums);
	for (size_t i = 0; i < count && !is_stopping(); i++) {
		if (group->to.files)
			feed_and_write(group, &subjects[i]);
		else
			feed(group, &subjects[i], NULL);
	}
	profile_finish(group->merged);
	if (!is_stopping() && !sums.count) {
		report(0, "no %s profile of %s: a round had no %s", about->name,
		       subjects->identity.service, about->samples);
		profile_report_problems(group->merged);
	} else if (!is_stopping() && group->to.outbox) {
		post(group, &subjects->identity, &sums, stacks);
	}
	profile_close(group->merged);
	sums_free(&sums);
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
