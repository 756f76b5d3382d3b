/* recorder/hosted.h - what the preload library's hooks call. It has a symbol version of its own,
 * and is no part of the API: the two libraries are built and installed together.
 *
 * Threads: any.
 * Signals: as safe as the function that each is a hook of; all keep errno.
 */
#ifndef FR_HOSTED_H
#define FR_HOSTED_H

#include "profiler/knobs.h"

#include <pthread.h>
#include <signal.h>
#include <stdbool.h>

struct fr_unhooked {
	__typeof__(sigaction) *sigaction;
	__typeof__(pthread_sigmask) *pthread_sigmask;
	__typeof__(pthread_create) *pthread_create;
};

/* How a process came by the preload library. */
enum fr_lineage {
	FR_LINKED,   /* it calls frec_start() itself */
	FR_FIRST,    /* the command that was run, or what that has become by an exec */
	FR_FOLLOWER, /* a program that came of that one */
	FR_CONFINED, /* likewise, but under a seccomp filter that may forbid a start */
};

/* At load. Begins a recording if the settings want one of this process. Returns why it cannot, or
 * NULL. */
FR_PRIVATE const char *fr_shared_load(const struct fr_unhooked *unhooked, enum fr_lineage lineage);

/* Whether the settings want a recording of the program that this process is about to become. */
FR_PRIVATE bool fr_shared_follows_exec(const char *name);
FR_PRIVATE bool fr_shared_is_vforked(void);
/* See fr_site_bequeath(). */
FR_PRIVATE void fr_shared_bequeath(bool wanted);

/* First thing on a new thread. */
FR_PRIVATE void fr_shared_thread_begins(void);

/* sigaction() as the host sees it. False, with nothing done, unless one of our handlers has it. */
FR_PRIVATE bool fr_shared_sigaction(int signal, const struct sigaction *action,
				    struct sigaction *before);

/* Whether the signal is from one of our timers. */
FR_PRIVATE bool fr_shared_is_sampling_signal(int signal, const siginfo_t *info);

/* Before signalfd(): takes the sampling signal out of the set, or else moves to another. */
FR_PRIVATE void fr_shared_before_signalfd(sigset_t *set);

/* Whether this process has a recording, and is not merely the child of a vfork(). */
FR_PRIVATE bool fr_shared_may_have_thread(void);

/* See fr_signal_put_off(). False, with nothing done, where the signal's details would be lost. */
FR_PRIVATE bool fr_shared_put_off(int signal, siginfo_t *info, void *context);

/* From now on our new mappings are not locked; false if that needs a call that may be forbidden.
 * The second is as fr_sparse_next(). */
FR_PRIVATE bool fr_shared_before_mlockall(void);
FR_PRIVATE void fr_shared_next_sparse(uintptr_t from, uintptr_t *start, uintptr_t *end);

/* A thread of ours; 0 if there is none, and -1 if it has yet to run. */
FR_PRIVATE pid_t fr_shared_own_thread(void);

enum fr_occasion {
	FR_FOR_EXEC,	   /* the recording ends; a mere wrapper's is removed */
	FR_FOR_ONE_THREAD, /* none of our threads is left */
};

/* If this returns true, fr_shared_come_back() is due, and a new recording follows the old. */
FR_PRIVATE bool fr_shared_step_aside(enum fr_occasion occasion);
FR_PRIVATE void fr_shared_come_back(void);

/* Before a chroot, or a change of user or of namespace: opens the directories while their paths can
 * still be reached. With `wake`, a dormant recording is set up too. */
FR_PRIVATE void fr_shared_keep_access(bool wake);

/* The two steps of an exit. The second alone does both. */
FR_PRIVATE void fr_shared_exit_begins(void);
FR_PRIVATE void fr_shared_before_exit(void);

#endif
