/* preload/credentials.c - gets our threads out of the way of calls that they would spoil.
 *
 * The kernel refuses some changes of namespace to a process with threads. And glibc repeats each
 * change of ids on every thread, and aborts if the results differ: they do once the host has kept
 * capabilities, which it can only do for its own thread.
 *
 * Threads: any.
 * Signals: as the functions that it hooks.
 */
#include "preload/next.h"
#include "recorder/hosted.h"

#include <grp.h>
#include <linux/securebits.h>
#include <sched.h>
#include <sys/prctl.h>
#include <unistd.h>

#define NEED_ONE_THREAD (CLONE_NEWUSER | CLONE_THREAD | CLONE_SIGHAND | CLONE_VM)
/* Joining these also needs a root directory that no other thread shares. */
#define JOINED_BY_ONE_THREAD (CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWTIME)

static bool keeps_capabilities(void)
{
	int bits = prctl(PR_GET_SECUREBITS);

	return bits > 0 && (bits & (SECBIT_KEEP_CAPS | SECBIT_NO_SETUID_FIXUP));
}

#define HOOK(name, condition, parameters, arguments)                                 \
	FR_DECLARE_NEXT(name);                                                       \
	FR_HOOKED int name parameters                                                \
	{                                                                            \
		bool aside = (condition) && fr_shared_step_aside(FR_FOR_ONE_THREAD); \
		int result = FR_NEXT(name) arguments; /* NOLINT */                   \
                                                                                     \
		if (aside)                                                           \
			fr_shared_come_back();                                       \
		return result;                                                       \
	}

HOOK(unshare, flags &NEED_ONE_THREAD, (int flags), (flags))
HOOK(setns, !kinds || (kinds & JOINED_BY_ONE_THREAD), (int fd, int kinds), (fd, kinds))

HOOK(setuid, keeps_capabilities(), (uid_t id), (id))
HOOK(setgid, keeps_capabilities(), (gid_t id), (id))
HOOK(seteuid, keeps_capabilities(), (uid_t id), (id))
HOOK(setegid, keeps_capabilities(), (gid_t id), (id))
HOOK(setreuid, keeps_capabilities(), (uid_t real, uid_t id), (real, id))
HOOK(setregid, keeps_capabilities(), (gid_t real, gid_t id), (real, id))
HOOK(setresuid, keeps_capabilities(), (uid_t real, uid_t id, uid_t saved), (real, id, saved))
HOOK(setresgid, keeps_capabilities(), (gid_t real, gid_t id, gid_t saved), (real, id, saved))
HOOK(setgroups, keeps_capabilities(), (size_t count, const gid_t *groups), (count, groups))
HOOK(initgroups, keeps_capabilities(), (const char *user, gid_t group), (user, group))

FR_DECLARE_NEXT(chroot);

FR_HOOKED int chroot(const char *path)
{
	fr_shared_before_chroot();
	return FR_NEXT(chroot)(path);
}
