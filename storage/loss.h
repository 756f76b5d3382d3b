/* storage/loss.h - the ledger of events that were emitted but will not be recorded.
 *
 * One entry gathers one thread's losses of one cause and one type until the drain has reported
 * them. When the ledger is full, a loss is still counted, without its thread and its type.
 *
 * Threads: any may add; only the drain reads and closes. Lock-free. Part of the arena's layout.
 * Signals: safe.
 */
#ifndef FR_LOSS_H
#define FR_LOSS_H

#include "storage/tally.h"

#include <stdbool.h>

#define FR_LOSSES 256
#define FR_THREAD_NAME_SIZE 16

/* A thread under one name. Key 0 is nobody. */
struct fr_author {
	uint64_t key;
	uint64_t tid;
	char name[FR_THREAD_NAME_SIZE];
};

enum fr_loss_cause {
	FR_LOSS_OVERWRITTEN, /* its buffer was taken for newer events */
	FR_LOSS_NO_BUFFER,   /* every buffer was in use */
	FR_LOSS_NESTING,     /* it interrupted two other emits */
	FR_LOSS_THREADS,     /* too many threads */
	FR_LOSS_DAMAGED,     /* something wrote over it */
	FR_LOSS_NO_ARENA,    /* a dormant recording had none yet */
	FR_LOSS_KERNEL,	     /* page faults that did not fit its ring */
	FR_LOSS_NO_SPACE,    /* its chunk could be neither stored nor kept */
	FR_LOSS_CAUSES
};

struct fr_loss {
	_Atomic uint64_t word; /* incarnation, state, count */
	_Atomic uint64_t tag;  /* type, thread key and cause */
	_Atomic uint64_t first_ticks;
	_Atomic uint64_t last_ticks;
	struct fr_author author;
	struct fr_tally reported;
};

void fr_losses_format(struct fr_loss *losses);

#define FR_TYPE_UNKNOWN UINT32_MAX

/* What was lost, and why. */
struct fr_loss_kind {
	enum fr_loss_cause cause;
	uint32_t type; /* as in a record, or FR_TYPE_UNKNOWN */
};

#define FR_LOSS_OF_ANY_TYPE(cause) ((struct fr_loss_kind){ cause, FR_TYPE_UNKNOWN })

/* `author` may be NULL. */
void fr_loss_add(struct fr_loss *losses, const struct fr_author *author, struct fr_loss_kind kind,
		 uint64_t count, uint64_t first_ticks, uint64_t last_ticks);

/* The entry's count so far and its kind; 0 if it is not in use. */
uint64_t fr_loss_count(struct fr_loss *loss, struct fr_loss_kind *kind);

/* Frees the entries whose whole count has been reported and committed. */
void fr_losses_close(struct fr_loss *losses, uint64_t commits);

#endif
