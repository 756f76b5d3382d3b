/* recorder/threads.c - see threads.h. */
#include "recorder/threads.h"

#include "profiler/profiler.h"
#include "storage/signals.h"
#include "storage/thread.h"

#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

/* The host's thread-local data comes out of it too, and the demangler recurses deeply. */
#define STACK_SIZE (8 * FR_MIB)

__typeof__(pthread_create) *fr_pthread_create = pthread_create;

int fr_thread_start(pthread_t *thread, void *(*run)(void *), void *argument)
{
	pthread_attr_t attributes;
	sigset_t blocked, before;
	int err = pthread_attr_init(&attributes);

	if (err)
		return -err;
	pthread_attr_setstacksize(&attributes, STACK_SIZE);
	fr_signals_but_faults(&blocked);
	pthread_sigmask(SIG_SETMASK, &blocked, &before);
	fr_mute();
	err = fr_pthread_create(thread, &attributes, run, argument);
	fr_unmute();
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	pthread_attr_destroy(&attributes);
	return -err;
}

void fr_thread_introduce(const char *name)
{
	prctl(PR_SET_NAME, name);
	fr_mute();
	fr_profiler_enter(true);
}

void fr_thread_await_end(pid_t tid)
{
	int64_t deadline = fr_now() + FR_SECOND;

	while (tid > 0 && tgkill(getpid(), tid, 0) == 0 && fr_now() < deadline)
		fr_sleep(50 * FR_MICROSECOND);
}
