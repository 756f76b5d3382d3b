/* profiler/masks.h - keeps the sampling signal open on a thread that blocks it, as many block all.
 *
 * The preload library's hooks come here. To the host the signal seems blocked, and if one of its
 * own arrives, it is blocked after all and stays pending.
 *
 * Threads: any; each has its own state.
 * Signals: safe.
 */
#ifndef FR_MASKS_H
#define FR_MASKS_H

#include "storage/compiler.h"

#include <signal.h>
#include <stdbool.h>
#include <ucontext.h>

/* pthread_sigmask() as the host sees it. */
FR_PRIVATE int fr_shared_sigmask(int how, const sigset_t *set, sigset_t *before);

/* Around a call whose result inherits the mask. The first blocks what only seemed blocked, and
 * returns whether the second is due, which opens the sampling signal if it is blocked. */
FR_PRIVATE bool fr_shared_mask_close(void);
FR_PRIVATE void fr_shared_mask_open(void);
/* The first, but leaving alone what the child of a vfork() shares with its parent. */
FR_PRIVATE bool fr_shared_mask_close_for_exec(void);

/* The handler, for a signal that is not from our timers: whether it has been put off. */
bool fr_mask_holds_back(int signal, siginfo_t *info, ucontext_t *context);

#endif
