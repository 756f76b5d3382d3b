/* recctl/agent/waiting.h - how a job of the agent waits, and learns that it is to stop or pause.
 *
 * Threads: one.
 * Signals: they must be blocked; they are read from descriptors.
 */
#ifndef RECCTL_WAITING_H
#define RECCTL_WAITING_H

#include "storage/clock.h"

#include <signal.h>

#define SIGNAL_PAUSE SIGUSR1
#define SIGNAL_RESUME SIGUSR2

/* Without those that the agent was started to ignore, as by nohup. */
sigset_t stopping_signals(void);

/* From now on a stop also cancels any HTTP request. */
void waiting_begin(bool pausable);

bool is_stopping(void);
bool is_paused(void);

/* Waits until that time by fr_now(), or less if the job is stopped, paused or resumed. */
void wait_until(int64_t deadline);

/* What is left until then, and never negative. */
struct timespec timespec_until(int64_t deadline);

/* From 0 up to `span`. */
int64_t random_within(int64_t span);

/* All zero is one that has had no failure. */
struct backoff {
	unsigned failures; /* in a row */
	int64_t until;
};

/* A job that is to end by itself gives up after this many, or if told to wait for longer. */
#define BACKOFF_TRIES 3
#define BACKOFF_PATIENCE (60 * FR_SECOND)

/* Notes a failure, which frec_error() explains, and says so. `at_least` is what the server asked
 * for. Returns false if it is the last try of a job that `may_give_up`. */
bool backoff_fail(struct backoff *backoff, const char *destination, int64_t at_least,
		  bool may_give_up);

#endif
