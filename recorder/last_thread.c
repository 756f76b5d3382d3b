/* recorder/last_thread.c - see service.h.
 *
 * A process whose main thread calls pthread_exit() ends with its last thread, and ours would keep
 * it alive for ever. So that exit leaves one more thread behind, which shares the host's
 * descriptors and calls exit() when no other thread of the host is left.
 *
 * Threads: the main thread, then that one.
 * Signals: not safe.
 */
#include "profiler/profiler.h"
#include "recorder/service.h"
#include "recorder/threads.h"
#include "storage/private_heap.h"
#include "storage/sanitizer.h"

#include <stdlib.h>
#include <unistd.h>

#define LOOK_EVERY (100 * FR_MILLISECOND)

static pthread_key_t key;
static bool have_key;

static void *sit(void *unused)
{
	struct stat status;

	fr_thread_begin("frec-exit");
	fr_profiler_enter(true);
	/* The host's exit handlers are to run here. */
	fr_shared_own_work = false;
	fr_sanitizer_overlook(false);
	for (;; fr_sleep(LOOK_EVERY)) {
		uint32_t census = fr_thread_census();

		if (stat("/proc/self/task", &status) != 0)
			break;
		/* A link for each thread, the dead main thread too, beside the directory's own two.
		 */
		if (census == fr_thread_census() && status.st_nlink <= 2u + 1 + (uint16_t)census)
			exit(EXIT_SUCCESS);
	}
	/* With no way to count threads, only ending the recording lets the process end. */
	frec_stop();
	fr_sanitizer_overlook(true);
	fr_thread_end();
	return unused;
}

static void main_thread_ends(void *unused)
{
	pthread_t thread;

	(void)unused;
	if (fr_thread_start(&thread, sit, NULL) == 0)
		fr_thread_detach(thread);
}

void fr_watch_main_thread(void)
{
	if (!have_key)
		have_key = pthread_key_create(&key, main_thread_ends) == 0;
	if (have_key && gettid() == getpid())
		pthread_setspecific(key, &key);
}

void fr_unwatch_main_thread(void)
{
	if (have_key)
		pthread_key_delete(key);
}
