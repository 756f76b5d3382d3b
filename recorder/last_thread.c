/* recorder/last_thread.c - see service.h.
 *
 * A process whose main thread calls pthread_exit() ends with its last thread, and ours would keep
 * it alive for ever. So that exit leaves one more thread behind, which shares the host's
 * descriptors and calls exit() when no other thread of the host is left.
 *
 * Threads: the main thread, then that one.
 * Signals: not safe.
 */
#include "recorder/service.h"
#include "recorder/threads.h"

#include <stdlib.h>
#include <unistd.h>

#define LOOK_EVERY (100 * FR_MILLISECOND)
#define RECORDER_THREADS 3

static pthread_key_t key;
static bool have_key;

/* The directory has a link for each thread, the dead main thread's too, beside its own two. */
static long host_threads(long ours)
{
	struct stat status;

	return stat("/proc/self/task", &status) ? 1 : (long)status.st_nlink - 2 - 1 - ours;
}

static void *sit(void *unused)
{
	(void)unused;
	fr_thread_introduce("frec-exit");
	for (bool alone = false; !alone; fr_sleep(alone ? 0 : LOOK_EVERY)) {
		if (fr_lock(&fr_service.lock, 0))
			continue;
		alone = host_threads(fr_service.recorder && fr_service.recorder->has_threads
					     ? 1 + RECORDER_THREADS
					     : 1) <= 0;
		fr_unlock(&fr_service.lock);
	}
	exit(EXIT_SUCCESS);
}

static void main_thread_ends(void *unused)
{
	pthread_t thread;

	(void)unused;
	if (access("/proc/self/task", F_OK) == 0 && fr_thread_start(&thread, sit, NULL) == 0)
		pthread_detach(thread);
}

void fr_watch_main_thread(void)
{
	if (!have_key)
		have_key = pthread_key_create(&key, main_thread_ends) == 0;
	if (have_key && gettid() == getpid())
		pthread_setspecific(key, &key);
}
