/* recctl/agent/round.c - see round.h. */
#include "recctl/agent/round.h"

#include "recctl/agent/journal.h"
#include "recctl/agent/waiting.h"
#include "recctl/output/put.h"
#include "repository/io.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#define PATIENCE (500 * FR_MILLISECOND)
/* How long a process goes on sampling after its round if nobody tells it to stop. */
#define LOAN_MARGIN (2 * FR_SECOND)

static int ask(const struct places *places, const struct subject *subject, enum fr_verb verb,
	       const char *argument, const char **text)
{
	const struct scope *scope;
	const struct fr_found *recording = places_find(places, subject->identity.id, &scope);
	int err;

	owner_become(scope->owner);
	err = scope_ask(scope, recording, verb, argument, PATIENCE, text);
	owner_leave();
	return err;
}

static bool skip(const struct subject *subject, enum profile_kind kind, int err, const char *text)
{
	return report(false, "no %s profile of %s (%d): %s", profile_about[kind].name,
		      subject->identity.service, subject->identity.pid,
		      text		  ? text
		      : err == -ETIMEDOUT ? "it does not answer"
					  : "its control socket cannot be reached");
}

static bool is_available(const struct places *places, struct subject *subject,
			 const struct turn *turn)
{
	enum profile_kind kind = turn->kind;
	const char *text, *settings;
	int err = ask(places, subject, FR_VERB_STATUS, "", &text);
	char off[16];

	/* It may have ended just now, and its files can still be read. */
	subject->was_off = err != 0;
	if (err && turn->closing && err != -ETIMEDOUT)
		return true;
	if (err)
		return skip(subject, kind, err, text);
	snprintf(off, sizeof(off), ",%s=off,", profile_about[kind].name);
	settings = strstr(text, "\nsettings\t");
	subject->was_off = settings && strstr(settings, off);
	if (is_switched(kind) || !subject->was_off)
		return true;
	if (places->plan->kinds_named)
		report(0, "no heap profile of %s: its heap sampling is off; %s turns it on",
		       subject->identity.service, profile_about[kind].setting);
	return false;
}

static int by_group(const void *left, const void *right)
{
	const struct fr_identity *a = &((const struct subject *)left)->identity;
	const struct fr_identity *b = &((const struct subject *)right)->identity;
	int order = strcmp(a->service, b->service);

	order = order ? order : strcmp(a->host, b->host);
	return order ? order : strcmp(a->build_id, b->build_id);
}

static bool was_switched(const struct round *round, const char *id)
{
	for (size_t i = 0; i < round->count; i++)
		if (round->subjects[i].was_off && !strcmp(round->subjects[i].identity.id, id))
			return true;
	return false;
}

/* Sealing the last chunk changes the directory. */
static bool has_changed_since(const struct scope *scope, const struct fr_found *found, int64_t ns)
{
	struct stat status;
	bool changed;

	owner_become(scope->owner);
	changed = !fstatat(scope->repository, found->path.text, &status, AT_SYMLINK_NOFOLLOW) &&
		  fr_modified_ns(&status) >= ns;
	owner_leave();
	return changed;
}

/* `earlier` is NULL but for a closing turn. */
static bool takes_part(const struct round *round, const struct places *places,
		       const struct fr_found *found, const struct round *earlier,
		       struct subject *subject)
{
	const struct scope *scope;

	/* Two SOURCEs may mean the same process. */
	if (!found->known || places_find(places, found->identity.id, &scope) != found ||
	    (earlier && was_switched(earlier, found->identity.id)))
		return false;
	if (found->alive && found->state == FR_LIVE)
		return is_available(places, subject, &round->turn);
	subject->was_off = true;
	return earlier && has_changed_since(scope, found, round->turn.interval.since);
}

static void gather(struct round *round, const struct places *places, const struct round *earlier)
{
	struct fr_bytes list = { 0 };

	for (const struct place *place = places->first; place; place = place->next) {
		for (size_t i = 0; i < place->scope.count && !is_stopping(); i++) {
			const struct fr_found *found = &place->scope.recordings[i];
			struct subject subject = { .identity = found->identity };

			if (takes_part(round, places, found, earlier, &subject))
				put_bytes(&list, &subject, sizeof(subject));
		}
	}
	round->count = list.size / sizeof(struct subject);
	if (round->count) {
		round->subjects = memcpy(must(malloc(list.size)), list.data, list.size);
		qsort(round->subjects, round->count, sizeof(struct subject), by_group);
	}
	fr_bytes_free(&list);
}

/* A later loan to the same borrower ends the earlier, so one of no time is a return. */
static int lend(const struct places *places, const struct subject *subject, enum profile_kind kind,
		int64_t span, const char **text)
{
	char request[FR_REQUEST_MAX];

	snprintf(request, sizeof(request), "%" PRId64 " %d %s", span, getpid(),
		 places->plan->settings[kind]);
	return ask(places, subject, FR_VERB_LEND, request, text);
}

static void switch_on(struct round *round, const struct places *places, int64_t span)
{
	for (size_t i = 0; i < round->count && !is_stopping(); i++) {
		struct subject *subject = &round->subjects[i];
		const char *text;
		int err;

		if (!subject->was_off)
			continue;
		err = lend(places, subject, round->kind, span + LOAN_MARGIN, &text);
		/* One that was slow to answer may still have done it. */
		subject->lent = !err || err == -ETIMEDOUT;
		if (err)
			skip(subject, round->kind, err, text);
	}
}

void round_take(struct round *round, struct places *places, const struct turn *turn)
{
	const char *text;
	int64_t end;

	*round = (struct round){ .kind = turn->kind, .turn = *turn };
	places_refresh(places);
	gather(round, places, NULL);
	if (!is_switched(turn->kind)) {
		/* Without an end, since the census of live blocks is taken as it is read. */
		round->range =
			(struct range){ fr_clock_read(CLOCK_REALTIME) - turn->duration, INT64_MAX };
		return;
	}
	switch_on(round, places, turn->duration);
	round->range.since = fr_clock_read(CLOCK_REALTIME);
	end = fr_now() + turn->duration;
	while (round->count && fr_now() < end && !is_stopping() && !is_paused())
		wait_until(end);
	round->range.until = round->range.since + turn->duration - FR_MAX(end - fr_now(), 0);
	for (size_t i = 0; i < round->count; i++)
		if (round->subjects[i].lent)
			lend(places, &round->subjects[i], round->kind, 0, &text);
	/* Some may have ended, and have their samples in an arena that is yet to be salvaged. */
	if (round->count && !is_stopping())
		places_refresh(places);
}

void round_close(struct round *round, struct places *places, const struct turn *turn,
		 const struct round *earlier)
{
	*round = (struct round){ .kind = turn->kind, .turn = *turn, .range = turn->interval };
	if (!is_switched(turn->kind))
		round->range.until = INT64_MAX;
	places_refresh(places);
	gather(round, places, earlier);
}

void round_free(struct round *round)
{
	free(round->subjects);
	*round = (struct round){ 0 };
}

bool round_found_any_on(const struct round *round)
{
	for (size_t i = 0; i < round->count; i++)
		if (!round->subjects[i].was_off)
			return true;
	return false;
}

size_t round_group(const struct round *round, size_t first)
{
	size_t end = first + 1;

	while (end < round->count && !by_group(&round->subjects[first], &round->subjects[end]))
		end++;
	return end - first;
}
