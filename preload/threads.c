/* preload/threads.c - hooks pthread_create(), so that a thread has its signal stack and its timers
 * from its first instruction.
 *
 * Threads: any.
 * Signals: not safe.
 */
#include "preload/handlers.h"
#include "preload/next.h"
#include "profiler/masks.h"
#include "recorder/hosted.h"
#include "storage/private_heap.h"

#include <stddef.h>

#define ERRANDS 1024

FR_DECLARE_NEXT(pthread_create);

/* What a thread that has not run yet is to do. [errand]: taken with acquire, freed with release. */
static struct errand {
	atomic_bool taken;
	void *(*run)(void *);
	void *argument;
} errands[ERRANDS];

static void *begin(void *argument)
{
	struct errand *errand = argument;
	void *(*run)(void *) = errand->run;

	argument = errand->argument;
	atomic_store_explicit(&errand->taken, false, memory_order_release);
	fr_shared_thread_begins();
	return run(argument);
}

static int create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
		  void *argument)
{
	for (struct errand *errand = errands; errand < errands + ERRANDS; errand++) {
		int err;

		if (atomic_exchange_explicit(&errand->taken, true, memory_order_acquire))
			continue;
		errand->run = run;
		errand->argument = argument;
		err = FR_NEXT(pthread_create)(thread, attributes, begin, errand);
		if (err)
			atomic_store_explicit(&errand->taken, false, memory_order_release);
		return err;
	}
	/* The profiler finds it within a second. */
	return FR_NEXT(pthread_create)(thread, attributes, run, argument);
}

FR_HOOKED int pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
			     void *(*run)(void *), void *argument)
{
	bool closed;
	int err;

	if (fr_shared_own_work)
		return FR_NEXT(pthread_create)(thread, attributes, run, argument);
	closed = fr_shared_mask_close();
	fr_handlers_release();
	err = create(thread, attributes, run, argument);
	if (closed)
		fr_shared_mask_open();
	return err;
}
