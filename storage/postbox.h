/* storage/postbox.h - a word of request bits for the recorder thread, and the bell that it sleeps
 * on.
 *
 * While that thread serves a recording, the bell is a word in the arena's file. So recctl can wake
 * it too, and one thread can wait for emitters and for clients, with no signal.
 *
 * Threads: any may post; the recorder thread takes, and moves the bell.
 * Signals: posting is safe and keeps errno. It makes a system call only if the taker sleeps.
 */
#ifndef FR_POSTBOX_H
#define FR_POSTBOX_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

enum fr_request {
	FR_POST_DRAIN = 1 << 0,	   /* full buffers have gathered */
	FR_POST_SHIFT = 1 << 1,	   /* a pool is nearly full, or threads hoard buffers */
	FR_POST_THREADS = 1 << 2,  /* dead threads' slots may be waiting */
	FR_POST_CHILDREN = 1 << 3, /* likewise dead children's */
	FR_POST_WAKE = 1 << 4,	   /* the recorder's own state says what */
};

void fr_post(uint32_t requests);
bool fr_postbox_is_empty(void);

/* Returns and clears the requests. With none, sleeps until `deadline` on CLOCK_MONOTONIC, or until
 * the bell is rung. */
uint32_t fr_postbox_take(int64_t deadline);

/* Puts the bell into the arena's file, or with a negative `fd` back into private memory. Returns
 * whether other processes can now ring it. */
bool fr_postbox_share_bell(int fd);

/* For another process, which needs only to read the file. A ring can come just too early, so it is
 * repeated until there is an answer. */
void fr_postbox_ring(int fd);

void fr_postbox_after_fork(void);

/* The system call itself, for other words. Waiting may end early. Both keep errno. */
void fr_futex_wait(_Atomic uint32_t *word, uint32_t value, int64_t deadline);
void fr_futex_wake(_Atomic uint32_t *word);

#endif
