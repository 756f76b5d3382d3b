/* profiler/masks.c - see masks.h. */
#include "profiler/masks.h"

#include "profiler/handler.h"
#include "profiler/knobs.h"
#include "storage/signals.h"

/* A mask can come back without a call, as at the return from a handler. So the sampling signal
 * seems blocked only while this one really is, as it is when a thread blocks all. */
#define WITNESS (NSIG - 1)

/* The signal that is open though the host has blocked it, or 0. */
static __attribute__((tls_model("initial-exec"))) _Thread_local volatile sig_atomic_t kept_open;

static bool has(const sigset_t *set, int signal)
{
	return signal && set && sigismember(set, signal) == 1;
}

/* Not one that the host handles, whose mask must be exact; nor for `wall`, which wakes sleepers. */
static int signal_to_keep_open(void)
{
	int signal = (int)fr_knob(FR_KNOB_SIGNAL);

	return fr_handler_has(signal) && !fr_handler_is_shared(signal) && !fr_knob(FR_KNOB_WALL)
		       ? signal
		       : 0;
}

int fr_shared_sigmask(int how, const sigset_t *set, sigset_t *before)
{
	int was_open, signal, err;
	sigset_t without;

	if (how == SIG_UNBLOCK && has(set, WITNESS) && !has(set, kept_open))
		fr_shared_mask_close();
	was_open = kept_open;
	signal = was_open ? was_open : signal_to_keep_open();
	if (has(set, signal) && (how == SIG_BLOCK || how == SIG_SETMASK)) {
		kept_open = signal == signal_to_keep_open() && has(set, WITNESS) ? signal : 0;
		without = *set;
		if (kept_open)
			sigdelset(&without, signal);
		set = &without;
	} else if (set && (how == SIG_SETMASK || (has(set, signal) && how == SIG_UNBLOCK))) {
		kept_open = 0;
	}
	err = fr_sigmask(how, set, before);
	if (!err && was_open && has(before, WITNESS))
		sigaddset(before, was_open);
	return err;
}

static void change(int how, int signal)
{
	sigset_t one;

	sigemptyset(&one);
	sigaddset(&one, signal);
	fr_sigmask(how, &one, NULL);
}

bool fr_shared_mask_close_for_exec(void)
{
	int signal = kept_open;
	sigset_t blocked;

	if (!signal || fr_sigmask(SIG_BLOCK, NULL, &blocked) || !has(&blocked, WITNESS))
		return false;
	change(SIG_BLOCK, signal);
	return true;
}

bool fr_shared_mask_close(void)
{
	bool closed = fr_shared_mask_close_for_exec();

	kept_open = 0;
	return closed;
}

void fr_shared_mask_open(void)
{
	int signal = signal_to_keep_open();
	sigset_t blocked;

	if (!signal || fr_sigmask(SIG_BLOCK, NULL, &blocked) || !has(&blocked, signal) ||
	    !has(&blocked, WITNESS))
		return;
	kept_open = signal;
	change(SIG_UNBLOCK, signal);
}

bool fr_mask_holds_back(int signal, siginfo_t *info, ucontext_t *context)
{
	if (signal != kept_open || !has(&context->uc_sigmask, WITNESS))
		return false;
	kept_open = 0;
	fr_signal_put_off(signal, info, context, info->si_code != SI_TKILL);
	return true;
}
