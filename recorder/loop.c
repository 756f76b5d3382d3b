/* recorder/loop.c - see loop.h. */
#include "recorder/loop.h"

#include "checkpoint/registry.h"
#include "storage/epoch.h"
#include "storage/hook.h"
#include "storage/thread.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

/* Soon, to improve on the counter's rate as the start measured it. */
#define FIRST_FLUSH (20 * FR_MILLISECOND)
#define CLOCK_STEP_MIN (50 * FR_MICROSECOND)
#define CLOCK_SOURCE_EVERY (10 * FR_SECOND)
#define RETRY_AFTER (100 * FR_MILLISECOND)
#define KEEPER_PATIENCE (300 * FR_MILLISECOND)
/* Under a steady load the drain comes when this much of an emitter's call for it is due. */
#define PACE_PERCENT 75
#define PACE_MIN (4 * FR_MILLISECOND)
#define PACE_MAX (250 * FR_MILLISECOND)
/* Under load so many blocks are kept free, so that no emitter has to make the arena grow. */
#define SPARE_BLOCKS 48
/* An idle descendant's flushes, and its chunks, are so many times further apart. */
#define IDLE_FLUSHES 30
#define IDLE_AGES 10
/* A descendant leaves most of the room in shared memory to its siblings. */
#define SIBLINGS 8
#define NEVER INT64_MAX

void fr_loop_open(struct fr_loop *loop, struct fr_keeper *keeper, int64_t now)
{
	*loop = (struct fr_loop){
		.recorder = keeper->recorder,
		.spool = keeper->spool,
		.keeper = keeper,
		.flush_every = fr_limit(keeper->recorder, FR_KEY_FLUSH),
		.next_flush = now + fr_limit(keeper->recorder, FR_KEY_FLUSH),
		.first_flush = now + FIRST_FLUSH,
		.last_flush = now,
		.next_drain = NEVER,
		.last_drain = now,
		.dump_at = NEVER,
		.rearm_at = NEVER,
	};
}

static int64_t wall_offset(const struct fr_loop *loop)
{
	return loop->spool->drain.commit.wall_offset;
}

static uint64_t chunk_size(struct fr_loop *loop)
{
	uint64_t setting = (uint64_t)fr_limit(loop->recorder, FR_KEY_CHUNK_SIZE);
	uint64_t sharers = atomic_load(&loop->keeper->sharers);

	if (atomic_load(&loop->spool->disk_error))
		return FR_MIN(setting,
			      (uint64_t)fr_limit(loop->recorder, FR_KEY_HISTORY) / 4 / sharers);
	return fr_retention_chunk_size(setting, (uint64_t)fr_limit(loop->recorder, FR_KEY_MAX_SIZE),
				       sharers);
}

static int drain(struct fr_loop *loop, enum fr_flush how)
{
	int disk_error = atomic_load(&loop->spool->disk_error), err;

	loop->spool->chunk_size = FR_MAX(chunk_size(loop), FR_KIB);
	err = fr_spool_flush(loop->spool, how);
	loop->held_up = err == -EAGAIN;
	if (loop->held_up || atomic_load(&loop->spool->disk_error) != disk_error)
		fr_keeper_want(loop->keeper);
	if (loop->held_up)
		return err;
	if (err && !loop->failing)
		fr_problem(err, "events could not be stored for a while");
	loop->failing = err != 0;
	atomic_store(&loop->recorder->flush_error, err);
	return err;
}

/* Goes beyond what the keeper allows only if that does not get to make room. */
static int drain_all(struct fr_loop *loop)
{
	int64_t deadline = fr_now() + KEEPER_PATIENCE;
	int err;

	while ((err = drain(loop, FR_FLUSH_ALL)) == -EAGAIN && fr_now() < deadline &&
	       !fr_life_is(FR_CRASHING)) {
		fr_keeper_tend(loop->keeper);
		fr_sleep(200 * FR_MICROSECOND);
	}
	return err == -EAGAIN ? drain(loop, FR_FLUSH_FORCED) : err;
}

static void turn_epoch(struct fr_loop *loop)
{
	const struct fr_arena *arena = &loop->recorder->site.arena;

	/* Twice: the generation before may have to be recycled first. */
	for (int round = 0; round < 2; round++) {
		if (loop->shift_wanted && fr_shift(&loop->shift)) {
			loop->shift_wanted = false;
			fr_threads_sweep();
		}
		if (fr_shift_recycle(&loop->shift, arena) && !loop->held_up &&
		    !drain(loop, FR_FLUSH_FULL))
			fr_shift_recycle(&loop->shift, arena);
	}
	atomic_store(&loop->recorder->pinned_since, loop->shift.old ? loop->shift.since : 0);
}

static int seal(struct fr_loop *loop, bool last, int64_t next_wall_offset)
{
	int err;

	FR_HOOK("rotation.drained");
	loop->shift_wanted = true;
	turn_epoch(loop);
	err = fr_spool_seal(loop->spool, last, next_wall_offset);
	loop->failing |= err != 0;
	loop->rotated = atomic_load(&loop->spool->sealed);
	return err;
}

static int rotate(struct fr_loop *loop, bool last, int64_t next_wall_offset)
{
	int err, sealed;

	loop->spool->drain.census_due = true;
	err = drain_all(loop);
	sealed = seal(loop, last, next_wall_offset);
	return err ? err : sealed;
}

/* What was emitted until the step is noticed stays on the old wall clock. */
static void follow_clocks(struct fr_loop *loop, int64_t now)
{
	int64_t offset = fr_clock_wall_offset(), step = offset - wall_offset(loop);

	if (llabs(step) > CLOCK_STEP_MIN) {
		rotate(loop, false, offset);
		frec_emit(fr_own_events[FR_EVENT_CLOCK_STEP], &(frec_value){ .i = step });
	}
	if (now >= loop->next_clock_check || FR_HOOK_VALUE("clock.counter-is-unstable")) {
		loop->next_clock_check = now + CLOCK_SOURCE_EVERY;
		if (fr_clock_choose(false))
			fr_registry_refresh();
	}
}

static int64_t rotation_due(struct fr_loop *loop)
{
	int64_t age = fr_limit(loop->recorder, FR_KEY_CHUNK_AGE);

	if (loop->spool->fd < 0 || loop->held_up)
		return NEVER;
	return loop->spool->opened + (loop->only_own ? FR_MIN(age, NEVER / 32) * IDLE_AGES : age);
}

/* A dump needs a chunk, even if nothing was emitted or retention has taken it all. */
static void ensure_a_chunk(struct fr_loop *loop)
{
	struct fr_folder folder = fr_site_folder(&loop->recorder->site);

	loop->spool->drain.must_write =
		loop->spool->fd < 0 &&
		!fr_chunk_exists(&folder, atomic_load(&loop->spool->sealed), FR_OPEN);
	fr_folder_close(&folder);
}

static struct fr_history history_since(struct fr_loop *loop, int64_t cause)
{
	struct fr_recorder *recorder = loop->recorder;
	int64_t sealed_at = loop->spool->drain.commit.header.start_ns - wall_offset(loop);

	return (struct fr_history){
		.last = atomic_load(&loop->spool->sealed),
		.span = FR_MAX(sealed_at - cause, 0) + fr_limit(recorder, FR_KEY_DUMP_BEFORE) + 1,
		/* The part of the size within which dumps outlast chunks. */
		.bytes = (uint64_t)fr_limit(recorder, FR_KEY_MAX_SIZE) / 4,
	};
}

static void follow_triggers(struct fr_loop *loop, int64_t now)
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
	if (atomic_load(&loop->keeper->dump_kind)) {
		loop->dump_at = now + RETRY_AFTER;
		return;
	}
	rotate(loop, false, wall_offset(loop));
	loop->dump_at = NEVER;
	loop->rearm_at = loop->trigger.fired + fr_limit(recorder, FR_KEY_DUMP_COOLDOWN);
	if (loop->rearm_at <= now)
		fr_trigger_rearm();
	fr_keeper_order_dump(loop->keeper, "trigger", history_since(loop, loop->trigger.began));
}

static void hand_over_chunks(struct fr_loop *loop)
{
	uint64_t sealed = atomic_load(&loop->spool->sealed);

	if (sealed == loop->announced)
		return;
	loop->announced = sealed;
	loop->shift_wanted |= sealed != loop->rotated;
	loop->spool->drain.census_due |=
		sealed > loop->spool->drain.census_chunk && sealed != loop->rotated;
	fr_keeper_want(loop->keeper);
	fr_keeper_bound_backlog(loop->keeper);
}

/* Waking the drain costs an emitter microseconds, so the drain tries to come just before. At the
 * highest rates timers are too coarse for that. */
static void pace(struct fr_loop *loop, int64_t now, bool called)
{
	int64_t due = fr_buffers_percent_due(&loop->recorder->site.arena);
	int64_t wait = due > 0 ? (now - loop->last_drain) / due * PACE_PERCENT : NEVER;
	bool steady = (called || loop->next_drain != NEVER) && wait >= PACE_MIN && wait <= PACE_MAX;

	loop->next_drain = steady ? now + wait : NEVER;
	loop->last_drain = now;
}

/* An arena that fell back into the repository takes its room from max-size. */
static void limit_arena(struct fr_loop *loop)
{
	struct fr_recorder *recorder = loop->recorder;
	const struct fr_site *site = &recorder->site;
	uint64_t size = fr_buffers_size(&site->arena), room = UINT64_MAX;

	if (site->arena_place == FR_SHADOW) {
		room = fr_site_shadow_room(site) / (fr_is_descendant(recorder) ? SIBLINGS : 1);
	} else if (site->arena_place == FR_HOME) {
		room = (uint64_t)fr_limit(recorder, FR_KEY_MAX_SIZE) / 16 /
		       atomic_load(&loop->keeper->sharers);
		room -= FR_MIN(size, room);
	}
	fr_buffers_allow(&site->arena, room);
	loop->size_when_limited = size;
}

/* `filled` is how many blocks this drain found full. The spare ones dwindle with each flush. */
static void resize_arena(struct fr_loop *loop, uint32_t filled, bool loaded, bool flushed)
{
	const struct fr_arena *arena = &loop->recorder->site.arena;

	if (flushed || fr_buffers_size(arena) != loop->size_when_limited)
		limit_arena(loop);
	if (flushed)
		loop->spare_blocks = loop->spare_blocks * 3 / 4;
	loop->spare_blocks = FR_MAX(loop->spare_blocks, loaded ? SPARE_BLOCKS : 2 * filled);
	if (loaded)
		fr_buffers_grow(arena, SPARE_BLOCKS);
	else if (flushed)
		fr_buffers_shrink(arena, loop->spare_blocks);
}

static bool is_flush_due(struct fr_loop *loop, int64_t now)
{
	int64_t every = fr_limit(loop->recorder, FR_KEY_FLUSH);
	bool due;

	if (every != loop->flush_every)
		loop->next_flush = loop->last_flush + every;
	loop->flush_every = every;
	due = now >= FR_MIN(loop->next_flush, loop->first_flush);
	if (now >= loop->next_flush)
		loop->next_flush = fr_next_period(loop->next_flush, now, every);
	if (due)
		loop->first_flush = NEVER;
	return due;
}

static void begin_flush(struct fr_loop *loop, int64_t now, bool only_own)
{
	loop->only_own = only_own && (loop->only_own || loop->spool->fd < 0);
	loop->last_flush = now;
	follow_clocks(loop, now);
	fr_crash_retract(&loop->crash_watch, &loop->recorder->site.arena);
}

void fr_loop_work(struct fr_loop *loop, uint32_t requests, int64_t now, bool idle)
{
	uint32_t filled = fr_buffers_full_blocks(&loop->recorder->site.arena);
	bool allowed = atomic_load(&loop->spool->written) < atomic_load(&loop->spool->allowed);
	bool loaded = (requests & FR_POST_DRAIN) || now >= loop->next_drain;
	bool flush = is_flush_due(loop, now) || (loop->held_up && allowed);
	bool rotation = now >= rotation_due(loop);
	bool only_own =
		flush && idle && !fr_drain_has_news(&loop->spool->drain, (uint64_t)gettid());

	if (only_own && !rotation && !loop->spare_blocks &&
	    (now - loop->last_flush) / IDLE_FLUSHES < loop->flush_every)
		flush = false;
	if (flush || loaded)
		pace(loop, now, requests & FR_POST_DRAIN);
	if (requests & FR_POST_THREADS)
		fr_threads_sweep();
	loop->shift_wanted |= (requests & FR_POST_SHIFT) != 0;
	loop->spool->drain.census_due |= rotation;
	if (flush)
		begin_flush(loop, now, only_own);
	else if (loaded || (requests & FR_POST_CHILDREN))
		loop->only_own = false;
	if ((flush || rotation || loaded || (requests & FR_POST_CHILDREN)) &&
	    (allowed || !loop->held_up))
		drain(loop, flush || rotation ? FR_FLUSH_ALL : FR_FLUSH_FULL);
	if (rotation && !loop->held_up)
		seal(loop, false, wall_offset(loop));
	if (flush || loaded || !loop->size_when_limited)
		resize_arena(loop, filled, loaded, flush);
	follow_triggers(loop, now);
	hand_over_chunks(loop);
	turn_epoch(loop);
}

int64_t fr_loop_deadline(struct fr_loop *loop)
{
	int64_t now = fr_now(), next = FR_MIN(loop->next_flush, loop->first_flush);

	next = FR_MIN(FR_MIN(next, loop->next_drain), rotation_due(loop));
	next = FR_MIN(next, loop->dump_at == NEVER ? loop->rearm_at : loop->dump_at);
	if (loop->held_up &&
	    atomic_load(&loop->spool->written) < atomic_load(&loop->spool->allowed))
		return now;
	/* A thread that was inside an event will soon have left it, or else not for long. */
	if (loop->shift.old)
		next = FR_MIN(next, now + FR_MAX(now - loop->shift.since, 100 * FR_MICROSECOND));
	return next;
}

int fr_loop_flush(struct fr_loop *loop, enum fr_cut_off how)
{
	int err;

	begin_flush(loop, fr_now(), false);
	if (how == FR_SEAL || (how == FR_SEAL_AS_LAST && loop->recorder->origin == FR_COMMAND))
		ensure_a_chunk(loop);
	err = how == FR_KEEP_OPEN ? drain_all(loop)
				  : rotate(loop, how == FR_SEAL_AS_LAST, wall_offset(loop));
	hand_over_chunks(loop);
	return err;
}

const char *fr_loop_last_dump(struct fr_loop *loop)
{
	follow_clocks(loop, 0);
	if (loop->dump_at != NEVER || fr_trigger_take(&loop->trigger))
		return "trigger";
	if (!fr_limit(loop->recorder, FR_KEY_DUMP_ON_EXIT) ||
	    atomic_load(&loop->recorder->unwanted))
		return NULL;
	loop->trigger.began = fr_now();
	frec_emit(fr_own_events[FR_EVENT_DUMP], &(frec_value){ .s = "exit" });
	return "exit";
}

int fr_loop_store_the_rest(struct fr_loop *loop, struct fr_history *dump)
{
	int err;

	loop->spool->drain.census_due = true;
	err = drain_all(loop);
	if (!err)
		err = fr_spool_seal(loop->spool, true, wall_offset(loop));
	*dump = history_since(loop, loop->trigger.began);
	return err;
}
