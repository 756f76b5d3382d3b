/* recorder/threads.h - starts our threads so that the host does not notice them.
 *
 * Threads: any.
 * Signals: not safe, unless a function says so.
 */
#ifndef FR_THREADS_H
#define FR_THREADS_H

#include <pthread.h>
#include <stdint.h>

/* pthread_create() itself, past the preload library's hook. Changed only before the first start. */
extern __typeof__(pthread_create) *fr_pthread_create;

/* Once, before the first start. Takes the loader's lock. */
void fr_threads_prepare(void);

/* The thread blocks every asynchronous signal from its first instruction, so that the host's
 * signals reach the host. Returns 0 or a negative errno. */
int fr_thread_start(pthread_t *thread, void *(*run)(void *), void *argument);
int fr_thread_join(pthread_t thread);
void fr_thread_detach(pthread_t thread);

/* First and last thing on such a thread. */
void fr_thread_begin(const char *name);
void fr_thread_end(void);

/* In the low half, how many are between those two calls; the high half changes with each. Safe. */
uint32_t fr_thread_census(void);
void fr_thread_census_after_fork(void);

/* After a join, the kernel still counts a thread for a moment. Safe. */
void fr_thread_await_end(pid_t tid);

#endif
