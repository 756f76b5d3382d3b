/* storage/postbox.h - a word of request bits, on which one thread sleeps.
 *
 * Threads: any may post; one takes.
 * Signals: posting is safe and keeps errno. It makes a system call only if the taker sleeps.
 */
#ifndef FR_POSTBOX_H
#define FR_POSTBOX_H

#include <stdatomic.h>
#include <stdint.h>

struct fr_postbox {
	_Atomic uint32_t word;
};

/* What the recorder thread can be asked for. */
enum fr_request {
	FR_POST_DRAIN = 1 << 0,	  /* full buffers have gathered */
	FR_POST_SHIFT = 1 << 1,	  /* a pool is nearly full, or threads hoard buffers */
	FR_POST_THREADS = 1 << 2, /* dead threads' slots may be waiting */
	FR_POST_WAKE = 1 << 3,	  /* the recorder's own state says what */
};

extern __attribute__((visibility("hidden"))) struct fr_postbox fr_recorder_postbox;

void fr_post(struct fr_postbox *box, uint32_t requests);

/* Returns and clears the requests. With none, sleeps until `deadline` on CLOCK_MONOTONIC. */
uint32_t fr_postbox_take(struct fr_postbox *box, int64_t deadline);

/* The system call itself, for other words. Waiting may end early. Both keep errno. */
void fr_futex_wait(_Atomic uint32_t *word, uint32_t value, int64_t deadline);
void fr_futex_wake(_Atomic uint32_t *word);

#endif
