/* preload/mlock.c - hooks mlockall(), which would fill and pin all that we have merely set aside:
 * the arena up to its ceiling, and a signal stack for each thread.
 *
 * Threads: any.
 * Signals: not safe.
 */
#include "preload/next.h"
#include "recorder/hosted.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

FR_DECLARE_NEXT(mlockall);

typedef int range_fn(uintptr_t from, uintptr_t to, void *context);

static int add_up(uintptr_t from, uintptr_t to, void *total)
{
	*(size_t *)total += to - from;
	return 0;
}

/* Like mlockall(), it fails only for want of the right or of the quota, not of a page. */
static int lock_range(uintptr_t from, uintptr_t to, void *flags)
{
	if (mlock2((void *)from, to - from, MLOCK_ONFAULT) != 0)
		return errno == ENOMEM && msync((void *)from, to - from, MS_ASYNC) != 0 ? 0 : errno;
	if (!(*(int *)flags & MCL_ONFAULT))
		mlock((void *)from, to - from);
	return 0;
}

static int for_hosts_parts(FILE *maps, range_fn *visit, void *context)
{
	char *line = NULL;
	size_t room = 0;
	int err = 0;

	while (!err && getline(&line, &room, maps) > 0) {
		char *dash;
		uintptr_t from = strtoumax(line, &dash, 16), to = strtoumax(dash + 1, NULL, 16);

		for (uintptr_t start, end; from < to && !err; from = end) {
			fr_shared_next_sparse(from, &start, &end);
			if (from < start)
				err = visit(from, start < to ? start : to, context);
		}
	}
	free(line);
	return err;
}

/* Whether so much may be locked; tried on spare addresses, since only the kernel knows the rights.
 */
static int try_quota(size_t size)
{
	void *spare =
		mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	int err = spare != MAP_FAILED && mlock2(spare, size, MLOCK_ONFAULT) ? errno : 0;

	if (spare != MAP_FAILED)
		munmap(spare, size);
	return err;
}

/* A refusal must come before any change, or it would undo what the host has locked earlier. */
static int check_quota(FILE *maps)
{
	struct rlimit limit;
	size_t total = 0;

	for_hosts_parts(maps, add_up, &total);
	rewind(maps);
	return getrlimit(RLIMIT_MEMLOCK, &limit) == 0 && total > limit.rlim_cur
		       ? try_quota(limit.rlim_cur + (size_t)getpagesize())
		       : 0;
}

FR_HOOKED int mlockall(int flags)
{
	bool known = !(flags & ~(MCL_CURRENT | MCL_FUTURE | MCL_ONFAULT));
	int saved = errno, err = 0;
	FILE *maps = known && fr_shared_before_mlockall() && (flags & MCL_CURRENT)
			     ? fopen("/proc/self/maps", "re")
			     : NULL;

	errno = saved;
	if (!maps)
		return FR_NEXT(mlockall)(flags);
	err = check_quota(maps);
	/* First, so that a mapping that another thread makes meanwhile is not missed. */
	if (!err && (flags & MCL_FUTURE ? FR_NEXT(mlockall)(flags & ~MCL_CURRENT) : munlockall()))
		err = errno;
	if (!err && (err = for_hosts_parts(maps, lock_range, &flags)))
		munlockall();
	fclose(maps);
	errno = err ? err : saved;
	return err ? -1 : 0;
}
