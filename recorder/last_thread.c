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

static pthread_key_t key;
static bool have_key;

static void *sit(void *unused)
{
	struct stat status;

	fr_thread_introduce("frec-exit");
	for (;; fr_sleep(LOOK_EVERY)) {
		nlink_t ours = 1;
		int err;

		if (fr_lock(&fr_service.lock, 0))
			continue;
		for (int i = 0; i < FR_OWN_THREADS && fr_service.recorder; i++)
			ours += fr_service.recorder->has_threads &&
				atomic_load(&fr_service.recorder->tids[i]);
		ours += fr_dormant_thread() != 0;
		err = stat("/proc/self/task", &status);
		fr_unlock(&fr_service.lock);
		if (err)
			break;
		/* A link for each thread, the dead main thread too, beside the directory's own two.
		 */
		if (status.st_nlink <= 2 + 1 + ours)
			exit(EXIT_SUCCESS);
	}
	/* With no way to count threads, only ending the recording lets the process end. */
	frec_stop();
	return unused;
}

static void main_thread_ends(void *unused)
{
	pthread_t thread;

	(void)unused;
	if (fr_thread_start(&thread, sit, NULL) == 0)
		pthread_detach(thread);
}

void fr_watch_main_thread(void)
{
	if (!have_key)
		have_key = pthread_key_create(&key, main_thread_ends) == 0;
	if (have_key && gettid() == getpid())
		pthread_setspecific(key, &key);
}
