/* recorder/threads.h - starts our threads so that the host does not notice them.
 *
 * Threads: any.
 * Signals: only fr_descriptors_isolate() is safe.
 */
#ifndef FR_THREADS_H
#define FR_THREADS_H

#include "repository/site.h"

#include <pthread.h>

/* The thread blocks every asynchronous signal from its first instruction, so that the host's
 * signals reach the host. Returns 0 or a negative errno. */
int fr_thread_start(pthread_t *thread, void *(*run)(void *), void *argument);

/* Names the calling thread, and gives it a signal stack. */
void fr_thread_introduce(const char *name);

/* Gives the calling thread, and those that it starts, a table of descriptors of their own, with
 * only the site's directories and perhaps standard error in it. The host can then neither close
 * ours nor hand us one of its own under the same number, and its children inherit none. Needs
 * Linux 5.9; returns whether it worked. */
bool fr_descriptors_isolate(const struct fr_site *site, bool keep_stderr);

#endif
