/* recctl/source/owner.c - see owner.h. */
#include "recctl/source/owner.h"

#include "recctl/report.h"
#include "repository/folder.h"

#include <errno.h>
#include <grp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

static gid_t own_gid;
static bool changed;

struct owner owner_of(int fd)
{
	struct stat status;

	if (fd < 0 || fstat(fd, &status) != 0)
		return (struct owner){ geteuid(), getegid() };
	return (struct owner){ status.st_uid, status.st_gid };
}

struct owner owner_of_repository(int repository)
{
	struct owner owner = owner_of(repository);
	struct fr_listing listing;
	struct stat status;
	const char *name;
	bool found = false;

	for (fr_listing_open(&listing, geteuid() ? -1 : repository);
	     (name = fr_listing_next(&listing));) {
		if ((!fr_is_id(name) && strcmp(name, FR_WORKERS_DIR) != 0) ||
		    fstatat(repository, name, &status, AT_SYMLINK_NOFOLLOW) != 0 ||
		    !S_ISDIR(status.st_mode) || (found && status.st_uid))
			continue;
		owner = (struct owner){ status.st_uid, status.st_gid };
		found = true;
	}
	return owner;
}

static void check(int result)
{
	if (result != 0)
		exit(report(STATUS_FAILED, "cannot act as the repository's owner: %s",
			    strerror(errno)));
}

void owner_become(struct owner owner)
{
	if (geteuid() != 0 || owner.uid == 0)
		return;
	own_gid = getegid();
	check(setgroups(0, NULL));
	check(setegid(owner.gid));
	check(seteuid(owner.uid));
	changed = true;
}

void owner_leave(void)
{
	if (!changed)
		return;
	check(seteuid(0));
	check(setegid(own_gid));
	prctl(PR_SET_DUMPABLE, 1); /* The change cleared it, which closes parts of /proc/self. */
	changed = false;
}
