/* profiler/account.h - how much of the host's CPU time the timers have sampled, and at what cost.
 *
 * Threads: the profiler thread, unless a function says otherwise.
 * Signals: not safe.
 */
#ifndef FR_ACCOUNT_H
#define FR_ACCOUNT_H

#include <stdio.h>

/* Both emit a flightrec.Sampling for the time since the last. The first also opens the account
 * when `cpu` has been turned on, and closes it when that has been turned off. */
void fr_account_round(void);
void fr_account_close(void);

/* While there is no profiler thread. */
void fr_account_reset(void);

/* The control thread, while `cpu` is on: a line of status. */
void fr_account_status(FILE *out);

#endif
