/* preload/load.c - starts the recording when the library is preloaded, and ends it at an exit.
 *
 * A program that links the library gets its hooks, and calls frec_start() itself.
 *
 * Threads: the one that loads; any that exits.
 * Signals: the exits are safe.
 */
#include "preload/launch.h"
#include "preload/next.h"
#include "recorder/hosted.h"
#include "recorder/settings.h"
#include "storage/private_heap.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

FR_DECLARE_NEXT(_exit);
FR_DECLARE_NEXT(exit);
FR_DECLARE_NEXT(getenv);
FR_DECLARE_NEXT(pthread_create);
FR_DECLARE_NEXT(pthread_sigmask);
FR_DECLARE_NEXT(sigaction);

/* SQLite keeps these as it finds them at its start, which may be on our thread; for the host too.
 */
static struct {
	const char *name;
	char *value;
} kept[] = { { "SQLITE_TMPDIR", NULL }, { "TMPDIR", NULL } };

__attribute__((constructor)) static void at_load(void)
{
	const char *failure;
	int saved = errno;

	fr_next_find_all();
	for (size_t i = 0; i < FR_COUNT(kept); i++) {
		const char *value = getenv(kept[i].name);

		kept[i].value = value ? strdup(value) : NULL;
	}
	at_quick_exit(fr_shared_before_exit);
	failure =
		fr_shared_load(&(struct fr_unhooked){ FR_NEXT(sigaction), FR_NEXT(pthread_sigmask),
						      FR_NEXT(pthread_create) },
			       fr_launch_join());
	if (failure)
		fr_launch_failed(failure);
	fr_is_loaded = true;
	errno = saved;
}

/* The sanitizers ask for these as they start. */
FR_HOOKED const char *__asan_default_options(void), *__tsan_default_options(void);

const char *__asan_default_options(void)
{
	return FR_ASAN_OPTIONS;
}

const char *__tsan_default_options(void)
{
	return FR_TSAN_OPTIONS;
}

/* The host may change the environment at any moment, so our threads do not look at it. */
FR_HOOKED char *getenv(const char *name)
{
	if (!fr_shared_own_work)
		return FR_NEXT(getenv)(name);
	for (size_t i = 0; i < FR_COUNT(kept); i++)
		if (!strcmp(name, kept[i].name))
			return kept[i].value;
	return NULL;
}

FR_HOOKED void exit(int status)
{
	fr_shared_exit_begins();
	FR_NEXT(exit)(status);
	__builtin_unreachable();
}

FR_HOOKED void _exit(int status)
{
	fr_shared_before_exit();
	FR_NEXT(_exit)(status);
	__builtin_unreachable();
}

FR_HOOKED void _Exit(int status)
{
	_exit(status);
}

/* glibc's own would end the parent past the hook above. */
FR_HOOKED int daemon(int keep_directory, int keep_streams)
{
	pid_t child = fork();
	int null;

	if (child > 0)
		_exit(EXIT_SUCCESS);
	if (child < 0 || setsid() < 0)
		return -1;
	if (!keep_directory)
		(void)!chdir("/");
	if (keep_streams)
		return 0;
	null = open("/dev/null", O_RDWR);
	if (null < 0)
		return -1;
	for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
		dup2(null, stream);
	return null > STDERR_FILENO ? close(null) : 0;
}
