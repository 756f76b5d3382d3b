/* preload/handlers.h - holds a signal back while a host that has one thread is inside malloc().
 *
 * Alone, such a host may call fork(), or even printf(), from a handler, since glibc skips its
 * allocator's lock. Our thread makes glibc take that lock, and the handler would wait for ever. So
 * until the host starts a thread of its own, its handlers stand behind one of ours.
 *
 * Threads: any.
 * Signals: safe.
 */
#ifndef FR_HANDLERS_H
#define FR_HANDLERS_H

#include "storage/compiler.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* sigaction() as the host sees it, for a signal that neither samples nor tells of a crash. */
int fr_handlers_sigaction(int signal, const struct sigaction *action, struct sigaction *before);

/* After a call that has set a handler past that one. Gives what the host takes `before` to be. */
sighandler_t fr_handlers_adopt(int signal, sighandler_t before);

/* The host is starting a thread. */
void fr_handlers_release(void);

/* heap.c. Has the hooks call the two below, or not. Returns whether they now do. */
bool fr_allocator_guard(bool on);

extern __attribute__((visibility("hidden"),
		      tls_model("initial-exec"))) _Thread_local struct fr_guard {
	volatile sig_atomic_t inside;
	volatile uint64_t held; /* a bit for each signal */
} fr_guard;

void fr_deliver_held_signals(void);

static inline void fr_allocator_enter(void)
{
	fr_guard.inside = true;
}

static inline void fr_allocator_leave(void)
{
	fr_guard.inside = false;
	if (FR_UNLIKELY(fr_guard.held))
		fr_deliver_held_signals();
}

#endif
