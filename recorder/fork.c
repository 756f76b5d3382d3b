/* recorder/fork.c - see service.h. Gives the child of a fork a recording of its own.
 *
 * It is dormant, so a child that soon ends or execs leaves no file. A child that only samples, or
 * whose settings are due to end, may have no emit to start its thread, and gets that at once.
 *
 * Threads: any.
 * Signals: as fork().
 */
#include "checkpoint/handover.h"
#include "checkpoint/registry.h"
#include "checkpoint/trigger.h"
#include "profiler/handler.h"
#include "profiler/profiler.h"
#include "recorder/crash.h"
#include "recorder/pause.h"
#include "recorder/service.h"
#include "recorder/threads.h"
#include "repository/index/database.h"
#include "storage/lane.h"
#include "storage/private_heap.h"
#include "storage/sparse.h"

#include <errno.h>
#include <unistd.h>

/* The drain looks at the children's slots well before they can run out. */
#define COLLECT_EVERY 16

/* Under the registry's lock, without which no recorder is freed. */
static void offer_slots(void)
{
	struct fr_recorder *recorder = fr_service_own_recorder();
	const struct fr_arena *arena = fr_epoch_visit();
	bool usable = recorder && arena && fr_life_is(FR_SERVED) &&
		      recorder->site.arena_place != FR_PLACES &&
		      fr_limit(recorder, FR_KEY_CHILDREN);
	static unsigned forks;

	fr_handover_offer(arena, usable ? atomic_load(&recorder->tid) : 0, fr_registry_count());
	if (usable && ++forks % FR_MIN(COLLECT_EVERY, fr_slot_count(&arena->children) / 4) == 0)
		fr_post(FR_POST_CHILDREN);
	fr_epoch_end_visit();
}

/* These locks are only ever held for a moment, and never over disk work. They also hold signals
 * off: the kernel starts a fork anew for each, so a large process might never get through. */
static void before_fork(void)
{
	fr_mutex_lock(&fr_service.settings_lock);
	fr_registry_lock();
	atomic_store(&fr_service.forking, gettid());
	offer_slots();
	fr_database_before_fork();
	fr_private_heap_lock();
}

static void after_fork(bool in_child)
{
	fr_private_heap_unlock();
	fr_database_after_fork(in_child);
	atomic_store(&fr_service.forking, 0);
	fr_registry_unlock();
	fr_mutex_unlock(&fr_service.settings_lock);
}

static void in_parent(void)
{
	after_fork(false);
}

static struct fr_recorder *inherit(struct fr_recorder *parent, bool recording)
{
	struct fr_recorder *child =
		recording && fr_limit(parent, FR_KEY_CHILDREN) ? fr_dormant_heir(parent) : NULL;
	struct fr_site *site = &parent->site;

	/* A handler that forked in the middle of an emit returns to finish it. */
	if (fr_self && (fr_lane_busy(&fr_self->lanes[0]) || fr_lane_busy(&fr_self->lanes[1])))
		fr_site_blank_arena(site);
	fr_sparse_remove(site->arena.header);
	for (int dir = 0; dir < FR_DIRS; dir++)
		fr_site_drop_anchor(site, (enum fr_dir)dir);
	if (child)
		child->origin = FR_FORKED;
	return child;
}

/* Each forgets what belonged to the parent's other threads, or to its recording. */
static void (*const resets[])(void) = {
	fr_epoch_after_fork, fr_postbox_after_fork,	  fr_trigger_reset,
	fr_crash_after_fork, fr_pause_after_fork,	  fr_profiler_after_fork,
	fr_exit_after_fork,  fr_thread_census_after_fork, fr_watch_main_thread,
};

static void in_child(void)
{
	bool recording = fr_life_is(FR_RECORDING);
	int saved = errno;

	fr_life_step(FR_ON_FORK);
	for (size_t i = 0; i < FR_COUNT(resets); i++)
		resets[i]();
	atomic_store(&fr_service.lock.word, 0);
	fr_service.pid = getpid();
	fr_service.is_descendant = true;
	if (fr_service.recorder)
		fr_service.recorder = inherit(fr_service.recorder, recording);
	fr_handover_after_fork(fr_service.recorder != NULL);
	/* The agent collects nothing from a child that was born within its round, and a thread for
	 * sampling would make unshare() fail in a program that never asked for one. */
	if (fr_service.recorder && fr_loans_end_borrowed(&fr_service.settings, &fr_service.loans))
		fr_service_publish(fr_service.recorder);
	if (fr_service.recorder) {
		fr_dormant_begin();
	} else {
		atomic_store(&fr_handler_on_backlog, NULL);
		fr_profiler_reset(false);
		fr_postbox_share_bell(-1);
	}
	fr_registry_after_fork(fr_service.recorder != NULL);
	after_fork(true);
	errno = saved;
}

static void in_child_later(void)
{
	int saved = errno;

	if (fr_service.recorder && !atomic_load(&fr_service.recorder->tid) &&
	    (fr_profiler_has_hooks() || fr_profiler_is_sampling() || fr_service.loans.count)) {
		/* A child may go on to reset every signal, which only a hook would notice in time.
		 */
		if (fr_profiler_has_hooks() || fr_signal_is_harmless((int)fr_knob(FR_KNOB_SIGNAL)))
			fr_profiler_enter(false);
		fr_service_set_alarm();
	}
	errno = saved;
}

int fr_fork_watch(bool at_load)
{
	static bool first, second;

	if (!first)
		first = pthread_atfork(before_fork, in_parent, in_child) == 0;
	/* A new thread needs malloc(), so this must follow the allocator's own handler. */
	if (first && !second && !at_load)
		second = pthread_atfork(NULL, NULL, in_child_later) == 0;
	return second ? 0 : -ENOMEM;
}
