/* recorder/dormant.c - see service.h. A recording that has neither arena nor threads yet: that of a
 * forked child, or of a preloaded program, either of which may be about to exec.
 *
 * The first emit makes the directories and the arena, which is safe in a signal handler. The
 * threads start with the first emit that is in neither a handler nor a hook, or from a thread that
 * only waits for its time, or at exit; until then the events wait in the arena, where recctl can
 * read them.
 *
 * Threads: any. The atomics are sequentially consistent.
 * Signals: the detour is safe, and keeps errno; so is fr_dormant_dismiss().
 */
#include "checkpoint/registry.h"
#include "checkpoint/unwind/unwind.h"
#include "profiler/handler.h"
#include "profiler/profiler.h"
#include "recorder/park.h"
#include "recorder/service.h"
#include "recorder/threads.h"
#include "storage/error.h"
#include "storage/hook.h"
#include "storage/lane.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

#define DETOUR_PATIENCE (5 * FR_SECOND)
/* Enough for another thread to make the arena. A hook may hold a lock that starting threads needs.
 */
#define HOOK_PATIENCE (50 * FR_MILLISECOND)
#define RETRY_AFTER FR_SECOND
#define STARTER_LOCK_PATIENCE (2 * FR_MILLISECOND)

static atomic_bool starting;
/* After a failure, it is not tried again with every event. */
static _Atomic int64_t next_try;
/* Emits that found no arena; counted as lost once there is one. */
static _Atomic uint64_t dropped, first_dropped;

static struct {
	struct fr_postbox box;
	_Atomic pid_t tid; /* -1 until it runs; 0 if there is none */
	atomic_bool dismissed, hurried;
	int64_t earliest, latest;
} starter;

static void hurry(void)
{
	if (!atomic_exchange(&starter.hurried, true))
		fr_post(&starter.box, FR_POST_WAKE);
}

/* Samples need no defined type, and their hook may hold what a holder of the registry waits for. */
static int open_site(struct fr_recorder *recorder, bool for_samples)
{
	const struct fr_arena *arena = &recorder->site.arena;
	int err = arena->header ? 0 : fr_service_open(recorder, false);
	uint64_t lost;

	if (err) {
		atomic_store(&next_try, fr_now() + RETRY_AFTER);
		return err;
	}
	if (!for_samples && !recorder->has_types) {
		recorder->has_types = true;
		fr_registry_attach(arena);
	}
	if (!arena->first_generation)
		fr_epoch_open(&recorder->site.arena);
	lost = atomic_exchange(&dropped, 0);
	if (lost)
		fr_loss_add(arena->header->losses, NULL, FR_LOSS_NO_ARENA, lost,
			    atomic_load(&first_dropped), fr_ticks());
	return 0;
}

pid_t fr_dormant_thread(void)
{
	pid_t tid = atomic_load(&starter.tid);

	return tid > 0 && tgkill(getpid(), tid, 0) != 0 ? 0 : tid;
}

void fr_dormant_dismiss(void)
{
	int64_t deadline = fr_now() + DETOUR_PATIENCE;
	pid_t tid;

	atomic_store(&starter.dismissed, true);
	fr_post(&starter.box, FR_POST_WAKE);
	/* Until the kernel has let go of it, not just until it has returned. */
	while ((tid = fr_dormant_thread()) && tid != gettid() && fr_now() < deadline)
		fr_sleep(50 * FR_MICROSECOND);
	if (tid != gettid())
		atomic_store(&starter.tid, 0);
}

int fr_dormant_wake(struct fr_recorder *recorder)
{
	int err;

	if (recorder->has_threads)
		return 0;
	err = open_site(recorder, false);
	if (err)
		return fr_fail_errno(err, "cannot record in %s",
				     recorder->site.identity.repository);
	atomic_store(&starting, true);
	err = fr_threads_start(recorder);
	if (!err && !atomic_load(&recorder->crashing))
		fr_epoch_clear(FR_EPOCH_DETOUR);
	atomic_store(&starting, false);
	atomic_store(&next_try, err ? fr_now() + RETRY_AFTER : 0);
	if (err)
		return err;
	atomic_store(&fr_handler_on_backlog, NULL);
	fr_dormant_dismiss();
	fr_profiling_settle(recorder);
	return 0;
}

static bool is_time_to_try(void)
{
	return fr_now() >= atomic_load(&next_try) || FR_HOOK_VALUE("dormant.retry-now");
}

static void set_up_for_emit(void)
{
	struct fr_recorder *recorder;
	int state;

	if (atomic_load(&fr_service.forking) == gettid() ||
	    fr_lock(&fr_service.lock, fr_muted ? HOOK_PATIENCE : DETOUR_PATIENCE))
		return;
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
	recorder = fr_service_own_recorder();
	if (recorder && !recorder->has_threads && !open_site(recorder, fr_muted)) {
		/* pthread_create() allocates. */
		if (fr_muted || fr_unwind_in_signal_handler())
			hurry();
		else
			fr_dormant_wake(recorder);
	}
	fr_service_leave(state);
}

static void detour(void)
{
	int saved = errno;
	sigset_t all, before;

	/* The recorder's own threads, too, pass here while they are being started. */
	if (atomic_load(&starting))
		return;
	if (fr_muted && !fr_epoch_is_off()) {
		hurry();
	} else if (is_time_to_try()) {
		sigfillset(&all);
		pthread_sigmask(SIG_BLOCK, &all, &before);
		set_up_for_emit();
		pthread_sigmask(SIG_SETMASK, &before, NULL);
	}
	if (fr_epoch_is_off() && !atomic_fetch_add(&dropped, 1))
		atomic_store(&first_dropped, fr_ticks());
	errno = saved;
}

static void *wake_in_time(void *argument)
{
	struct fr_recorder *recorder = argument;

	atomic_store(&starter.tid, gettid());
	/* At once: the host may close the directories, and what we open must not get in its way. */
	fr_site_isolate(&recorder->site, false);
	fr_thread_introduce("frec-starter");
	while (!atomic_load(&starter.dismissed) && !atomic_load(&recorder->crashing)) {
		int64_t due =
			FR_MAX(atomic_load(&starter.hurried) ? starter.earliest : starter.latest,
			       atomic_load(&next_try));

		if (fr_now() < due) {
			fr_postbox_take(&starter.box, due);
			fr_park_point();
		} else if (fr_lock(&fr_service.lock, STARTER_LOCK_PATIENCE) == 0) {
			/* Whoever dismisses us holds this lock, so the recorder is still there. */
			if (!atomic_load(&starter.dismissed))
				fr_dormant_wake(recorder);
			fr_unlock(&fr_service.lock);
		}
	}
	return NULL;
}

void fr_dormant_begin(void)
{
	atomic_store(&fr_handler_on_backlog, hurry);
	atomic_store(&fr_epoch_detour, detour);
	atomic_fetch_or(&fr_epoch, FR_EPOCH_DETOUR);
}

void fr_dormant_set_alarm(struct fr_recorder *recorder, int64_t earliest, int64_t latest)
{
	pthread_t thread;

	starter.earliest = fr_now() + earliest;
	starter.latest = fr_now() + latest;
	atomic_store(&starter.dismissed, false);
	atomic_store(&starter.tid, -1);
	if (fr_thread_start(&thread, wake_in_time, recorder) == 0)
		pthread_detach(thread);
	else
		atomic_store(&starter.tid, 0);
}

void fr_dormant_forget(void)
{
	atomic_store(&fr_handler_on_backlog, NULL);
	atomic_store(&starter.tid, 0);
	atomic_store(&starter.box.word, 0);
	atomic_store(&starter.hurried, false);
	atomic_store(&starting, false);
	atomic_store(&next_try, 0);
	atomic_store(&dropped, 0);
}

struct fr_recorder *fr_dormant_heir(struct fr_recorder *recorder)
{
	struct fr_recorder *heir = fr_pages_alloc(sizeof(*heir));
	const struct fr_site *site = &recorder->site;

	if (!heir)
		return NULL;
	fr_site_init(&heir->site);
	for (int dir = FR_PLACES; dir < FR_DIRS; dir++)
		heir->site.anchors[dir] = site->anchors[dir];
	recorder->has_heir = true;
	heir->site.identity = site->identity;
	if (site->arena.header)
		memcpy(heir->site.identity.parent, site->identity.id, sizeof(site->identity.id));
	for (int key = 0; key < FR_KEYS; key++)
		atomic_store(&heir->limits[key], atomic_load(&recorder->limits[key]));
	return heir;
}
