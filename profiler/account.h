/* profiler/account.h - how much of the host's CPU time the timers have sampled, and at what cost.
 *
 * Threads: the recorder thread, unless a function says otherwise.
 * Signals: not safe.
 */
#ifndef FR_ACCOUNT_H
#define FR_ACCOUNT_H

#include <stdint.h>
#include <stdio.h>

/* Both emit a flightrec.Sampling for the time since the last. The first also opens the account
 * when `cpu` has been turned on, and closes it when that has been turned off. */
void fr_account_round(void);
void fr_account_close(void);

/* Any thread. The CPU time of this process and of the children that it records, without that of
 * our own threads. */
int64_t fr_account_host_cpu(void);
/* One of our own threads, as it ends. */
void fr_account_own_thread_ends(void);

/* As a child ends with no recording of its own: adds its time to its parent's account. */
void fr_account_hand_over(void);

/* While there is no recorder thread. */
void fr_account_reset(void);
void fr_account_after_fork(void);

/* The recorder thread, while `cpu` is on: a line of status. */
void fr_account_status(FILE *out);

#endif
