/* tests/e2e/host/faults.c - see host.h. Makes the library's Nth call of some kind fail, and steps
 * its wall clock. The linker's --wrap sends its calls here. */
#include "host.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <time.h>

enum kind {
	OPEN,
	WRITE,
	SHORT_WRITE,
	RENAME,
	SYNC,
	MMAP,
	MALLOC,
	THREAD,
	KINDS
};

static const char *const names[KINDS] = { "open",  "write", "short-write", "rename",
					  "fsync", "mmap",  "malloc",	   "thread" };
static atomic_long calls[KINDS], first_failure[KINDS], failures[KINDS];
static _Atomic int64_t wall_step;

int __real_open(const char *path, int flags, ...);
int __real_openat(int dir, const char *path, int flags, ...);
ssize_t __real_pwrite(int fd, const void *data, size_t size, off_t offset);
int __real_rename(const char *from, const char *to);
int __real_renameat(int from_dir, const char *from, int to_dir, const char *to);
int __real_fsync(int fd);
int __real_fdatasync(int fd);
void *__real_mmap(void *at, size_t size, int protection, int flags, int fd, off_t offset);
void *__real_malloc(size_t size);
void *__real_calloc(size_t count, size_t size);
int __real_pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
			  void *argument);
int __real_clock_gettime(clockid_t clock, struct timespec *time);

static bool fails(enum kind kind, int err)
{
	long nth = atomic_fetch_add(&calls[kind], 1) + 1, first = atomic_load(&first_failure[kind]);

	if (!first || nth < first || nth - first >= atomic_load(&failures[kind]))
		return false;
	errno = err;
	return true;
}

int __wrap_open(const char *path, int flags, ...)
{
	return fails(OPEN, EMFILE) ? -1 : __real_open(path, flags, 0600);
}

int __wrap_openat(int dir, const char *path, int flags, ...)
{
	return fails(OPEN, EMFILE) ? -1 : __real_openat(dir, path, flags, 0600);
}

/* A short write is followed by an error, as when a disk fills. */
ssize_t __wrap_pwrite(int fd, const void *data, size_t size, off_t offset)
{
	static _Thread_local bool was_short;

	if (was_short) {
		was_short = false;
		errno = ENOSPC;
		return -1;
	}
	if (fails(WRITE, EIO))
		return -1;
	was_short = size > 1 && fails(SHORT_WRITE, 0);
	return __real_pwrite(fd, data, was_short ? size / 2 : size, offset);
}

int __wrap_rename(const char *from, const char *to)
{
	return fails(RENAME, EIO) ? -1 : __real_rename(from, to);
}

int __wrap_renameat(int from_dir, const char *from, int to_dir, const char *to)
{
	return fails(RENAME, EIO) ? -1 : __real_renameat(from_dir, from, to_dir, to);
}

int __wrap_fsync(int fd)
{
	return fails(SYNC, EIO) ? -1 : __real_fsync(fd);
}

int __wrap_fdatasync(int fd)
{
	return fails(SYNC, EIO) ? -1 : __real_fdatasync(fd);
}

void *__wrap_mmap(void *at, size_t size, int protection, int flags, int fd, off_t offset)
{
	return fails(MMAP, ENOMEM) ? MAP_FAILED
				   : __real_mmap(at, size, protection, flags, fd, offset);
}

void *__wrap_malloc(size_t size)
{
	return fails(MALLOC, ENOMEM) ? NULL : __real_malloc(size);
}

void *__wrap_calloc(size_t count, size_t size)
{
	return fails(MALLOC, ENOMEM) ? NULL : __real_calloc(count, size);
}

int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
			  void *argument)
{
	return fails(THREAD, EAGAIN) ? EAGAIN
				     : __real_pthread_create(thread, attributes, run, argument);
}

int __wrap_clock_gettime(clockid_t clock, struct timespec *time)
{
	int result = __real_clock_gettime(clock, time);

	if (clock == CLOCK_REALTIME)
		time->tv_sec += atomic_load(&wall_step);
	return result;
}

pthread_t spawn(void *(*run)(void *), void *argument)
{
	sigset_t alarm, before;
	pthread_t thread;

	/* Until it has its lane's name, which the timer's events would otherwise come before. */
	sigemptyset(&alarm);
	sigaddset(&alarm, SIGALRM);
	pthread_sigmask(SIG_BLOCK, &alarm, &before);
	if (__real_pthread_create(&thread, NULL, run, argument))
		abort();
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return thread;
}

/* fail KIND NTH COUNT: counted from now; an NTH of 0 ends it. Gives the calls since the last. */
static long fail(char **words)
{
	for (int kind = 0; kind < KINDS; kind++) {
		if (!is(words[0], names[kind]))
			continue;
		atomic_store(&first_failure[kind], 0);
		say("%ld", atomic_exchange(&calls[kind], 0));
		atomic_store(&failures[kind], number(words[2]));
		atomic_store(&first_failure[kind], number(words[1]));
		return 0;
	}
	return -EINVAL;
}

static long step_clock(char **words)
{
	atomic_fetch_add(&wall_step, number(words[0]));
	return 0;
}

const struct command fault_commands[] = {
	{ "fail", fail },
	{ "step-clock", step_clock },
	{ 0 },
};
