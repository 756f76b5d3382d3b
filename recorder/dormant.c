/* recorder/dormant.c - see service.h. A recording that nobody serves yet: that of a forked child,
 * or of a preloaded program, either of which may be about to exec or to end.
 *
 * A child's first events go to its parent. Else the first emit makes the arena, which is quick, and
 * safe in a signal handler; the recorder thread does the rest. Where there is no thread yet, the
 * first emit that is in neither a handler nor a hook starts it, or the exit does; until then the
 * events wait in the arena, where recctl can read them.
 *
 * Threads: any. The atomics are sequentially consistent.
 * Signals: what an emit calls is safe, and keeps errno.
 */
#include "checkpoint/handover.h"
#include "checkpoint/registry.h"
#include "checkpoint/unwind/unwind.h"
#include "profiler/handler.h"
#include "recorder/crash.h"
#include "recorder/service.h"
#include "recorder/threads.h"
#include "storage/error.h"
#include "storage/hook.h"
#include "storage/lane.h"
#include "storage/say.h"

#include <errno.h>
#include <unistd.h>

#define DETOUR_PATIENCE (5 * FR_SECOND)
/* A hook may hold a lock that another thread needs for starting ours. */
#define HOOK_PATIENCE (50 * FR_MILLISECOND)
#define RETRY_AFTER FR_SECOND
#define THREAD_LOCK_PATIENCE (2 * FR_MILLISECOND)
/* A thread that takes this long is stuck on the disk, and may yet get going. */
#define SET_UP_PATIENCE (5 * FR_SECOND)

/* After a failure, it is not tried again with every event. */
static _Atomic int64_t next_try, next_thread_try;
/* Emits that found no arena; counted as lost once there is one. */
static _Atomic uint64_t dropped, first_dropped;
/* When the thread wakes the recording: at the first if it has news. */
static _Atomic int64_t earliest, latest;
static atomic_bool has_news, is_being_opened;

static void note_news(void)
{
	if (!atomic_exchange(&has_news, true) && fr_now() >= atomic_load(&earliest))
		fr_post(FR_POST_WAKE);
}

static void wake_at_once(void)
{
	if (atomic_exchange(&latest, 0))
		fr_post(FR_POST_WAKE);
}

static int make_arena(struct fr_recorder *recorder)
{
	struct fr_clock_sample earlier = fr_clock_sample();
	struct fr_site *site = &recorder->site;
	int err;

	/* What has been sampled meanwhile is part of the recording. */
	fr_identity_stamp(&site->identity,
			  recorder->thread_began ? fr_now() - recorder->thread_began : 0);
	site->identity.memory_only = !fr_limit(recorder, FR_KEY_DISK);
	site->errors[FR_HOME] = 0;
	atomic_store(&recorder->spool.disk_error, site->identity.memory_only ? FR_DISK_OFF : 0);
	/* An emit does not wait for the disk. */
	if (recorder->origin == FR_STARTED)
		fr_spool_make_home(&recorder->spool, site);
	if (site->errors[FR_HOME] && !fr_may_pass(site->errors[FR_HOME]))
		return site->errors[FR_HOME];
	err = fr_site_make_arena(site, (size_t)fr_limit(recorder, FR_KEY_MEMORY));
	if (!err && !site->proofs[FR_HOME] && !site->proofs[FR_SHADOW])
		err = site->errors[site->identity.memory_only ? FR_SHADOW : FR_HOME];
	if (!err)
		fr_drain_format(&site->arena, &site->identity, earlier);
	return err;
}

/* Without it, the arena takes samples only. */
static void admit_events(const struct fr_arena *arena)
{
	fr_registry_attach(arena);
	fr_handover_take_back(arena);
}

static void count_dropped(const struct fr_arena *arena)
{
	uint64_t lost = atomic_exchange(&dropped, 0);

	if (lost)
		fr_loss_add(arena->header->losses, NULL, FR_LOSS_OF_ANY_TYPE(FR_LOSS_NO_ARENA),
			    lost, atomic_load(&first_dropped), fr_ticks());
}

/* Samples need no defined type, and their hook may hold what a holder of the registry waits for. */
static int open_site(struct fr_recorder *recorder, bool for_samples)
{
	struct fr_site *site = &recorder->site;
	bool dormant = fr_life_is(FR_DORMANT);
	int err = dormant ? make_arena(recorder) : 0;

	if (err) {
		fr_site_undo(site);
		atomic_store(&next_try, fr_now() + RETRY_AFTER);
		return err;
	}
	if (!for_samples)
		admit_events(&site->arena);
	if (dormant) {
		fr_epoch_open(&site->arena);
		fr_life_step(FR_ON_ARENA);
	}
	count_dropped(&site->arena);
	return 0;
}

static int explain(const struct fr_site *site, int err)
{
	if (err == -ENOMEM && !site->errors[FR_HOME])
		return fr_fail_errno(err, "cannot have the arena");
	if (site->identity.memory_only)
		return fr_fail_errno(err, "disk=off needs the directory %s", site->identity.arenas);
	return fr_fail_errno(err, "cannot record in %s", site->identity.repository);
}

int fr_dormant_open(struct fr_recorder *recorder)
{
	int err = open_site(recorder, false);

	return err ? explain(&recorder->site, err) : 0;
}

int fr_dormant_set_alarm(struct fr_recorder *recorder, int64_t first, int64_t last)
{
	int err;

	/* A little before, for the event that has brought this about. */
	recorder->thread_began = fr_now() - FR_MILLISECOND / 4;
	atomic_store(&earliest, fr_now() + first);
	atomic_store(&latest, fr_now() + last);
	atomic_store(&recorder->tid, -1);
	err = fr_thread_start(&recorder->thread, fr_serve, recorder);
	if (err) {
		recorder->thread_began = 0;
		atomic_store(&recorder->tid, 0);
		atomic_store(&next_thread_try, fr_now() + RETRY_AFTER);
	}
	return err;
}

int fr_dormant_wake(struct fr_recorder *recorder)
{
	int err = fr_life_is(FR_ASLEEP) ? fr_dormant_open(recorder) : 0;

	if (!err && !atomic_load(&recorder->tid) && (err = fr_dormant_set_alarm(recorder, 0, 0)))
		return fr_fail_errno(err, "cannot start the recorder's thread");
	if (err)
		return err;
	wake_at_once();
	fr_life_await(~(unsigned)FR_ASLEEP, fr_now() + SET_UP_PATIENCE);
	return 0;
}

static bool is_time_to_try(_Atomic int64_t *next)
{
	return fr_now() >= atomic_load(next) || FR_HOOK_VALUE("dormant.retry-now");
}

/* The recorder thread needs none of the host's locks to make the arena, so it is waited for. */
static bool lock_for_emit(void)
{
	int64_t deadline = fr_now() + DETOUR_PATIENCE;
	int err;

	do
		err = fr_lock(&fr_service.lock, fr_muted ? HOOK_PATIENCE : DETOUR_PATIENCE);
	while (err == -ETIMEDOUT && fr_now() < deadline && atomic_load(&is_being_opened));
	/* That may have ended just now. */
	return !err || (err == -ETIMEDOUT && !fr_lock(&fr_service.lock, 0));
}

/* With all signals blocked. NULL if this is not the moment; else the service is to be left. */
static struct fr_recorder *enter_for_emit(int *cancel_state)
{
	struct fr_recorder *recorder;

	if (atomic_load(&fr_service.forking) == gettid() || !lock_for_emit())
		return NULL;
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, cancel_state);
	recorder = fr_life_is(FR_ASLEEP) ? fr_service_own_recorder() : NULL;
	if (!recorder)
		fr_service_leave(*cancel_state);
	return recorder;
}

/* pthread_create() allocates. */
static bool needs_thread(struct fr_recorder *recorder)
{
	return !atomic_load(&recorder->tid) && !fr_muted && is_time_to_try(&next_thread_try) &&
	       !fr_unwind_in_signal_handler();
}

static void after_handing_over(void)
{
	int saved = errno, state;
	struct fr_recorder *recorder = enter_for_emit(&state);

	note_news();
	if (recorder) {
		atomic_store(&recorder->has_events, true);
		if (needs_thread(recorder))
			fr_service_set_alarm();
		/* Page faults are noted only by a recording of its own. */
		if (fr_knob(FR_KNOB_FAULTS))
			wake_at_once();
		fr_service_leave(state);
	}
	errno = saved;
}

static void set_up_for_emit(void)
{
	int state;
	struct fr_recorder *recorder = enter_for_emit(&state);

	if (!recorder)
		return;
	if (!open_site(recorder, fr_muted) && !fr_muted) {
		atomic_store(&recorder->has_events, true);
		if (needs_thread(recorder))
			fr_dormant_set_alarm(recorder, 0, 0);
		wake_at_once();
	}
	note_news();
	fr_service_leave(state);
}

static void detour(void)
{
	int saved = errno;
	sigset_t before;

	if (fr_muted && !fr_epoch_is_off()) {
		note_news();
	} else if (fr_life_is(FR_ASLEEP) &&
		   (is_time_to_try(&next_try) || fr_life_is(FR_BUFFERING))) {
		fr_signals_block(&before);
		set_up_for_emit();
		fr_signals_restore(&before);
	}
	if (fr_epoch_is_off() && !atomic_fetch_add(&dropped, 1))
		atomic_store(&first_dropped, fr_ticks());
	errno = saved;
}

static void open_for_crash(void)
{
	struct fr_recorder *recorder;
	int state;

	fr_mute();
	recorder = fr_life_is(FR_ASLEEP) ? enter_for_emit(&state) : NULL;
	fr_unmute();
	if (!recorder)
		return;
	if (!open_site(recorder, true)) {
		fr_registry_attach_unlocked(&recorder->site.arena);
		fr_handover_take_back(&recorder->site.arena);
	}
	fr_service_leave(state);
}

void fr_dormant_begin(void)
{
	atomic_store(&has_news, false);
	atomic_store(&is_being_opened, false);
	atomic_store(&next_try, 0);
	atomic_store(&next_thread_try, 0);
	atomic_store(&dropped, 0);
	atomic_store(&fr_handover_on_event, after_handing_over);
	atomic_store(&fr_handler_on_backlog, note_news);
	atomic_store(&fr_epoch_detour, detour);
	atomic_store(&fr_crash_on_dormant, open_for_crash);
	fr_life_step(FR_ON_BEGIN);
	atomic_fetch_or(&fr_epoch, FR_EPOCH_DETOUR);
}

/* The standard error of any other may be a channel to its parent. */
static bool may_say(const struct fr_recorder *recorder)
{
	return recorder->origin == FR_COMMAND;
}

/* In a table of our own, standard error is kept only until all is set up. */
static void close_stderr(const struct fr_site *site)
{
	struct stat status;

	if (atomic_load(&site->table_tid) && fstat(STDERR_FILENO, &status) == 0 &&
	    !S_ISDIR(status.st_mode) && close(STDERR_FILENO) == 0)
		(void)!open("/", O_PATH | O_CLOEXEC);
}

static void open_in_time(struct fr_recorder *recorder)
{
	bool first = !atomic_load(&next_try);
	int err;

	atomic_store(&is_being_opened, true);
	if (!fr_lock(&fr_service.lock, THREAD_LOCK_PATIENCE)) {
		if (fr_life_is(FR_DORMANT))
			fr_site_make_own_table(&recorder->site, may_say(recorder));
		err = fr_life_is(FR_DORMANT) ? open_site(recorder, true) : 0;
		if (err && first && may_say(recorder)) {
			explain(&recorder->site, err);
			fr_shared_say_of(program_invocation_short_name, "is not recorded",
					 frec_error());
		}
		if (err)
			close_stderr(&recorder->site);
		fr_unlock(&fr_service.lock);
	}
	atomic_store(&is_being_opened, false);
}

bool fr_dormant_wait(struct fr_recorder *recorder)
{
	struct fr_errand *settle = &recorder->errands[FR_ERRAND_SETTLE];

	while (fr_life_is(FR_ASLEEP)) {
		int64_t now = fr_now(), first = atomic_load(&earliest), due = atomic_load(&latest);
		uint32_t ticket = atomic_load(&settle->asked);

		/* At once: the host may close these, and then they cannot be opened again. */
		if (fr_site_has_anchors(&recorder->site) && !atomic_load(&recorder->anchoring))
			fr_site_make_own_table(&recorder->site, false);
		fr_errand_finish(settle, ticket, 0);
		if (now < first || atomic_load(&has_news))
			due = FR_MIN(due, first);
		if (fr_life_is(FR_DORMANT))
			due = FR_MAX(due, atomic_load(&next_try));
		if (now < due)
			fr_postbox_take(due);
		else if (fr_life_is(FR_DORMANT))
			open_in_time(recorder);
		else
			break;
	}
	/* At an exit, nobody else is left to remove the arena of one that is not wanted. */
	return recorder->site.arena.first_generation && fr_life_is(FR_BUFFERING | FR_EXITING);
}

void fr_dormant_complete(struct fr_recorder *recorder)
{
	struct fr_site *site = &recorder->site;

	fr_site_make_own_table(site, may_say(recorder));
	fr_spool_make_home(&recorder->spool, site);
	fr_site_anchor(site);
	if (may_say(recorder) && site->errors[FR_HOME] && !fr_may_pass(site->errors[FR_HOME])) {
		explain(site, site->errors[FR_HOME]);
		fr_shared_say_of(program_invocation_short_name, "is recorded only in memory",
				 frec_error());
	}
	close_stderr(site);
	admit_events(&site->arena);
	count_dropped(&site->arena);
	fr_epoch_clear(FR_EPOCH_DETOUR);
	atomic_store(&fr_handler_on_backlog, NULL);
}

struct fr_recorder *fr_dormant_heir(struct fr_recorder *recorder)
{
	struct fr_recorder *heir = fr_pages_alloc(sizeof(*heir));
	struct fr_site *site = &recorder->site;

	if (!heir)
		return NULL;
	fr_site_inherit(&heir->site, site);
	heir->origin = recorder->origin;
	for (int key = 0; key < FR_KEYS; key++)
		atomic_store(&heir->limits[key], atomic_load(&recorder->limits[key]));
	return heir;
}
