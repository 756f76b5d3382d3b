/* recorder/fork.c - see service.h. Gives the child of a fork a recording of its own.
 *
 * It is dormant, so a fork followed by exec leaves no file. A child that only samples, or whose
 * settings are due to end, may have no emit to start its threads, and gets one thread to do that.
 *
 * Threads: any.
 * Signals: as fork().
 */
#include "checkpoint/registry.h"
#include "checkpoint/trigger.h"
#include "profiler/profiler.h"
#include "recorder/crash.h"
#include "recorder/park.h"
#include "recorder/service.h"
#include "repository/index/database.h"
#include "storage/lane.h"

#include <errno.h>
#include <unistd.h>

/* These locks are only ever held for a moment, and never over disk work. They also hold signals
 * off: the kernel starts a fork anew for each, so a large process might never get through. */
static void before_fork(void)
{
	fr_mutex_lock(&fr_service.settings_lock);
	fr_registry_lock();
	atomic_store(&fr_service.forking, gettid());
	fr_database_before_fork();
}

static void after_fork(bool in_child)
{
	fr_database_after_fork(in_child);
	atomic_store(&fr_service.forking, 0);
	fr_registry_unlock();
	fr_mutex_unlock(&fr_service.settings_lock);
}

static void in_parent(void)
{
	after_fork(false);
}

static struct fr_recorder *inherit(struct fr_recorder *parent)
{
	struct fr_recorder *child =
		fr_limit(parent, FR_KEY_CHILDREN) ? fr_dormant_heir(parent) : NULL;
	struct fr_site *site = &parent->site;

	/* A handler that forked in the middle of an emit returns to finish it. */
	if (fr_self && (fr_lane_busy(&fr_self->lanes[0]) || fr_lane_busy(&fr_self->lanes[1])))
		fr_site_blank_arena(site, false);
	for (int dir = 0; dir < (child ? FR_PLACES : FR_DIRS); dir++)
		fr_site_drop_anchor(site, (enum fr_dir)dir);
	return child;
}

static void in_child(void)
{
	int saved = errno;

	fr_epoch_after_fork();
	fr_trigger_reset();
	fr_crash_after_fork();
	fr_park_after_fork();
	fr_profiler_after_fork();
	fr_dormant_forget();
	fr_watch_main_thread();
	atomic_store(&fr_service.lock.word, 0);
	atomic_store(&fr_recorder_postbox.word, 0);
	fr_service.straggler = NULL;
	fr_service.pid = getpid();
	fr_service.is_descendant = true;
	fr_service.made_repository = false;
	if (fr_service.recorder)
		fr_service.recorder = inherit(fr_service.recorder);
	/* The agent collects nothing from a child that was born within its round, and a thread for
	 * sampling would make unshare() fail in a program that never asked for one. */
	if (fr_service.recorder && fr_loans_end_borrowed(&fr_service.settings, &fr_service.loans))
		fr_service_publish(fr_service.recorder);
	if (fr_service.recorder)
		fr_dormant_begin();
	else
		fr_profiler_reset(false);
	fr_registry_after_fork(fr_service.recorder != NULL);
	after_fork(true);
	errno = saved;
}

static void in_child_later(void)
{
	int saved = errno;

	if (fr_service.recorder &&
	    (fr_profiler_has_hooks() || fr_profiler_is_sampling() || fr_service.loans.count)) {
		/* A child may go on to reset every signal, which only a hook would notice in time.
		 */
		if (fr_profiler_has_hooks())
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
