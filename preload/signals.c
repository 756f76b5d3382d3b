/* preload/signals.c - keeps our handlers in front of the host's, and our timers' signals from the
 * host. To the host, its own actions seem to be the ones in force.
 *
 * Threads: any.
 * Signals: safe.
 */
#include "preload/handlers.h"
#include "preload/next.h"
#include "profiler/masks.h"
#include "recorder/hosted.h"

#include <errno.h>
#include <sys/signalfd.h>

FR_DECLARE_NEXT(pthread_sigmask);
FR_DECLARE_NEXT(signal);
FR_DECLARE_NEXT(sysv_signal);
FR_DECLARE_NEXT(sigtimedwait);
FR_DECLARE_NEXT(signalfd);

FR_HOOKED int sigaction(int number, const struct sigaction *action, struct sigaction *before)
{
	return fr_shared_sigaction(number, action, before)
		       ? 0
		       : fr_handlers_sigaction(number, action, before);
}

/* Before our constructor has run, the library's way past this hook leads here again. */
FR_HOOKED int pthread_sigmask(int how, const sigset_t *set, sigset_t *before)
{
	return fr_knob(FR_KNOB_SIGNAL) && fr_is_loaded ? fr_shared_sigmask(how, set, before)
						       : FR_NEXT(pthread_sigmask)(how, set, before);
}

FR_HOOKED int sigprocmask(int how, const sigset_t *set, sigset_t *before)
{
	int err = pthread_sigmask(how, set, before);

	if (err)
		errno = err;
	return err ? -1 : 0;
}

static sighandler_t set_handler(int number, sighandler_t handler, unsigned flags,
				__typeof__(signal) *next)
{
	struct sigaction action = { .sa_handler = handler, .sa_flags = (int)flags }, before;

	return handler != SIG_ERR && fr_shared_sigaction(number, &action, &before)
		       ? before.sa_handler
		       : fr_handlers_adopt(number, next(number, handler));
}

FR_HOOKED sighandler_t signal(int number, sighandler_t handler)
{
	return set_handler(number, handler, SA_RESTART, FR_NEXT(signal));
}

/* What signal() is in a program built for strict ISO C. */
FR_HOOKED sighandler_t __sysv_signal(int number, sighandler_t handler)
{
	return set_handler(number, handler, SA_RESETHAND | SA_NODEFER, FR_NEXT(sysv_signal));
}

/* Old names. The headers declare them only for some standards, or as deprecated. */
FR_HOOKED __typeof__(signal) fr_bsd_signal __asm__("bsd_signal"), fr_sigset __asm__("sigset");
FR_HOOKED int fr_sigignore(int number) __asm__("sigignore");

sighandler_t fr_bsd_signal(int number, sighandler_t handler)
{
	return signal(number, handler);
}

FR_HOOKED sighandler_t ssignal(int number, sighandler_t handler)
{
	return signal(number, handler);
}

FR_HOOKED sighandler_t sysv_signal(int number, sighandler_t handler)
{
	return __sysv_signal(number, handler);
}

int fr_sigignore(int number)
{
	return sigaction(number, &(struct sigaction){ .sa_handler = SIG_IGN }, NULL);
}

sighandler_t fr_sigset(int number, sighandler_t handler)
{
	struct sigaction action = { .sa_handler = handler }, before;
	sigset_t one, blocked;

	sigemptyset(&one);
	if (sigaddset(&one, number) != 0 ||
	    sigaction(number, handler == SIG_HOLD ? NULL : &action, &before) != 0)
		return SIG_ERR;
	sigprocmask(handler == SIG_HOLD ? SIG_BLOCK : SIG_UNBLOCK, &one, &blocked);
	return sigismember(&blocked, number) ? SIG_HOLD : before.sa_handler;
}

/* An init that waits for every signal would pass ours on to its child. */
FR_HOOKED int sigtimedwait(const sigset_t *set, siginfo_t *info, const struct timespec *timeout)
{
	siginfo_t own;
	int number;

	info = info ? info : &own;
	do
		number = FR_NEXT(sigtimedwait)(set, info, timeout);
	while (number > 0 && fr_shared_is_sampling_signal(number, info) && !timeout);
	if (number > 0 && fr_shared_is_sampling_signal(number, info)) {
		/* To wait again in full might never end. */
		errno = EINTR;
		return -1;
	}
	return number;
}

FR_HOOKED int sigwaitinfo(const sigset_t *set, siginfo_t *info)
{
	return sigtimedwait(set, info, NULL);
}

FR_HOOKED int sigwait(const sigset_t *set, int *number)
{
	int saved = errno, found, err;

	do
		found = sigtimedwait(set, NULL, NULL);
	while (found < 0 && errno == EINTR);
	err = found < 0 ? errno : 0;
	if (!err)
		*number = found;
	errno = saved;
	return err;
}

FR_HOOKED int signalfd(int fd, const sigset_t *set, int flags)
{
	sigset_t others = *set;

	fr_shared_before_signalfd(&others);
	return FR_NEXT(signalfd)(fd, &others, flags);
}
