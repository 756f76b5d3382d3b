/* storage/signals.c - see signals.h. The atomics are sequentially consistent. */
#include "storage/signals.h"

#include "storage/memory.h"

int (*fr_sigaction)(int, const struct sigaction *, struct sigaction *) = sigaction;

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
	pthread_sigmask(SIG_SETMASK, &action.sa_mask, &before);
	if (action.sa_flags & SA_SIGINFO)
		action.sa_sigaction(signal, info, context);
	else
		action.sa_handler(signal);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void fr_signals_but_faults(sigset_t *set)
{
	static const int faults[] = { SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGSYS };

	sigfillset(set);
	for (size_t i = 0; i < FR_COUNT(faults); i++)
		sigdelset(set, faults[i]);
}
