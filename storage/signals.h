/* storage/signals.h - shares a signal with the host: our handler stands in front of the host's.
 *
 * Threads: any.
 * Signals: safe.
 */
#ifndef FR_SIGNALS_H
#define FR_SIGNALS_H

#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <ucontext.h>

/* sigaction() and pthread_sigmask() themselves, past the preload library's hooks. Changed only at
 * load. */
extern int (*fr_sigaction)(int signal, const struct sigaction *action, struct sigaction *before);
extern int (*fr_sigmask)(int how, const sigset_t *set, sigset_t *before);

/* Blocks every signal, and gives the mask to put back with fr_signals_restore(). */
void fr_signals_block(sigset_t *before);
void fr_signals_restore(const sigset_t *before);

/* What the host wants done on a signal. A change goes into the next of a few copies, so a handler
 * never reads half of one. All zero is the default action. */
struct fr_host_action {
	struct sigaction copies[4];
	_Atomic unsigned current, latest;
};

/* As sigaction(): either pointer may be NULL. */
void fr_host_action_swap(struct fr_host_action *host, const struct sigaction *action,
			 struct sigaction *before);

static inline const struct sigaction *fr_host_action(const struct fr_host_action *host)
{
	return &host->copies[atomic_load(&host->current)];
}

static inline bool fr_signal_has_handler(const struct sigaction *action)
{
	return action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN;
}

/* Ignored by default, and no other meaning to the kernel. */
static inline bool fr_signal_is_harmless(int signal)
{
	return signal == SIGURG || signal == SIGWINCH;
}

/* From a handler: has the signal delivered again once the interrupted code unblocks it. */
void fr_signal_put_off(int signal, siginfo_t *info, ucontext_t *context, bool to_any_thread);

/* Calls the host's handler, if it has one, with the mask and the one-shot behaviour that the kernel
 * would have given it. */
void fr_signal_forward(int signal, struct fr_host_action *host, siginfo_t *info,
		       ucontext_t *context);

/* Every signal but those that an instruction or a system call can raise. */
void fr_signals_but_faults(sigset_t *set);

#endif
