/* recorder/fork.c - see service.h. Gives the child of a fork a recording of its own.
 *
 * The child makes nothing until it emits, so a fork followed by exec leaves no file and the child
 * no thread. Its first emit makes the directories and the arena, which is safe in a signal
 * handler. The threads start with the first emit that is not in one, or at exit; until then the
 * events wait in the arena, where recctl can read them.
 *
 * Threads: any.
 * Signals: the detour is safe, and keeps errno.
 */
#include "checkpoint/registry.h"
#include "checkpoint/trigger.h"
#include "checkpoint/unwind/unwind.h"
#include "recorder/crash.h"
#include "recorder/service.h"
#include "repository/index/database.h"
#include "storage/error.h"
#include "storage/lane.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

#define DETOUR_PATIENCE (5 * FR_SECOND)
#define RETRY_THREADS_AFTER FR_SECOND

/* The thread that is in fork(), where another library's handler may emit while we hold locks. */
static _Atomic pid_t forking;
static atomic_bool starting;
/* Under the service lock. */
static int64_t next_try;

static int open_site(struct fr_recorder *recorder)
{
	int err = recorder->site.arena.header ? 0 : fr_service_open(recorder, false);

	if (err) {
		/* It is not tried again with every event. */
		fr_epoch_clear(FR_EPOCH_DETOUR);
		fr_service.recorder = NULL;
		return err;
	}
	if (!recorder->site.arena.first_generation) {
		fr_registry_attach(&recorder->site.arena);
		fr_epoch_open(&recorder->site.arena);
	}
	return 0;
}

int fr_fork_wake(struct fr_recorder *recorder)
{
	int err;

	if (recorder->has_threads)
		return 0;
	err = open_site(recorder);
	if (err)
		return fr_fail_errno(err, "cannot record in %s",
				     recorder->site.identity.repository);
	atomic_store(&starting, true);
	err = fr_loop_start(recorder);
	if (!err && !atomic_load(&recorder->crashing))
		fr_epoch_clear(FR_EPOCH_DETOUR);
	atomic_store(&starting, false);
	next_try = err ? fr_now() + RETRY_THREADS_AFTER : 0;
	return err;
}

static void detour(void)
{
	int saved = errno, state;
	sigset_t all, before;

	/* The recorder's own threads, too, pass here while they are being started. */
	if (atomic_load(&starting))
		return;
	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &before);
	if (atomic_load(&forking) != gettid() && fr_lock(&fr_service.lock, DETOUR_PATIENCE) == 0) {
		struct fr_recorder *recorder = fr_service.recorder;

		pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
		if (recorder && fr_service.pid == getpid() && !recorder->has_threads &&
		    !open_site(recorder) && fr_now() >= next_try && !fr_unwind_in_signal_handler())
			fr_fork_wake(recorder);
		fr_service_leave(state);
	}
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	errno = saved;
}

/* These locks are only ever held for a moment, and never over disk work. */
static void before_fork(void)
{
	pthread_mutex_lock(&fr_service.settings_lock);
	fr_registry_lock();
	atomic_store(&forking, gettid());
	fr_database_before_fork();
}

static void after_fork(bool in_child)
{
	fr_database_after_fork(in_child);
	atomic_store(&forking, 0);
	pthread_mutex_unlock(&fr_service.settings_lock);
	fr_registry_unlock(); /* Last: it lets signals in again. */
}

static void in_parent(void)
{
	after_fork(false);
}

/* It keeps the names, the limits, and the directories that all of a service's processes share. */
static struct fr_recorder *inherit(struct fr_recorder *parent)
{
	struct fr_recorder *child =
		fr_limit(parent, FR_KEY_CHILDREN) ? fr_pages_alloc(sizeof(*child)) : NULL;
	struct fr_site *site = &parent->site;

	/* A handler that forked in the middle of an emit returns to finish it. */
	if (fr_self && (fr_lane_busy(&fr_self->lanes[0]) || fr_lane_busy(&fr_self->lanes[1])))
		fr_site_blank_arena(site, false);
	for (int dir = 0; dir < (child ? FR_PLACES : FR_DIRS); dir++)
		fr_site_drop_anchor(site, (enum fr_dir)dir);
	if (!child)
		return NULL;
	fr_site_init(&child->site);
	memcpy(child->site.anchors, site->anchors, sizeof(site->anchors));
	child->site.identity = site->identity;
	if (site->arena.header)
		memcpy(child->site.identity.parent, site->identity.id, sizeof(site->identity.id));
	for (int key = 0; key < FR_KEYS; key++)
		atomic_store(&child->limits[key], atomic_load(&parent->limits[key]));
	return child;
}

static void in_child(void)
{
	int saved = errno;

	fr_epoch_after_fork();
	fr_trigger_reset();
	fr_crash_after_fork();
	fr_watch_main_thread();
	atomic_store(&fr_service.lock.word, 0);
	atomic_store(&fr_recorder_postbox.word, 0);
	fr_service.straggler = NULL;
	fr_service.pid = getpid();
	if (fr_service.recorder)
		fr_service.recorder = inherit(fr_service.recorder);
	if (fr_service.recorder) {
		atomic_store(&fr_epoch_detour, detour);
		atomic_fetch_or(&fr_epoch, FR_EPOCH_DETOUR);
	}
	next_try = 0;
	atomic_store(&starting, false);
	fr_registry_after_fork(fr_service.recorder != NULL);
	after_fork(true);
	errno = saved;
}

int fr_fork_watch(void)
{
	static bool watching;

	if (!watching)
		watching = pthread_atfork(before_fork, in_parent, in_child) == 0;
	return watching ? 0 : -ENOMEM;
}
