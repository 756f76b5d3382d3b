/* recorder/hosted.c - see hosted.h. */
#include "recorder/hosted.h"

#include "checkpoint/unwind/unwind.h"
#include "profiler/account.h"
#include "profiler/handler.h"
#include "profiler/masks.h"
#include "profiler/profiler.h"
#include "profiler/timers.h"
#include "recorder/crash.h"
#include "recorder/service.h"
#include "recorder/threads.h"
#include "storage/sanitizer.h"
#include "storage/seccomp.h"
#include "storage/signals.h"
#include "storage/sparse.h"

#include <errno.h>
#include <unistd.h>

#define LOCK_PATIENCE (2 * FR_SECOND)

/* Under the service lock, between stepping aside and coming back. */
static struct {
	int cancel_state;
	struct fr_recorder *heir;
} aside;

const char *fr_shared_load(const struct fr_unhooked *unhooked, enum fr_lineage lineage)
{
	int saved = errno, state, err = 0;

	if (fr_service_enter(&state, NULL))
		return NULL;
	fr_sigaction = unhooked->sigaction;
	fr_sigmask = unhooked->pthread_sigmask;
	/* ThreadSanitizer may stand in front of the hook, and must know of every thread. */
	if (!__tsan_init)
		fr_pthread_create = unhooked->pthread_create;
	fr_service.is_descendant = lineage >= FR_FOLLOWER;
	fr_service.pid = getpid();
	fr_profiler_expect_hooks();
	if ((lineage == FR_FIRST || lineage == FR_FOLLOWER) && !fr_service.recorder)
		err = fr_service_start_at_load();
	fr_service_leave(state);
	errno = saved;
	return err ? frec_error() : NULL;
}

void fr_shared_thread_begins(void)
{
	/* The signal is known once a recording has started. Until then a thread costs nothing. */
	if (!fr_knob(FR_KNOB_SIGNAL))
		return;
	fr_profiler_enter(false);
	fr_shared_mask_open();
}

static bool is_own_process(void)
{
	return fr_service.pid == getpid();
}

bool fr_shared_is_vforked(void)
{
	return !is_own_process();
}

/* The settings are read without their lock, which a vfork()'s parent may hold. They are advice. */
bool fr_shared_follows_exec(const char *name)
{
	const struct fr_recorder *recorder = fr_service.recorder;

	if (!fr_service.by_preload || fr_seccomp_is_stricter() ||
	    fr_settings_skip(&fr_service.settings, name))
		return false;
	return fr_service.settings.numbers[FR_KEY_CHILDREN] == FR_CHILDREN_ALL ||
	       (is_own_process() && recorder && recorder->origin == FR_COMMAND);
}

void fr_shared_bequeath(bool wanted)
{
	const struct fr_recorder *recorder = fr_service.recorder;

	if (recorder && fr_service.by_preload)
		fr_site_bequeath(&recorder->site, wanted);
}

bool fr_shared_may_have_thread(void)
{
	return fr_life_is(FR_RECORDING) && is_own_process();
}

bool fr_shared_put_off(int signal, siginfo_t *info, void *context)
{
	if (fr_seccomp_is_stricter())
		return false;
	fr_signal_put_off(signal, info, context, false);
	return true;
}

bool fr_shared_before_mlockall(void)
{
	bool allowed = !fr_seccomp_is_stricter();

	if (allowed)
		atomic_store(&fr_pages_stay_unlocked, true);
	return allowed;
}

void fr_shared_next_sparse(uintptr_t from, uintptr_t *start, uintptr_t *end)
{
	fr_sparse_next(from, start, end);
}

bool fr_shared_sigaction(int signal, const struct sigaction *action, struct sigaction *before)
{
	/* The child of a vfork() has our memory, but actions of its own. */
	return (fr_handler_has(signal) || fr_crash_has(signal)) && fr_service.pid == getpid() &&
	       (fr_handler_sigaction(signal, action, before) ||
		fr_crash_sigaction(signal, action, before));
}

bool fr_shared_is_sampling_signal(int signal, const siginfo_t *info)
{
	struct fr_member *member;
	enum fr_clock_kind kind;

	return fr_handler_has(signal) && fr_timers_identify(info, &member, &kind);
}

/* A read of it cannot be filtered; but the host may need its own deliveries of a harmless signal,
 * and can bear a stray one. */
void fr_shared_before_signalfd(sigset_t *set)
{
	int signal = (int)fr_knob(FR_KNOB_SIGNAL), saved = errno;

	if (!signal || sigismember(set, signal) != 1 || !is_own_process())
		return;
	if (!fr_signal_is_harmless(signal))
		sigdelset(set, signal);
	else if (sigismember(set, signal == SIGURG ? SIGWINCH : SIGURG) != 1)
		fr_profiler_change_signal();
	errno = saved;
}

pid_t fr_shared_own_thread(void)
{
	struct fr_recorder *recorder;
	pid_t tid;

	if (!is_own_process() || fr_lock(&fr_service.lock, LOCK_PATIENCE))
		return 0;
	recorder = fr_service_own_recorder();
	tid = recorder ? atomic_load(&recorder->tid) : 0;
	fr_unlock(&fr_service.lock);
	return tid;
}

static void end_recording(struct fr_recorder *recorder)
{
	fr_service_stop(recorder);
	/* Two recorders cannot run at once. */
	aside.heir = fr_life_is(FR_ENDED) ? fr_dormant_heir(recorder) : NULL;
	fr_service_free();
}

static void make_way_for_exec(struct fr_recorder *recorder)
{
	bool keep = fr_service_is_worth_keeping(recorder, true);

	/* Storing events needs a thread. In a handler, recovery must do instead. */
	if (keep && !atomic_load(&recorder->tid) && fr_unwind_in_signal_handler())
		return;
	if (keep)
		fr_dormant_wake(recorder);
	if (fr_life_is(FR_DORMANT)) {
		fr_account_hand_over();
		fr_site_unmake_repository(&recorder->site);
		return;
	}
	atomic_store(&recorder->unwanted, !keep);
	end_recording(recorder);
}

bool fr_shared_step_aside(enum fr_occasion occasion)
{
	int saved = errno;
	bool ours = is_own_process() && !(occasion == FR_FOR_EXEC && fr_crash_at_exit()) &&
		    fr_lock(&fr_service.lock, LOCK_PATIENCE) == 0;
	struct fr_recorder *recorder = ours ? fr_service_own_recorder() : NULL;

	if (ours) {
		pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &aside.cancel_state);
		aside.heir = NULL;
	}
	if (recorder && occasion == FR_FOR_EXEC)
		make_way_for_exec(recorder);
	else if (recorder)
		end_recording(recorder);
	errno = saved;
	return ours;
}

void fr_shared_come_back(void)
{
	int saved = errno;

	if (aside.heir) {
		fr_service.recorder = aside.heir;
		if (aside.heir->origin == FR_STARTED)
			aside.heir->origin = FR_COMMAND;
		fr_service_go_dormant();
		if (!fr_unwind_in_signal_handler())
			fr_service_set_alarm();
	}
	fr_service_leave(aside.cancel_state);
	errno = saved;
}

void fr_shared_keep_access(bool wake)
{
	struct fr_recorder *recorder;
	int saved = errno, state;

	if (!is_own_process() || fr_lock(&fr_service.lock, LOCK_PATIENCE))
		return;
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
	recorder = fr_service_own_recorder();
	if (recorder && (wake || fr_life_is(FR_BUFFERING)))
		fr_dormant_wake(recorder);
	if (recorder && recorder->site.spare_host_table) {
		recorder->site.spare_host_table = false;
		atomic_store(&recorder->anchoring, true);
		if (fr_life_is(FR_DORMANT) && fr_limit(recorder, FR_KEY_DISK))
			fr_site_make_repository(&recorder->site);
		fr_site_anchor(&recorder->site);
		atomic_store(&recorder->anchoring, false);
	}
	if (recorder && fr_life_is(FR_DORMANT) && atomic_load(&recorder->tid))
		fr_errand_run(&recorder->errands[FR_ERRAND_SETTLE], LOCK_PATIENCE);
	fr_service_leave(state);
	errno = saved;
}

void fr_shared_exit_begins(void)
{
	fr_exit_begin();
}

void fr_shared_before_exit(void)
{
	fr_exit_finish();
}
