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

FR_DECLARE_NEXT(mlockall);

/* Like mlockall(), it fails only for want of the right or of the quota, not of a page. */
static int lock_range(uintptr_t from, uintptr_t to, bool fill)
{
	if (from >= to)
		return 0;
	if (mlock2((void *)from, to - from, MLOCK_ONFAULT) != 0)
		return errno == ENOMEM && msync((void *)from, to - from, MS_ASYNC) != 0 ? 0 : errno;
	if (fill)
		mlock((void *)from, to - from);
	return 0;
}

static int lock_hosts_part(uintptr_t from, uintptr_t to, bool fill)
{
	uintptr_t start, end;
	int err = 0;

	for (; from < to && !err; from = end) {
		fr_shared_next_sparse(from, &start, &end);
		err = lock_range(from, start < to ? start : to, fill);
	}
	return err;
}

static int lock_mappings(FILE *maps, bool fill)
{
	char *line = NULL;
	size_t room = 0;
	int err = 0;

	while (!err && getline(&line, &room, maps) > 0) {
		char *dash;
		uintptr_t from = strtoumax(line, &dash, 16);

		err = lock_hosts_part(from, strtoumax(dash + 1, NULL, 16), fill);
	}
	free(line);
	return err;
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
	/* First, so that a mapping that another thread makes meanwhile is not missed. */
	if (flags & MCL_FUTURE ? FR_NEXT(mlockall)(flags & ~MCL_CURRENT) : munlockall())
		err = errno;
	if (!err && (err = lock_mappings(maps, !(flags & MCL_ONFAULT))))
		munlockall();
	fclose(maps);
	errno = err ? err : saved;
	return err ? -1 : 0;
}
