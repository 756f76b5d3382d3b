/* storage/signals.c - see signals.h. The atomics are sequentially consistent. */
#include "storage/signals.h"

#include "storage/memory.h"
#include "storage/seccomp.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

int (*fr_sigaction)(int, const struct sigaction *, struct sigaction *) = sigaction;
int (*fr_sigmask)(int, const sigset_t *, sigset_t *) = pthread_sigmask;

void fr_signals_block(sigset_t *before)
{
	sigset_t all;

	sigfillset(&all);
	fr_sigmask(SIG_BLOCK, &all, before);
}

void fr_signals_restore(const sigset_t *before)
{
	fr_sigmask(SIG_SETMASK, before, NULL);
}

void fr_host_action_swap(struct fr_host_action *host, const struct sigaction *action,
			 struct sigaction *before)
{
	const struct sigaction *old = fr_host_action(host);

	if (action) {
		unsigned next = (atomic_fetch_add(&host->latest, 1) + 1) % FR_COUNT(host->copies);

		host->copies[next] = *action;
		old = &host->copies[atomic_exchange(&host->current, next)];
	}
	if (before)
		*before = *old;
}

void fr_signal_put_off(int signal, siginfo_t *info, ucontext_t *context, bool to_any_thread)
{
	int saved = errno;

	fr_signals_block(NULL);
	sigaddset(&context->uc_sigmask, signal);
	if (fr_seccomp_is_stricter())
		tgkill(getpid(), gettid(), signal);
	/* The kernel lets only the main thread pass on the details of another sender. */
	else if (!to_any_thread)
		syscall(SYS_rt_tgsigqueueinfo, getpid(), gettid(), signal, info);
	else if (syscall(SYS_rt_sigqueueinfo, getpid(), signal, info) != 0)
		kill(getpid(), signal);
	errno = saved;
}

void fr_signal_forward(int signal, struct fr_host_action *host, siginfo_t *info,
		       ucontext_t *context)
{
	static const struct sigaction by_default;
	struct sigaction action = *fr_host_action(host);
	sigset_t before;

	if (!fr_signal_has_handler(&action))
		return;
	for (int other = 1; other < NSIG; other++)
		if (sigismember(&context->uc_sigmask, other) == 1)
			sigaddset(&action.sa_mask, other);
	if (!(action.sa_flags & SA_NODEFER))
		sigaddset(&action.sa_mask, signal);
	if ((unsigned)action.sa_flags & SA_RESETHAND)
		fr_host_action_swap(host, &by_default, NULL);
	fr_sigmask(SIG_SETMASK, &action.sa_mask, &before);
	if (action.sa_flags & SA_SIGINFO)
		action.sa_sigaction(signal, info, context);
	else
		action.sa_handler(signal);
	fr_signals_restore(&before);
}

void fr_signals_but_faults(sigset_t *set)
{
	static const int faults[] = { SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGSYS };

	sigfillset(set);
	for (size_t i = 0; i < FR_COUNT(faults); i++)
		sigdelset(set, faults[i]);
}
