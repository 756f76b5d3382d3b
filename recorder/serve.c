/* recorder/serve.c - see recorder.h. The recorder thread: sets the recording up when its time has
 * come, serves it, and ends it. */
#include "checkpoint/registry.h"
#include "checkpoint/unwind/demangle.h"
#include "profiler/handler.h"
#include "profiler/proc.h"
#include "profiler/profiler.h"
#include "profiler/system/system.h"
#include "recorder/control.h"
#include "recorder/loop.h"
#include "recorder/pause.h"
#include "recorder/service.h"
#include "recorder/threads.h"
#include "storage/child_slots.h"
#include "storage/hook.h"

#include <errno.h>
#include <unistd.h>

#define LOOK_EVERY FR_SECOND
#define IDLE_LOOKS 10
#define LONG_SLEEP (4 * FR_SECOND)
#define RETRY_AFTER (100 * FR_MILLISECOND)
#define EMITS_END_WITHIN (200 * FR_MILLISECOND)
/* With page faults on, how often the drain must be able to come while there is a load. */
#define UNDER_LOAD_EVERY (2 * FR_MILLISECOND)
/* More than this is from threads that are still at work, and not worth the wait. */
#define LATE_EVENTS_MAX ((int64_t)FR_MIB)
/* So many tickets ahead that every later errand finds itself done. */
#define ALL_TICKETS (1u << 30)

struct server {
	struct fr_recorder *recorder;
	struct fr_keeper keeper;
	struct fr_loop loop;
	struct fr_control control;
	int64_t next_round, next_look, loaded_at;
	unsigned idle_looks;
	int64_t host_cpu_max;		 /* at the last time that it had moved */
	uint32_t wind_up, wind_up_index; /* tickets */
};

static bool lock_rotation(struct fr_recorder *recorder)
{
	/* A crash handler that is at work keeps the lock, and ends the process. */
	return !fr_life_is(FR_CRASHING) && fr_lock(&recorder->rotation_lock, FR_SECOND) == 0;
}

static void settle(void *context)
{
	struct server *server = context;

	server->next_round = fr_profiler_round(fr_now(), FR_ROUND_SETTLE);
}

static void follow_settings(void *context)
{
	struct server *server = context;

	settle(server);
	if (fr_keeper_stores_at_end(&server->keeper))
		fr_keeper_want(&server->keeper);
}

static int flush(struct server *server, enum fr_cut_off how)
{
	int err;

	if (fr_profiler_is_sampling())
		settle(server);
	if (!lock_rotation(server->recorder))
		return -ECANCELED;
	/* Whoever reads is to find the events of young children too. */
	fr_child_slots_collect(&server->recorder->site.arena, true);
	err = fr_loop_flush(&server->loop, how);
	/* A failure shows when the chunk is sealed. */
	fr_spool_put_back(&server->recorder->spool);
	fr_unlock(&server->recorder->rotation_lock);
	return err;
}

static int flush_for_client(void *context, bool seal)
{
	return flush(context, seal ? FR_SEAL : FR_KEEP_OPEN);
}

static bool set_up(struct server *server)
{
	struct fr_recorder *recorder = server->recorder;
	int64_t now = fr_now();

	fr_profiler_enter(true);
	if (!lock_rotation(recorder))
		return false;
	fr_dormant_complete(recorder);
	recorder->result = fr_spool_open(&recorder->spool, &recorder->site, fr_demangle);
	recorder->spool.drain.describe = fr_describe_process;
	fr_unlock(&recorder->rotation_lock);
	if (recorder->result)
		return false;
	/* Now, for a host that calls chroot() and later wants a profile. */
	fr_proc_open();
	fr_control_open(&server->control, recorder,
			(struct fr_control_calls){ follow_settings, flush_for_client, server });
	fr_keeper_open(&server->keeper, recorder);
	fr_loop_open(&server->loop, &server->keeper, now);
	server->next_look = now + LOOK_EVERY;
	server->next_round = fr_profiler_round(now, FR_ROUND_SETTLE);
	fr_life_step(FR_ON_SERVE);
	return true;
}

/* Whether no other thread has run since the last call. Our own time moves between the readings,
 * so the others' is known only to lie within a microsecond or so. */
static bool is_idle(struct server *server)
{
	int64_t before = fr_clock_read(CLOCK_THREAD_CPUTIME_ID);
	int64_t all = fr_clock_read(CLOCK_PROCESS_CPUTIME_ID);
	bool idle = all - fr_clock_read(CLOCK_THREAD_CPUTIME_ID) <= server->host_cpu_max;

	if (!idle)
		server->host_cpu_max = all - before;
	return idle;
}

/* Everything is stored and indexed, so that the exit itself has little left to do. */
static void wind_up(struct server *server)
{
	struct fr_errand *errands = server->recorder->errands;
	uint32_t ticket;

	if (!fr_errand_is_due(&errands[FR_ERRAND_WIND_UP], &ticket))
		return;
	if (ticket != server->wind_up) {
		bool stores = fr_keeper_stores_at_end(&server->keeper) &&
			      !server->recorder->site.identity.memory_only;

		server->wind_up = ticket;
		flush(server, stores ? FR_SEAL_AS_LAST : FR_KEEP_OPEN);
		atomic_store(&server->keeper.wind_up_to,
			     atomic_load(&server->recorder->spool.sealed));
		atomic_store(&server->keeper.winding_up, stores);
		if (stores) {
			fr_errand_ask(&errands[FR_ERRAND_RECOVER]);
			server->wind_up_index = fr_errand_ask(&errands[FR_ERRAND_INDEX]);
		}
	}
	if (fr_errand_is_done(&errands[FR_ERRAND_INDEX], server->wind_up_index) &&
	    fr_keeper_join(&server->keeper, false)) {
		atomic_store(&server->keeper.winding_up, false);
		fr_errand_finish(&errands[FR_ERRAND_WIND_UP], ticket, 0);
	}
}

static void run_errands(struct server *server)
{
	struct fr_errand *errands = server->recorder->errands;
	uint32_t ticket;

	if (fr_errand_is_due(&errands[FR_ERRAND_SETTLE], &ticket)) {
		follow_settings(server);
		fr_errand_finish(&errands[FR_ERRAND_SETTLE], ticket, 0);
	}
	if (fr_errand_is_due(&errands[FR_ERRAND_SEAL], &ticket))
		fr_errand_finish(&errands[FR_ERRAND_SEAL], ticket, flush(server, FR_SEAL));
	wind_up(server);
}

static void look_around(struct server *server, int64_t now, bool idle)
{
	server->next_look = fr_next_period(server->next_look, now, LOOK_EVERY);
	if (idle && ++server->idle_looks % IDLE_LOOKS)
		return;
	if (fr_control_put_back_files(&server->control))
		fr_keeper_want(&server->keeper);
	fr_keeper_look(&server->keeper, now);
}

/* There may be hundreds of idle workers. One sleeps long if nothing can be emitted but a CPU
 * sample, which wakes it. */
static bool may_sleep_long(void)
{
	return fr_profiler_has_hooks() && fr_knob(FR_KNOB_CPU) && !fr_samples_more_than_cpu() &&
	       !fr_registry_event(FR_OWN_EVENTS);
}

/* Returns when there is more to do. */
static int64_t work(struct server *server, uint32_t requests)
{
	struct fr_recorder *recorder = server->recorder;
	bool idle = fr_is_descendant(recorder) && !requests && is_idle(server);
	int64_t now = fr_now(), next, due;

	if (fr_service_expire_loans(recorder, &next))
		follow_settings(server);
	if (now >= server->next_round)
		server->next_round = fr_profiler_round(now, idle ? FR_ROUND_IDLE : FR_ROUND_USUAL);
	else if (!idle)
		fr_profiler_note_activity();
	if (!lock_rotation(recorder))
		return now + RETRY_AFTER;
	fr_loop_work(&server->loop, requests, now, idle);
	if (now >= server->next_look)
		look_around(server, now, idle);
	fr_unlock(&recorder->rotation_lock);
	run_errands(server);
	due = fr_control_serve(&server->control);
	next = FR_MIN(next, due);
	due = fr_keeper_tend(&server->keeper);
	next = FR_MIN(next, due);
	due = FR_MIN(fr_loop_deadline(&server->loop),
		     FR_MIN(server->next_round, server->next_look));
	if (idle && may_sleep_long()) {
		atomic_store(&fr_handler_must_wake, true);
		due = FR_MAX(due, now + LONG_SLEEP);
	}
	return FR_MIN(next, due);
}

static uint32_t wait_for_work(struct server *server, int64_t deadline)
{
	int64_t now = fr_now();
	uint32_t requests;

	if (fr_knob(FR_KNOB_FAULTS) && now - server->loaded_at < FR_SECOND)
		deadline = FR_MIN(deadline, now + UNDER_LOAD_EVERY);
	if (fr_system_wait(deadline))
		deadline = server->next_round = 0;
	requests = fr_postbox_take(deadline);
	if (requests & FR_POST_DRAIN)
		server->loaded_at = now;
	return requests;
}

static void serve(struct server *server)
{
	int64_t deadline = 0;

	while (fr_life_is(FR_SERVED)) {
		uint32_t requests = wait_for_work(server, deadline);

		FR_HOOK("recorder.woken");
		if (fr_life_is(FR_PAUSED)) {
			fr_profiler_halt();
			fr_pause_point();
			settle(server);
		}
		if (fr_life_is(FR_SERVED))
			deadline = work(server, requests);
		/* With nowhere to write, every full buffer would wake us for nothing. */
		if (server->loop.failing)
			fr_life_await(~(unsigned)FR_RUNNING,
				      fr_now() + FR_MIN(RETRY_AFTER, server->loop.flush_every));
	}
}

/* No child starts another event after this, and those under way get a moment. */
static void close_child_slots(const struct fr_arena *arena, int64_t deadline)
{
	struct fr_child_slots *slots = fr_child_slots_of(arena);

	if (slots)
		atomic_store(&slots->tid, 0);
	while (!fr_child_slots_collect(arena, true) && fr_now() < deadline)
		fr_sleep(100 * FR_MICROSECOND);
}

static int store_the_rest(struct server *server, struct fr_history *dump)
{
	struct fr_recorder *recorder = server->recorder;
	int64_t deadline = fr_now() + EMITS_END_WITHIN;
	int err;

	fr_epoch_set(FR_EPOCH_OFF);
	while ((recorder->arena_in_use = !fr_epoch_left(UINT64_MAX)) && fr_now() < deadline)
		fr_sleep(100 * FR_MICROSECOND);
	close_child_slots(&recorder->site.arena, deadline);
	if (!lock_rotation(recorder))
		return -ECANCELED;
	err = atomic_load(&recorder->unwanted) ? 0 : fr_loop_store_the_rest(&server->loop, dump);
	fr_unlock(&recorder->rotation_lock);
	return err;
}

/* From here on the arena is not needed, even if the keeper does not get to finish. */
static void mark_stopping(struct fr_recorder *recorder)
{
	struct fr_folder folder = fr_site_folder(&recorder->site);

	for (int place = 0; place < FR_PLACES; place++) {
		if (folder.dirs[place] < 0)
			continue;
		unlinkat(folder.dirs[place], FR_CONTROL_FILE, 0);
		if (recorder->result)
			continue;
		fr_identity_end(folder.dirs[place], FR_STOPPING);
		unlinkat(folder.dirs[place], FR_ARENA_FILE, 0);
	}
	fr_folder_close(&folder);
}

/* Whether the host's exit handlers may have emitted. Mere samples are left for the next tidying. */
static bool has_late_events(struct server *server, uint64_t sealed_before)
{
	return atomic_load(&server->recorder->spool.sealed) != sealed_before &&
	       atomic_load(&server->recorder->spool.backlog) <= LATE_EVENTS_MAX &&
	       fr_registry_event(FR_OWN_EVENTS) && fr_keeper_stores_at_end(&server->keeper);
}

static void finish(struct server *server)
{
	struct fr_recorder *recorder = server->recorder;
	struct fr_keeper *keeper = &server->keeper;
	bool exiting = fr_life_is(FR_EXITING), unwanted = atomic_load(&recorder->unwanted),
	     thorough;
	uint64_t sealed = atomic_load(&recorder->spool.sealed);
	struct fr_history history;
	const char *dump;

	fr_profiler_last_round();
	dump = fr_loop_last_dump(&server->loop);
	recorder->result = store_the_rest(server, &history);
	for (struct fr_errand *errand = recorder->errands; errand < recorder->errands + FR_ERRANDS;
	     errand++)
		fr_errand_finish(errand, atomic_load(&errand->asked) + ALL_TICKETS,
				 recorder->result);
	mark_stopping(recorder);
	FR_HOOK("stop.marked");
	thorough = dump || atomic_load(&keeper->dump_kind) ||
		   (exiting ? has_late_events(server, sealed)
			    : fr_keeper_stores_at_end(keeper) || recorder->has_events);
	if (!fr_keeper_join(keeper, thorough || unwanted || !exiting) && fr_life_is(FR_CRASHING))
		return;
	if (thorough) {
		fr_keeper_store_the_rest(keeper);
		if (dump && !recorder->result) {
			fr_keeper_order_dump(keeper, dump, history);
			fr_keeper_store_the_rest(keeper);
		}
	}
	if (!recorder->result)
		fr_keeper_mark_ended(keeper);
	if (thorough)
		fr_keeper_update_index(keeper, true);
	if (unwanted)
		fr_site_unmake_repository(&recorder->site);
}

static void release(struct server *server)
{
	fr_control_close(&server->control);
	fr_keeper_close(&server->keeper);
	fr_proc_close();
	fr_spool_close(&server->recorder->spool);
}

void *fr_serve(void *argument)
{
	struct server server = { .recorder = argument };

	fr_thread_begin("frec-recorder");
	atomic_store(&server.recorder->tid, gettid());
	FR_HOOK("recorder.starting");
	if (fr_dormant_wait(server.recorder) && set_up(&server)) {
		serve(&server);
		if (!fr_life_is(FR_CRASHING))
			finish(&server);
		/* The end of the process frees all this sooner. */
		if (fr_life_is(FR_ENDING))
			release(&server);
	}
	fr_life_await(~(unsigned)FR_RECORDING, INT64_MAX);
	if (!fr_life_is(FR_ENDING)) {
		/* The process is about to die, and a job may still be using this stack. */
		fr_life_step(FR_ON_FINISH);
		fr_life_await(FR_OFF, INT64_MAX);
	}
	fr_thread_end();
	fr_life_step(FR_ON_FINISH);
	return NULL;
}
