/* recorder/loop.c - see loop.h. What the recorder thread does when. */
#include "recorder/loop.h"

#include "checkpoint/registry.h"
#include "checkpoint/shift.h"
#include "checkpoint/trigger.h"
#include "profiler/profiler.h"
#include "recorder/crash_record.h"
#include "recorder/park.h"
#include "storage/epoch.h"
#include "storage/error.h"
#include "storage/hook.h"
#include "storage/thread.h"

#include <errno.h>
#include <stdlib.h>

/* Soon, to improve on the counter's rate as the start measured it. */
#define FIRST_FLUSH (20 * FR_MILLISECOND)
#define CLOCK_STEP_MIN (50 * FR_MICROSECOND)
#define CLOCK_SOURCE_EVERY (10 * FR_SECOND)
#define RETRY_AFTER (100 * FR_MILLISECOND)
#define EMITS_END_WITHIN (200 * FR_MILLISECOND)
/* Under a steady load the drain comes when this much of an emitter's call for it is due. */
#define PACE_PERCENT 75
#define PACE_MIN (4 * FR_MILLISECOND)
#define PACE_MAX (250 * FR_MILLISECOND)
#define NEVER INT64_MAX

struct loop {
	struct fr_recorder *recorder;
	struct fr_spool *spool;
	struct fr_shift shift;
	bool shift_wanted;
	bool failing;
	int64_t next_flush;
	int64_t last_flush;
	int64_t next_drain; /* NEVER without a steady load */
	int64_t last_drain;
	int64_t next_clock_check;
	int64_t dump_at; /* NEVER without a trigger */
	int64_t rearm_at;
	struct fr_trigger trigger;
	struct fr_crash_watch crash_watch;
	uint64_t announced; /* the last chunk that the keeper was told of */
	uint64_t rotated;   /* the last one that ended with a shift, not by its size */
};

static int64_t wall_offset(const struct loop *loop)
{
	return loop->spool->drain.commit.wall_offset;
}

static uint64_t room_for_chunks(struct loop *loop)
{
	bool in_memory = atomic_load(&loop->spool->disk_error);

	return (uint64_t)fr_limit(loop->recorder, in_memory ? FR_KEY_HISTORY : FR_KEY_MAX_SIZE);
}

static int flush(struct loop *loop, bool everything)
{
	struct fr_recorder *recorder = loop->recorder;
	const struct fr_drain_totals *totals = &loop->spool->drain.totals;
	int disk_error = atomic_load(&loop->spool->disk_error), err;

	loop->spool->chunk_size =
		FR_MIN((uint64_t)fr_limit(recorder, FR_KEY_CHUNK_SIZE), room_for_chunks(loop) / 4);
	err = fr_spool_flush(loop->spool, everything);
	if (err && !loop->failing)
		fr_problem(err, "events could not be stored for a while");
	loop->failing = err != 0;
	if (atomic_load(&loop->spool->disk_error) != disk_error)
		fr_post(&recorder->keeper_box, FR_POST_WAKE);
	atomic_store(&recorder->flush_error, err);
	atomic_store(&recorder->events, totals->events);
	atomic_store(&recorder->lost, totals->lost);
	atomic_store(&recorder->throttled, totals->throttled);
	return err;
}

static void turn_epoch(struct loop *loop)
{
	const struct fr_arena *arena = &loop->recorder->site.arena;

	/* Twice: the generation before may have to be recycled first. */
	for (int round = 0; round < 2; round++) {
		if (loop->shift_wanted && fr_shift(&loop->shift)) {
			loop->shift_wanted = false;
			fr_threads_sweep();
		}
		if (fr_shift_recycle(&loop->shift, arena) && !flush(loop, false))
			fr_shift_recycle(&loop->shift, arena);
	}
	atomic_store(&loop->recorder->pinned_since, loop->shift.old ? loop->shift.since : 0);
}

static int rotate(struct loop *loop, int64_t next_wall_offset)
{
	int err, sealed;

	loop->spool->drain.census_due = true;
	err = flush(loop, true);
	FR_HOOK("rotation.drained");
	loop->shift_wanted = true;
	turn_epoch(loop);
	sealed = fr_spool_seal(loop->spool, false, next_wall_offset);
	loop->failing |= sealed != 0;
	loop->rotated = atomic_load(&loop->spool->sealed);
	return err ? err : sealed;
}

/* What was emitted until the step is noticed stays on the old wall clock. */
static void follow_clocks(struct loop *loop, int64_t now)
{
	int64_t offset = fr_clock_wall_offset(), step = offset - wall_offset(loop);

	if (llabs(step) > CLOCK_STEP_MIN) {
		rotate(loop, offset);
		frec_emit(fr_own_events[FR_EVENT_CLOCK_STEP], &(frec_value){ .i = step });
	}
	if (now >= loop->next_clock_check || FR_HOOK_VALUE("clock.counter-is-unstable")) {
		loop->next_clock_check = now + CLOCK_SOURCE_EVERY;
		if (fr_clock_choose(false))
			fr_registry_refresh();
	}
}

static int64_t rotation_due(struct loop *loop)
{
	return loop->spool->fd < 0
		       ? NEVER
		       : loop->spool->opened + fr_limit(loop->recorder, FR_KEY_CHUNK_AGE);
}

/* A dump needs a chunk, even if nothing was emitted or retention has taken it all. */
static void ensure_a_chunk(struct loop *loop)
{
	struct fr_folder folder = fr_site_folder(&loop->recorder->site);

	loop->spool->drain.must_write =
		loop->spool->fd < 0 &&
		!fr_chunk_exists(&folder, atomic_load(&loop->spool->sealed), FR_OPEN);
	fr_folder_close(&folder);
}

static struct fr_history history_since(struct loop *loop, int64_t cause)
{
	struct fr_recorder *recorder = loop->recorder;
	int64_t sealed_at = loop->spool->drain.commit.header.start_ns - wall_offset(loop);

	return (struct fr_history){
		.last = atomic_load(&loop->spool->sealed),
		.span = FR_MAX(sealed_at - cause, 0) + fr_limit(recorder, FR_KEY_DUMP_BEFORE) + 1,
		/* A larger one would push out all the chunks, and then itself. */
		.bytes = (uint64_t)fr_limit(recorder, FR_KEY_MAX_SIZE) / 2,
	};
}

static void follow_triggers(struct loop *loop, int64_t now)
{
	struct fr_recorder *recorder = loop->recorder;

	if (now >= loop->rearm_at && loop->dump_at == NEVER) {
		loop->rearm_at = NEVER;
		fr_trigger_rearm();
	}
	if (fr_trigger_take(&loop->trigger))
		loop->dump_at = loop->trigger.fired + fr_limit(recorder, FR_KEY_DUMP_AFTER);
	if (now < loop->dump_at)
		return;
	if (atomic_load(&recorder->dump_kind)) {
		loop->dump_at = now + RETRY_AFTER;
		return;
	}
	rotate(loop, wall_offset(loop));
	loop->dump_at = NEVER;
	loop->rearm_at = loop->trigger.fired + fr_limit(recorder, FR_KEY_DUMP_COOLDOWN);
	if (loop->rearm_at <= now)
		fr_trigger_rearm();
	fr_keeper_order_dump(recorder, "trigger", history_since(loop, loop->trigger.began));
}

/* If the keeper is stuck, its backlog gets what retention would do to it. */
static void hand_over_chunks(struct loop *loop)
{
	struct fr_recorder *recorder = loop->recorder;
	uint64_t sealed = atomic_load(&loop->spool->sealed), oldest;

	if (sealed == loop->announced)
		return;
	loop->announced = sealed;
	loop->shift_wanted |= sealed != loop->rotated;
	loop->spool->drain.census_due |=
		sealed > loop->spool->drain.census_chunk && sealed != loop->rotated;
	fr_post(&recorder->keeper_box, FR_POST_WAKE);
	while (atomic_load(&loop->spool->backlog) > (int64_t)room_for_chunks(loop) &&
	       (oldest = fr_keeper_take(recorder, sealed - 1))) {
		struct fr_folder folder = fr_site_folder(&recorder->site);

		atomic_fetch_sub(&loop->spool->backlog, (int64_t)fr_chunk_remove(&folder, oldest));
		fr_folder_close(&folder);
	}
}

/* Waking the drain costs an emitter microseconds, so the drain tries to come just before. At the
 * highest rates timers are too coarse for that. */
static void pace(struct loop *loop, int64_t now, bool called)
{
	int64_t due = fr_buffers_percent_due(&loop->recorder->site.arena);
	int64_t wait = due > 0 ? (now - loop->last_drain) / due * PACE_PERCENT : NEVER;
	bool steady = (called || loop->next_drain != NEVER) && wait >= PACE_MIN && wait <= PACE_MAX;

	loop->next_drain = steady ? now + wait : NEVER;
	loop->last_drain = now;
}

static void work(struct loop *loop, uint32_t requests)
{
	struct fr_recorder *recorder = loop->recorder;
	uint32_t ticket = atomic_load(&recorder->seal.asked);
	bool sealing = ticket != atomic_load(&recorder->seal.done);
	int64_t now = fr_now();
	uint32_t flush_ticket = atomic_load(&recorder->flush.asked);
	bool flush_due = flush_ticket != atomic_load(&recorder->flush.done) ||
			 now >= FR_MIN(loop->next_flush,
				       loop->last_flush + fr_limit(recorder, FR_KEY_FLUSH));
	bool drain_due = flush_due || (requests & FR_POST_DRAIN) || now >= loop->next_drain;
	int err = 0;

	if (drain_due)
		pace(loop, now, requests & FR_POST_DRAIN);
	if (requests & FR_POST_THREADS)
		fr_threads_sweep();
	loop->shift_wanted |= (requests & FR_POST_SHIFT) != 0;
	if (flush_due || sealing) {
		loop->last_flush = now;
		loop->next_flush = NEVER;
		follow_clocks(loop, now);
		fr_crash_retract(&loop->crash_watch, &recorder->site.arena);
	}
	if (sealing)
		ensure_a_chunk(loop);
	if (sealing || now >= rotation_due(loop))
		err = rotate(loop, wall_offset(loop));
	else if (drain_due)
		err = flush(loop, flush_due);
	fr_errand_finish(&recorder->flush, flush_ticket, err);
	fr_errand_finish(&recorder->seal, ticket, err);
	follow_triggers(loop, now);
	hand_over_chunks(loop);
	turn_epoch(loop);
}

static int64_t next_deadline(struct loop *loop)
{
	int64_t now = fr_now(), next = loop->last_flush + fr_limit(loop->recorder, FR_KEY_FLUSH);

	next = FR_MIN(FR_MIN(next, loop->next_flush), rotation_due(loop));
	next = FR_MIN(next, loop->next_drain);
	next = FR_MIN(next, loop->dump_at == NEVER ? loop->rearm_at : loop->dump_at);
	/* A thread that was inside an event will soon have left it, or else not for long. */
	if (loop->shift.old)
		next = FR_MIN(next, now + FR_MAX(now - loop->shift.since, 100 * FR_MICROSECOND));
	return next;
}

static void serve(struct loop *loop)
{
	struct fr_recorder *recorder = loop->recorder;

	while (!atomic_load(&recorder->stop_by)) {
		uint32_t requests = fr_postbox_take(&fr_recorder_postbox, next_deadline(loop));

		FR_HOOK("recorder.woken");
		fr_park_point();
		if (atomic_load(&recorder->crashing) ||
		    fr_lock(&recorder->rotation_lock, FR_SECOND)) {
			fr_sleep(RETRY_AFTER);
			continue;
		}
		work(loop, requests);
		fr_unlock(&recorder->rotation_lock);
		/* With nowhere to write, every full buffer would wake us for nothing. */
		if (loop->failing && !atomic_load(&recorder->stop_by))
			fr_sleep(FR_MIN(RETRY_AFTER, fr_limit(recorder, FR_KEY_FLUSH)));
	}
}

static int store_the_rest(struct loop *loop)
{
	struct fr_recorder *recorder = loop->recorder;
	int64_t deadline = fr_now() + EMITS_END_WITHIN;
	int err;

	fr_epoch_set(FR_EPOCH_OFF);
	while ((recorder->arena_in_use = !fr_epoch_left(UINT64_MAX)) && fr_now() < deadline)
		fr_sleep(100 * FR_MICROSECOND);
	/* A crash handler that is at work keeps the lock, and ends the process. */
	err = atomic_load(&recorder->crashing) ? -ECANCELED
					       : fr_lock(&recorder->rotation_lock, FR_SECOND);
	if (err)
		return err;
	loop->spool->drain.census_due = true;
	err = flush(loop, true);
	if (!err)
		err = fr_spool_seal(loop->spool, true, wall_offset(loop));
	fr_unlock(&recorder->rotation_lock);
	return err;
}

const char *fr_loop_run(struct fr_recorder *recorder, void (*before_the_rest)(void *),
			void *context, struct fr_history *dump)
{
	struct loop loop = {
		.recorder = recorder,
		.spool = &recorder->spool,
		.last_flush = fr_now(),
		.next_flush = fr_now() + FIRST_FLUSH,
		.next_drain = NEVER,
		.last_drain = fr_now(),
		.dump_at = NEVER,
		.rearm_at = NEVER,
	};
	bool triggered, on_exit;

	serve(&loop);
	before_the_rest(context);
	triggered = loop.dump_at != NEVER || fr_trigger_take(&loop.trigger);
	on_exit = !triggered && fr_limit(recorder, FR_KEY_DUMP_ON_EXIT) &&
		  !atomic_load(&recorder->unwanted);
	if (on_exit)
		frec_emit(fr_own_events[FR_EVENT_DUMP], &(frec_value){ .s = "exit" });
	follow_clocks(&loop, 0);
	recorder->failure = recorder->site.arena_place == FR_PLACES
				    ? "the last events could not be stored, and are lost"
				    : "the last events stay in the arena until 'recctl recover'";
	recorder->result = store_the_rest(&loop);
	/* Only now, so that the last chunk lists the settings that were in force. */
	fr_registry_apply(NULL);
	*dump = history_since(&loop, triggered ? loop.trigger.began : fr_now());
	return triggered ? "trigger" : on_exit ? "exit" : NULL;
}

int fr_loop_seal(struct fr_recorder *recorder, int64_t patience, uint64_t *last)
{
	int64_t deadline = fr_now() + patience;
	int err;

	if (fr_profiler_is_sampling())
		fr_profiling_settle(recorder);
	err = fr_errand_run(&recorder->seal, &fr_recorder_postbox, deadline);
	*last = atomic_load(&recorder->spool.sealed);
	if (err == -ETIMEDOUT)
		return fr_fail(err, "the recorder thread does not answer");
	return err ? fr_fail_errno(err, "the latest events cannot be stored") : 0;
}
