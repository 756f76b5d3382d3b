/* recorder/threads.c - see threads.h. */
#include "recorder/threads.h"

#include "storage/thread.h"

#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

/* The host's thread-local data comes out of it too, and the demangler recurses deeply. */
#define STACK_SIZE (8 * FR_MIB)

/* ThreadSanitizer takes a descriptor's number to mean the same file in every thread. */
extern void __tsan_init(void) __attribute__((weak));

int fr_thread_start(pthread_t *thread, void *(*run)(void *), void *argument)
{
	static const int faults[] = { SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGSYS };
	pthread_attr_t attributes;
	sigset_t blocked, before;
	int err = pthread_attr_init(&attributes);

	if (err)
		return -err;
	pthread_attr_setstacksize(&attributes, STACK_SIZE);
	sigfillset(&blocked);
	for (size_t i = 0; i < FR_COUNT(faults); i++)
		sigdelset(&blocked, faults[i]);
	pthread_sigmask(SIG_SETMASK, &blocked, &before);
	err = pthread_create(thread, &attributes, run, argument);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	pthread_attr_destroy(&attributes);
	return -err;
}

void fr_thread_introduce(const char *name)
{
	prctl(PR_SET_NAME, name);
	fr_thread_adopt();
}

static unsigned next_kept(const struct fr_site *site, unsigned from, bool keep_stderr)
{
	unsigned least = keep_stderr && from <= STDERR_FILENO ? STDERR_FILENO : UINT_MAX;

	for (int dir = 0; dir < FR_DIRS; dir++) {
		int fd = fr_site_anchor(site, (enum fr_dir)dir);

		if (fd >= 0 && (unsigned)fd >= from)
			least = FR_MIN(least, (unsigned)fd);
	}
	return least;
}

bool fr_descriptors_isolate(const struct fr_site *site, bool keep_stderr)
{
	unsigned from = 0, kept;
	int filler;

	if (__tsan_init || close_range(UINT_MAX, UINT_MAX, CLOSE_RANGE_UNSHARE) != 0)
		return false;
	for (; (kept = next_kept(site, from, keep_stderr)) != UINT_MAX; from = kept + 1)
		if (kept > from)
			close_range(from, kept - 1, 0);
	close_range(from, UINT_MAX, 0);
	/* A message that some library writes to a standard stream must not land in a chunk. */
	do
		filler = open("/", O_PATH | O_CLOEXEC);
	while (filler >= 0 && filler <= STDERR_FILENO);
	fr_close(filler);
	return true;
}
