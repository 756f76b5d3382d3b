/* preload/credentials.c - gets our threads out of the way of calls that they would spoil.
 *
 * The kernel refuses some changes of namespace to a process with threads. And glibc repeats each
 * change of ids on every thread, and aborts if the results differ: they do once the host has
 * changed its capabilities, which it can only do for its own thread.
 *
 * Threads: any.
 * Signals: as the functions that it hooks.
 */
#include "preload/next.h"
#include "recorder/hosted.h"

#include <errno.h>
#include <grp.h>
#include <linux/capability.h>
#include <sched.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define NEED_ONE_THREAD (CLONE_NEWUSER | CLONE_THREAD | CLONE_SIGHAND | CLONE_VM)
/* Joining these also needs a root directory that no other thread shares. */
#define JOINED_BY_ONE_THREAD (CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWTIME)

static bool read_capabilities(pid_t tid,
			      struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3])
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, tid };

	return syscall(SYS_capget, &header, sets) == 0;
}

/* In doubt, yes. */
static bool has_other_capabilities(void)
{
	struct __user_cap_data_struct hosts[_LINUX_CAPABILITY_U32S_3],
		ours[_LINUX_CAPABILITY_U32S_3];
	pid_t tid = fr_shared_own_thread();
	int saved = errno;
	bool differ = tid && (!read_capabilities(0, hosts) || !read_capabilities(tid, ours) ||
			      memcmp(hosts, ours, sizeof(ours)) != 0);

	errno = saved;
	return differ;
}

static bool before_namespace(int kinds, int needing_one_thread)
{
	if (kinds & (CLONE_NEWUSER | CLONE_NEWNS))
		fr_shared_keep_access(false);
	return kinds & needing_one_thread;
}

/* Only root has access to lose; and most programs that name an id of 0 or -1 are staying root. */
static bool before_user(uid_t id)
{
	if (id != 0 && id != (uid_t)-1 && geteuid() == 0)
		fr_shared_keep_access(false);
	return has_other_capabilities();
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

HOOK(unshare, before_namespace(flags, NEED_ONE_THREAD), (int flags), (flags))
HOOK(setns, before_namespace(kinds ? kinds : ~0, JOINED_BY_ONE_THREAD), (int fd, int kinds),
     (fd, kinds))

HOOK(setuid, before_user(id), (uid_t id), (id))
HOOK(setgid, has_other_capabilities(), (gid_t id), (id))
HOOK(seteuid, before_user(id), (uid_t id), (id))
HOOK(setegid, has_other_capabilities(), (gid_t id), (id))
HOOK(setreuid, before_user(id), (uid_t real, uid_t id), (real, id))
HOOK(setregid, has_other_capabilities(), (gid_t real, gid_t id), (real, id))
HOOK(setresuid, before_user(id), (uid_t real, uid_t id, uid_t saved), (real, id, saved))
HOOK(setresgid, has_other_capabilities(), (gid_t real, gid_t id, gid_t saved), (real, id, saved))
HOOK(setgroups, has_other_capabilities(), (size_t count, const gid_t *groups), (count, groups))
HOOK(initgroups, has_other_capabilities(), (const char *user, gid_t group), (user, group))

FR_DECLARE_NEXT(chroot);

FR_HOOKED int chroot(const char *path)
{
	fr_shared_keep_access(true);
	return FR_NEXT(chroot)(path);
}
