/* preload/handlers.c - see handlers.h. The atomics are sequentially consistent. */
#include "preload/handlers.h"

#include "preload/next.h"
#include "recorder/hosted.h"

#include <errno.h>

FR_DECLARE_NEXT(sigaction);
FR_DECLARE_NEXT(pthread_sigmask);

typedef void handler_fn(int signal, siginfo_t *info, void *context);

__attribute__((tls_model("initial-exec"))) _Thread_local struct fr_guard fr_guard;

/* The host's. The kernel has their masks and flags, but for SA_SIGINFO. */
static struct {
	handler_fn *_Atomic function;
	atomic_bool wants_info;
} handlers[NSIG];

static atomic_bool host_has_threads;

/* It gives a plain handler three arguments too, as the kernel does. */
static void on_signal(int signal, siginfo_t *info, void *context)
{
	struct sigaction action;
	int saved;

	if (!fr_guard.inside || !fr_shared_put_off(signal, info, context)) {
		atomic_load (&handlers[signal].function)(signal, info, context);
		return;
	}
	saved = errno;
	fr_guard.held |= UINT64_C(1) << (signal - 1);
	/* The kernel has just reset a one-shot handler, which has yet to have its shot. */
	if (FR_NEXT(sigaction)(signal, NULL, &action) == 0 && action.sa_handler == SIG_DFL) {
		action.sa_sigaction = on_signal;
		action.sa_flags |= SA_SIGINFO;
		FR_NEXT(sigaction)(signal, &action, NULL);
	}
	errno = saved;
}

void fr_deliver_held_signals(void)
{
	uint64_t held = fr_guard.held;
	int saved = errno;
	sigset_t set;

	fr_guard.held = 0;
	sigemptyset(&set);
	for (; held; held &= held - 1)
		sigaddset(&set, __builtin_ctzll(held) + 1);
	FR_NEXT(pthread_sigmask)(SIG_UNBLOCK, &set, NULL);
	errno = saved;
}

/* What an instruction or a system call raises cannot wait. */
static bool must_stand_in_front(int signal, const struct sigaction *action)
{
	return action && action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN &&
	       action->sa_sigaction != on_signal && signal > 0 && signal < NSIG &&
	       signal != SIGSEGV && signal != SIGBUS && signal != SIGILL && signal != SIGFPE &&
	       signal != SIGTRAP && signal != SIGSYS && signal != SIGABRT &&
	       !atomic_load(&host_has_threads) && fr_shared_may_have_thread() &&
	       fr_allocator_guard(true);
}

int fr_handlers_sigaction(int signal, const struct sigaction *action, struct sigaction *before)
{
	bool known = signal > 0 && signal < NSIG;
	handler_fn *function = known ? atomic_load(&handlers[signal].function) : NULL;
	bool wanted_info = known && atomic_load(&handlers[signal].wants_info);
	struct sigaction ours;
	int result;

	if (must_stand_in_front(signal, action)) {
		ours = *action;
		atomic_store(&handlers[signal].function, action->sa_sigaction);
		atomic_store(&handlers[signal].wants_info, action->sa_flags & SA_SIGINFO);
		ours.sa_sigaction = on_signal;
		ours.sa_flags |= SA_SIGINFO;
		action = &ours;
	}
	result = FR_NEXT(sigaction)(signal, action, before);
	if (result == 0 && before && before->sa_sigaction == on_signal) {
		before->sa_sigaction = function;
		before->sa_flags &= wanted_info ? ~0 : ~SA_SIGINFO;
	}
	return result;
}

sighandler_t fr_handlers_adopt(int signal, sighandler_t before)
{
	struct sigaction action = { .sa_handler = before };
	int saved = errno;

	if (before == SIG_ERR)
		return before;
	if (action.sa_sigaction == on_signal)
		action.sa_sigaction = atomic_load(&handlers[signal].function);
	before = action.sa_handler;
	if (!atomic_load(&host_has_threads) && FR_NEXT(sigaction)(signal, NULL, &action) == 0 &&
	    must_stand_in_front(signal, &action))
		fr_handlers_sigaction(signal, &action, NULL);
	errno = saved;
	return before;
}

void fr_handlers_release(void)
{
	if (!atomic_exchange(&host_has_threads, true))
		fr_allocator_guard(false);
}
