/* recorder/threads.h - starts our threads so that the host does not notice them.
 *
 * Threads: any.
 * Signals: not safe, unless a function says so.
 */
#ifndef FR_THREADS_H
#define FR_THREADS_H

#include <pthread.h>

/* pthread_create() itself, past the preload library's hook. Changed only at load. */
extern __typeof__(pthread_create) *fr_pthread_create;

/* The thread blocks every asynchronous signal from its first instruction, so that the host's
 * signals reach the host. Returns 0 or a negative errno. */
int fr_thread_start(pthread_t *thread, void *(*run)(void *), void *argument);

/* Names the calling thread, gives it a signal stack, and keeps it from being sampled. */
void fr_thread_introduce(const char *name);

/* After a join, the kernel still counts a thread for a moment. Safe. */
void fr_thread_await_end(pid_t tid);

#endif
