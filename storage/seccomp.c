/* storage/seccomp.c - see seccomp.h. */
#include "storage/seccomp.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#define LABEL "\nSeccomp_filters:"
#define UNKNOWN (-1)

static _Atomic long noted;

long fr_shared_seccomp_filters(void)
{
	char status[4096];
	const char *found;
	ssize_t size;
	int fd;

	if (prctl(PR_GET_SECCOMP) <= 0)
		return 0;
	fd = open("/proc/thread-self/status", O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return UNKNOWN;
	size = read(fd, status, sizeof(status) - 1);
	close(fd);
	status[size > 0 ? size : 0] = '\0';
	found = strstr(status, LABEL);
	return found ? strtol(found + strlen(LABEL), NULL, 10) : UNKNOWN;
}

void fr_seccomp_note(void)
{
	atomic_store(&noted, fr_shared_seccomp_filters());
}

bool fr_seccomp_is_stricter(void)
{
	int saved = errno;
	long count = atomic_load(&noted) ? fr_shared_seccomp_filters() : prctl(PR_GET_SECCOMP) > 0;

	errno = saved;
	return count && (count == UNKNOWN || count > atomic_load(&noted));
}
