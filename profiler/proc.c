/* profiler/proc.c - see proc.h. */
#include "profiler/proc.h"

#include "repository/io.h"
#include "storage/text.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static _Atomic int self = -1;

bool fr_proc_open(void)
{
	if (atomic_load(&self) < 0)
		atomic_store(&self, open("/proc/self", O_PATH | O_DIRECTORY | O_CLOEXEC));
	return atomic_load(&self) >= 0;
}

void fr_proc_close(void)
{
	fr_close(atomic_exchange(&self, -1));
}

void fr_proc_after_fork(void)
{
	atomic_store(&self, -1);
}

int fr_proc_directory(void)
{
	return atomic_load(&self);
}

int fr_proc_open_file(const char *name)
{
	int dir = atomic_load(&self), fd = dir < 0 ? -1 : openat(dir, name, O_RDONLY | O_CLOEXEC);

	return fd >= 0 ? fd : dir < 0 ? -ENOENT : -errno;
}

bool fr_proc_read(pid_t tid, const char *name, char text[FR_PROC_TEXT_MAX])
{
	char room[64];
	struct fr_text path = fr_text_in(room, sizeof(room));
	ssize_t got;
	int fd;

	if (tid) {
		fr_text_add(&path, "task/");
		fr_text_add_number(&path, (uint64_t)tid, 10, 1);
		fr_text_add(&path, "/");
	}
	fr_text_add(&path, name);
	fd = fr_proc_open_file(room);
	got = fd < 0 ? -1 : read(fd, text, FR_PROC_TEXT_MAX - 1);
	fr_close(fd);
	text[got > 0 ? got : 0] = '\0';
	return got > 0;
}

uint64_t fr_proc_number(const char *text, const char *label, int base)
{
	const char *found = strstr(text, label);

	return found ? strtoull(found + strlen(label), NULL, base) : 0;
}
