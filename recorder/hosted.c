/* recorder/hosted.c - see hosted.h. */
#include "recorder/hosted.h"

#include "checkpoint/registry.h"
#include "checkpoint/unwind/unwind.h"
#include "profiler/handler.h"
#include "profiler/profiler.h"
#include "profiler/timers.h"
#include "recorder/crash.h"
#include "recorder/service.h"
#include "recorder/threads.h"
#include "storage/signals.h"

#include <errno.h>
#include <unistd.h>

#define LOCK_PATIENCE (2 * FR_SECOND)
/* A shell script that sets things up uses far less. */
#define WRAPPER_CPU_MAX FR_SECOND

/* Under the service lock, between stepping aside and coming back. */
static struct {
	int cancel_state;
	bool ended, dismissed;
} aside;

int fr_shared_load(const struct fr_unhooked *unhooked, bool start, bool is_descendant)
{
	int saved = errno, state, err = fr_service_enter(&state, NULL);

	if (err)
		return err;
	fr_sigaction = unhooked->sigaction;
	fr_pthread_create = unhooked->pthread_create;
	fr_service.is_descendant = is_descendant;
	fr_profiler_expect_hooks();
	if (start && !fr_service.recorder)
		err = fr_service_start_at_load();
	fr_service_leave(state);
	errno = saved;
	return err;
}

void fr_shared_thread_begins(void)
{
	/* The signal is known once a recording has started. Until then a thread costs nothing. */
	if (fr_knob(FR_KNOB_SIGNAL))
		fr_profiler_enter(false);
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

	return signal == fr_knob(FR_KNOB_SIGNAL) &&
	       (!info || fr_timers_identify(info, &member, &kind));
}

pid_t fr_shared_own_thread(void)
{
	struct fr_recorder *recorder;
	pid_t tid = 0;

	if (fr_service.pid != getpid() || fr_lock(&fr_service.lock, LOCK_PATIENCE))
		return 0;
	recorder = fr_service.recorder;
	if (recorder)
		tid = recorder->has_threads ? atomic_load(&recorder->tids[FR_RECORDER_THREAD])
					    : fr_dormant_thread();
	fr_unlock(&fr_service.lock);
	return tid;
}

/* It defined no event, nobody has read it, and it has hardly run. */
static bool is_wrapper(const struct fr_recorder *recorder)
{
	return fr_service.by_preload && !fr_registry_event(FR_OWN_EVENTS) &&
	       !atomic_load(&recorder->spool.sealed) &&
	       fr_clock_read(CLOCK_PROCESS_CPUTIME_ID) < WRAPPER_CPU_MAX;
}

static void end_recording(struct fr_recorder *recorder, bool unwanted)
{
	struct fr_recorder *heir = fr_dormant_heir(recorder);
	pid_t tids[FR_OWN_THREADS];

	for (int i = 0; i < FR_OWN_THREADS; i++)
		tids[i] = atomic_load(&recorder->tids[i]);
	atomic_store(&recorder->unwanted, unwanted);
	fr_service_stop(recorder);
	for (int i = 0; i < FR_OWN_THREADS && !fr_service.straggler; i++)
		fr_thread_await_end(tids[i]);
	/* Two recorders cannot run at once. */
	fr_service.recorder = fr_service.straggler ? NULL : heir;
	aside.ended = true;
}

static void make_way(struct fr_recorder *recorder, enum fr_occasion occasion)
{
	bool wrapper = occasion == FR_FOR_EXEC && is_wrapper(recorder);

	/* Storing events needs threads. In a handler, recovery must do instead. */
	if (recorder->has_threads || (recorder->site.arena.header && occasion == FR_FOR_EXEC &&
				      (wrapper || !fr_unwind_in_signal_handler())))
		end_recording(recorder, wrapper);
	if (occasion == FR_FOR_ONE_THREAD) {
		fr_dormant_dismiss();
		aside.dismissed = true;
	}
	if (wrapper && fr_service.recorder)
		fr_service_unmake_repository(fr_service.recorder);
}

bool fr_shared_step_aside(enum fr_occasion occasion)
{
	int saved = errno;
	bool ours = fr_service.pid == getpid() &&
		    !(occasion == FR_FOR_EXEC && fr_crash_at_exit()) &&
		    fr_lock(&fr_service.lock, LOCK_PATIENCE) == 0;

	if (ours) {
		pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &aside.cancel_state);
		aside.ended = aside.dismissed = false;
		if (fr_service.recorder)
			make_way(fr_service.recorder, occasion);
	}
	errno = saved;
	return ours;
}

void fr_shared_come_back(void)
{
	int saved = errno;

	if (fr_service.recorder && aside.ended)
		fr_service_go_dormant();
	if (fr_service.recorder && (aside.ended || aside.dismissed) &&
	    !fr_unwind_in_signal_handler())
		fr_service_set_alarm();
	fr_service_leave(aside.cancel_state);
	errno = saved;
}

void fr_shared_before_chroot(void)
{
	struct fr_recorder *recorder;
	int saved = errno, state;

	if (fr_service.pid == getpid() && fr_service_enter(&state, &recorder) == 0) {
		fr_dormant_wake(recorder);
		fr_service_leave(state);
	}
	errno = saved;
}

void fr_shared_before_exit(void)
{
	if (fr_service.pid == getpid())
		fr_service_exit();
}
