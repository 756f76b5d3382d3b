/* recorder/crash.c - see crash.h. Decides what a fault means, and how the process ends. */
#include "recorder/crash.h"

#include "checkpoint/unwind/unwind.h"
#include "recorder/crash_dump.h"
#include "recorder/crash_record.h"
#include "recorder/halt.h"
#include "recorder/pause.h"
#include "storage/epoch.h"
#include "storage/hook.h"
#include "storage/private_heap.h"
#include "storage/signals.h"
#include "storage/timer.h"

#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#define DEADLINE (5 * FR_SECOND)
#define ABORT_WITHIN_FRAMES 6

static struct slot {
	int signal;
	atomic_bool installed, has_returned;
	/* The host set its handler after us, and believes that it is first. */
	atomic_bool through_hook;
	struct fr_host_action earlier;
} slots[] = { { .signal = SIGSEGV },
	      { .signal = SIGBUS },
	      { .signal = SIGILL },
	      { .signal = SIGFPE },
	      { .signal = SIGABRT } };

void (*_Atomic fr_crash_on_dormant)(void);

static uintptr_t abort_start;
static _Atomic pid_t own_pid; /* not that of a vfork()'s child */
/* The thread that writes the dump, and for which signal. Sequentially consistent. */
static _Atomic pid_t writer;
static _Atomic int fatal_signal;
static atomic_bool dump_done;
/* The thread that has run the last of the exit handlers. */
static _Atomic pid_t exiting;

static void on_signal(int signal, siginfo_t *info, void *context);

/* The last, if the signal has none. */
static struct slot *slot_of(int signal)
{
	struct slot *slot = slots;

	while (slot->signal != signal && slot < slots + FR_COUNT(slots) - 1)
		slot++;
	return slot;
}

/* A handler that the host believes to be first runs on the stack that the host chose. */
static void set_action(int signal, bool ours)
{
	const struct slot *slot = slot_of(signal);
	const struct sigaction *host = fr_host_action(&slot->earlier);
	struct sigaction action = { .sa_handler = SIG_DFL };

	if (ours) {
		action = (struct sigaction){ .sa_sigaction = on_signal,
					     .sa_flags = SA_SIGINFO | SA_RESTART };
		action.sa_flags |= slot->through_hook && fr_signal_has_handler(host)
					   ? host->sa_flags & SA_ONSTACK
					   : SA_ONSTACK;
		sigfillset(&action.sa_mask);
	}
	fr_sigaction(signal, &action, NULL);
}

static bool is_ours(int signal)
{
	struct sigaction now;

	return fr_sigaction(signal, NULL, &now) == 0 && now.sa_sigaction == on_signal;
}

void fr_crash_install(void)
{
	own_pid = getpid();
	fr_crash_dump_reserve();
	if (!abort_start)
		abort_start = (uintptr_t)dlsym(RTLD_NEXT, "abort");
	for (struct slot *slot = slots; slot < slots + FR_COUNT(slots); slot++) {
		struct sigaction now;

		/* A later handler may call ours; but one that gives way to the default does not. */
		if (fr_sigaction(slot->signal, NULL, &now) != 0 || now.sa_sigaction == on_signal ||
		    (slot->installed && now.sa_handler != SIG_DFL && now.sa_handler != SIG_IGN))
			continue;
		fr_host_action_swap(&slot->earlier, &now, NULL);
		slot->through_hook = false;
		slot->installed = true;
		set_action(slot->signal, true);
	}
}

void fr_crash_uninstall(void)
{
	/* Visitors may be on their way to a dump for as long as a stop is not complete. */
	if (!fr_epoch_is_off() || !fr_epoch_left(UINT64_MAX))
		return;
	for (struct slot *slot = slots; slot < slots + FR_COUNT(slots); slot++)
		if (is_ours(slot->signal) &&
		    fr_sigaction(slot->signal, fr_host_action(&slot->earlier), NULL) == 0)
			slot->installed = false;
	fr_crash_dump_release();
}

bool fr_crash_has(int signal)
{
	return slot_of(signal)->signal == signal && slot_of(signal)->installed;
}

bool fr_crash_sigaction(int signal, const struct sigaction *action, struct sigaction *before)
{
	struct slot *slot = slot_of(signal);

	if (slot->signal != signal || !is_ours(signal))
		return false;
	fr_host_action_swap(&slot->earlier, action, before);
	if (!action)
		return true;
	slot->through_hook = true;
	set_action(signal, true);
	/* It means to live on, or has jumped out of its handler. */
	if (fr_life_is(FR_PAUSED) && (fr_signal_has_handler(action) || !fr_crash_is_under_way()))
		fr_life_step(FR_ON_RESUME);
	return true;
}

void fr_crash_after_fork(void)
{
	own_pid = getpid();
	atomic_store(&writer, 0);
	atomic_store(&exiting, 0);
}

void fr_crash_hold_faults(void)
{
	pid_t nobody = 0;

	atomic_compare_exchange_strong(&exiting, &nobody, gettid());
}

static int start_timer(int signal, int64_t after)
{
	int timer = fr_timer_create(CLOCK_MONOTONIC, signal, signal == SIGKILL ? 0 : gettid(), 0);

	if (timer >= 0)
		fr_timer_arm(timer, 0, after, 0);
	return timer;
}

static void mask_faults(int how)
{
	sigset_t faults;

	sigemptyset(&faults);
	for (size_t i = 0; i < FR_COUNT(slots); i++)
		sigaddset(&faults, slots[i].signal);
	fr_sigmask(how, &faults, NULL);
}

/* For when there is no context left to return to. */
static _Noreturn void die_now(int signal)
{
	for (size_t i = 0; i < FR_COUNT(slots); i++)
		set_action(slots[i].signal, false);
	mask_faults(SIG_UNBLOCK);
	tgkill(getpid(), gettid(), signal);
	/* The kernel discards that for pid 1, but never a real fault. */
	__builtin_trap();
}

static void await_end(void)
{
	for (int64_t end = fr_now() + DEADLINE + 2 * FR_SECOND; fr_now() < end;)
		fr_sleep(100 * FR_MILLISECOND);
}

static struct fr_recorder *recorder_of(struct fr_arena *arena)
{
	return (void *)((char *)arena - offsetof(struct fr_recorder, site.arena));
}

/* The first timer ends a dump that hangs, by the same signal; the second, one that is stuck in
 * the kernel, where only SIGKILL gets through. A fault in the dump code comes back to us too. */
static void dump(struct fr_arena *arena, const struct fr_crash *crash, bool dying)
{
	int64_t hurried = FR_HOOK_VALUE("crash.deadline"), limit = hurried ? hurried : DEADLINE;
	int timers[] = { start_timer(SIGSEGV, limit), start_timer(SIGKILL, limit + FR_SECOND) };

	for (size_t i = 0; i < FR_COUNT(slots); i++)
		set_action(slots[i].signal, true);
	mask_faults(SIG_UNBLOCK);
	fr_crash_dump(recorder_of(arena), crash, fr_now() + limit + 2 * FR_SECOND, dying);
	mask_faults(SIG_BLOCK);
	/* They would cut a core dump short. */
	for (size_t i = 0; i < FR_COUNT(timers); i++)
		fr_timer_delete(timers[i]);
	atomic_store(&dump_done, true);
}

static bool become_writer(int signal)
{
	pid_t nobody = 0;

	if (!atomic_compare_exchange_strong(&writer, &nobody, gettid()))
		return false;
	/* For good: a cancellation that is pending must not end this thread in place of the
	 * process. */
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
	/* We may have been called by a later handler, with its mask. While the dump is written on
	 * another stack, the kernel would put a new signal's frame on top of the fault's. */
	fr_signals_block(NULL);
	atomic_store(&fatal_signal, signal);
	return true;
}

/* A child made by vfork() or clone() sees its parent's recording. */
static struct fr_arena *visit(void)
{
	struct fr_arena *arena = fr_epoch_visit();
	const struct fr_site *site =
		(void *)((char *)arena - (arena ? offsetof(struct fr_site, arena) : 0));

	return site && site->identity.pid == getpid() ? arena : NULL;
}

/* On return the kernel delivers `final` at the instruction where the signal first came. */
static void end_by(const siginfo_t *info, ucontext_t *context, siginfo_t *final)
{
	void (*open_arena)(void) = atomic_load(&fr_crash_on_dormant);
	struct fr_arena *arena;

	if (open_arena)
		open_arena();
	arena = visit();
	if (arena && become_writer(info->si_signo)) {
		if (!FR_HOOK_VALUE("crash.halts-nobody"))
			fr_halt_other_threads(info->si_signo, fr_now() + DEADLINE + 2 * FR_SECOND);
		dump(arena, fr_crash_confirm(arena, info, context), true);
		/* Pid 1 outlives a signal that it sends itself. If abort() does not go on to a real
		 * fault, this does. */
		if (getpid() == 1 && info->si_code <= 0)
			start_timer(SIGSEGV, FR_SECOND);
	} else if (arena) {
		await_end();
	} else {
		fr_epoch_end_visit();
	}
	set_action(info->si_signo, false);
	/* After sigsuspend() or ppoll(), the mask that comes back may block it. */
	sigdelset(&context->uc_sigmask, info->si_signo);
	syscall(SYS_rt_tgsigqueueinfo, getpid(), gettid(), info->si_signo, final);
}

/* A handler is taken for the host's own report of its crash if it is one-shot, or also has aborts;
 * until it has once returned. */
static bool reports_crashes(const struct slot *slot)
{
	const struct sigaction *host = fr_host_action(&slot->earlier);

	return slot->through_hook &&
	       (((unsigned)host->sa_flags & SA_RESETHAND) ||
		(!slot->has_returned &&
		 host->sa_handler == fr_host_action(&slot_of(SIGABRT)->earlier)->sa_handler));
}

__attribute__((noinline)) static void call_earlier(struct slot *slot, siginfo_t *info,
						   ucontext_t *context)
{
	bool last_words = reports_crashes(slot);
	int saved = errno;

	if (last_words && own_pid == getpid())
		fr_pause();
	errno = saved;
	fr_crash_set_call_site(__builtin_return_address(0));
	fr_signal_forward(slot->signal, &slot->earlier, info, context);
	slot->has_returned = true;
	fr_life_step(FR_ON_RESUME);
}

/* abort() goes on to the default action whatever a handler does, and without calling us again. */
static bool is_aborting(const siginfo_t *info, const void *context)
{
	fr_frame frames[ABORT_WITHIN_FRAMES];
	struct fr_walk walk = { .frames = frames, .max = ABORT_WITHIN_FRAMES };

	if (info->si_signo != SIGABRT || !abort_start)
		return false;
	fr_unwind_context(&(struct fr_unwinder){ 0 }, context, &walk);
	for (uint32_t i = 0; i < walk.count; i++)
		if (fr_unwind_function_start(fr_frame_address(frames[i])) == abort_start)
			return true;
	return false;
}

/* Takes a signal that the host's handler has raised again, and that is still blocked. */
static bool take_pending(int signal, siginfo_t *info)
{
	uint64_t set = UINT64_C(1) << (signal - 1);

	return syscall(SYS_rt_sigtimedwait, &set, info, &(struct timespec){ 0 }, sizeof(set)) > 0;
}

/* Returns whether the default action is due; `final` becomes the signal that brings it about. */
static bool ask_host(struct slot *slot, siginfo_t *info, ucontext_t *context, siginfo_t *final)
{
	const struct fr_arena *arena = visit();
	int saved = errno;
	uint64_t word = arena ? fr_crash_note(arena, info, context) : 0;
	struct sigaction now;

	/* Not held over the call, which may never return. */
	fr_epoch_end_visit();
	errno = saved;
	call_earlier(slot, info, context);
	if ((arena = visit()) && word)
		fr_crash_take_back(arena, word);
	fr_epoch_end_visit();
	/* A handler that gave way to the default may still have mended the cause. If it has not,
	 * the fault comes again on return, and we must be there for it. */
	if (fr_sigaction(slot->signal, NULL, &now) == 0 && now.sa_handler == SIG_DFL) {
		fr_host_action_swap(&slot->earlier, &now, NULL);
		slot->through_hook = false;
		set_action(slot->signal, true);
	}
	return (fr_host_action(&slot->earlier)->sa_handler == SIG_DFL && is_ours(slot->signal) &&
		take_pending(slot->signal, final)) ||
	       is_aborting(info, context);
}

/* A host that saves and restores us with signal() drops SA_SIGINFO, and so the handler's last two
 * arguments. The signal is taken again, at the same instruction, with them. */
static bool came_without_details(int signal)
{
	struct sigaction now;

	if (fr_sigaction(signal, NULL, &now) != 0 || now.sa_sigaction != on_signal ||
	    (now.sa_flags & SA_SIGINFO))
		return false;
	set_action(signal, true);
	tgkill(getpid(), gettid(), signal);
	return true;
}

static void handle(struct slot *slot, siginfo_t *info, void *context)
{
	siginfo_t final = *info;
	bool fatal;

	if (fr_host_action(&slot->earlier)->sa_handler == SIG_DFL)
		/* The kernel would have dropped another process's signal to pid 1. */
		fatal = info->si_code > 0 || getpid() != 1 || info->si_pid == 1;
	else if (fr_host_action(&slot->earlier)->sa_handler == SIG_IGN)
		fatal = info->si_code > 0 || is_aborting(info, context);
	else
		fatal = ask_host(slot, info, context, &final);
	if (fatal)
		end_by(info, context, &final);
}

/* Without us the process would be gone by now. */
static bool is_too_late(void)
{
	pid_t tid = atomic_load(&exiting);

	return tid && tid != gettid() && !fr_shared_own_work && own_pid == getpid();
}

static void on_signal(int signal, siginfo_t *info, void *context)
{
	int saved = errno;

	if (atomic_load(&writer) == gettid()) {
		if (!atomic_load(&dump_done) || info->si_code <= 0)
			die_now(atomic_load(&fatal_signal));
		set_action(signal, false);
		return;
	}
	if (atomic_load(&writer) || is_too_late())
		await_end();
	if (!came_without_details(signal))
		handle(slot_of(signal), info, context);
	errno = saved;
}

bool fr_crash_is_under_way(void)
{
	const struct fr_arena *arena = visit();
	bool under_way = atomic_load(&writer) || (arena && fr_crash_is_being_handled(arena));

	fr_epoch_end_visit();
	return under_way;
}

bool fr_crash_at_exit(void)
{
	struct fr_arena *arena = visit();
	const struct fr_crash *crash = NULL;
	sigset_t before;

	/* The host may go on to an exec, which keeps the mask. */
	fr_sigmask(SIG_BLOCK, NULL, &before);
	if (arena && fr_crash_is_being_handled(arena) && become_writer(SIGSEGV) &&
	    (crash = fr_crash_confirm(arena, NULL, NULL))) {
		atomic_store(&fatal_signal, crash->signal);
		dump(arena, crash, false);
	} else if (arena && atomic_load(&writer) && atomic_load(&writer) != gettid()) {
		await_end();
	}
	fr_epoch_end_visit();
	fr_signals_restore(&before);
	return crash != NULL;
}
