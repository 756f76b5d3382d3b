/* recctl/agent/worker.c - the job that takes profiles, round after round.
 *
 * Threads: one.
 * Signals: not safe.
 */
#include "recctl/agent/harvest.h"
#include "recctl/agent/journal.h"

#include <malloc.h>

struct worker {
	struct places places;
	struct destinations to;
	struct round latest[ROUND_KINDS]; /* kept for the closing turn */
	bool failed;
};

static bool is_broken(const struct worker *worker)
{
	return worker->to.outbox && worker->to.outbox->ledger.database.err;
}

/* Uploads meanwhile. Returns false if the job is to end. */
static bool await_turn(struct worker *worker, const struct turn *turn)
{
	struct outbox *outbox = worker->to.outbox;

	places_release(&worker->places, false);
	while (!is_stopping() && !is_broken(worker)) {
		int64_t retry = outbox ? outbox_send(outbox, false) : INT64_MAX;
		/* The server sets the pace, unless files want the profiles too. */
		int64_t start = is_paused() ? INT64_MAX
				: outbox && !worker->to.files
					? FR_MAX(turn->start, outbox->slow_until)
					: turn->start;

		if (fr_now() >= start)
			return !is_stopping();
		wait_until(FR_MIN(start, retry));
	}
	return false;
}

static void take_turn(struct worker *worker, const struct turn *turn)
{
	struct round round, *latest = &worker->latest[turn->kind];

	if (turn->closing)
		round_close(&round, &worker->places, turn, latest);
	else
		round_take(&round, &worker->places, turn);
	worker->failed |= !harvest(&round, &worker->places, worker->to);
	round_free(latest);
	*latest = round;
	/* Most of its life is the wait for the next. */
	malloc_trim(0);
}

static void take_rounds(struct worker *worker, const struct plan *plan)
{
	struct throttler throttler;
	struct turn turn;

	throttler_begin(&throttler, plan);
	/* So that a SOURCE that means nothing is reported at once, and a pid is still there. */
	places_refresh(&worker->places);
	while (!places_are_over(&worker->places) && throttler_next(&throttler, &turn)) {
		/* The last interval is waited out only if there is a sampler to read. */
		if (turn.closing && throttler_is_in_last(&throttler) &&
		    !round_found_any_on(&worker->latest[turn.kind]))
			continue;
		if (!await_turn(worker, &turn))
			break;
		take_turn(worker, &turn);
	}
	/* The pids have ended within an interval. */
	while (!is_stopping() && throttler_next_closing(&throttler, &turn))
		take_turn(worker, &turn);
	for (size_t i = 0; i < ROUND_KINDS; i++)
		round_free(&worker->latest[i]);
}

/* Returns whether all has arrived. */
static bool empty_outbox(struct outbox *outbox)
{
	int64_t retry;

	while (!is_stopping() && (retry = outbox_send(outbox, true)) < INT64_MAX) {
		if (retry < 0)
			return false;
		is_paused();
		wait_until(retry);
	}
	return !outbox->dropped;
}

static int work(const struct plan *plan, struct destinations to)
{
	struct worker worker = { .to = to };

	places_open(&worker.places, plan, NULL);
	take_rounds(&worker, plan);
	worker.failed |=
		(to.outbox && !empty_outbox(to.outbox)) || (plan->rounds && worker.places.missing);
	places_close(&worker.places);
	if (!worker.failed || is_stopping())
		return STATUS_OK;
	/* Any other status would end the jobs that are to go on after the last round. */
	return !plan->once && (plan->s3 || plan->clickhouse[0]) ? STATUS_DAMAGED : STATUS_FAILED;
}

int job_profiles(struct plan *plan)
{
	struct files files = { 0 };
	struct outbox outbox;
	struct destinations to = { plan->profiles ? &files : NULL,
				   plan->pyroscope ? &outbox : NULL };
	int status = to.files ? files_open(&files, plan) : STATUS_OK;

	if (!status && !to.outbox)
		status = work(plan, to);
	else if (!status && !(status = outbox_open(&outbox, plan)))
		status = outbox_close(&outbox, work(plan, to));
	files_close(&files);
	return status;
}
