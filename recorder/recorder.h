/* recorder/recorder.h - one recording, as this folder's files share it.
 *
 * Three threads serve it, and all sleep until there is work:
 *
 *	frec-recorder	drains, shifts the epoch and rotates (loop.c)
 *	frec-keeper	does all that may be slow: LZ4, the index, retention, dumps (keeper.c)
 *	frec-control	answers recctl, and puts back what a cleaner removed (control.c)
 *
 * The first starts the other two, and ends them.
 *
 * Threads: as each member says. Atomics without a stated order are sequentially consistent; none
 *          is on a hot path.
 * Signals: not safe, unless a function says so.
 */
#ifndef FR_RECORDER_H
#define FR_RECORDER_H

#include "recorder/lock.h"
#include "recorder/settings.h"
#include "repository/dump.h"
#include "repository/spool.h"
#include "storage/postbox.h"

#include <pthread.h>

/* Numbered requests: whoever asks gets a ticket, and one round of work serves all up to then. */
struct fr_errand {
	_Atomic uint32_t asked;
	_Atomic uint32_t done;
	_Atomic int result;
};

enum fr_phase {
	FR_PHASE_STARTING,
	FR_PHASE_RUNNING,
	FR_PHASE_ENDED, /* its threads touch the recorder no more */
};

struct fr_recorder {
	struct fr_site site;
	struct fr_spool spool;
	/* Held by the recorder thread while it works, so that the crash handler can stop it. */
	struct fr_lock rotation_lock;
	_Atomic uint64_t limits[FR_KEYS]; /* the settings that are numbers */

	pthread_t thread;
	bool has_threads;
	_Atomic uint32_t phase;
	int result;		 /* of the start, then of the stop; published by `phase` */
	const char *failure;	 /* what `result` is about */
	bool arena_in_use;	 /* by a thread that was stuck in an event at the stop */
	_Atomic int64_t stop_by; /* nonzero once the recording is to end: when to give up */
	atomic_bool crashing;
	struct fr_errand seal;

	struct fr_postbox keeper_box;
	struct fr_errand settle;
	atomic_bool keeper_must_end;
	/* Filled in by the recorder thread while `dump_kind` is NULL; cleared by the keeper. */
	struct fr_history dump;
	const char *_Atomic dump_kind;
	_Atomic uint64_t taken; /* the chunks up to this one have left the backlog */

	atomic_bool control_must_end;
	int control_wake; /* an eventfd */
	int listener;

	/* For status. */
	bool isolated;
	_Atomic uint64_t events, lost, throttled;
	_Atomic int64_t pinned_since;
	_Atomic int flush_error, index_error;
};

static inline int64_t fr_limit(struct fr_recorder *recorder, enum fr_key key)
{
	return (int64_t)atomic_load(&recorder->limits[key]);
}

/* errand.c. Posts to `box` and waits. Returns the round's result, or -ETIMEDOUT. */
int fr_errand_run(struct fr_errand *errand, struct fr_postbox *box, int64_t deadline);
/* For the server: `ticket` is what `asked` was before the round began. */
void fr_errand_finish(struct fr_errand *errand, uint32_t ticket, int result);

/* Records a flightrec.Problem, with the errno's text unless `err` is 0. */
void fr_problem(int err, const char *message);

/* loop.c. Returns once the threads run, or with the cause in frec_error(). */
int fr_loop_start(struct fr_recorder *recorder);
/* Seals all that was emitted so far, and gives the last chunk's number. */
int fr_loop_seal(struct fr_recorder *recorder, int64_t patience, uint64_t *last);
/* Whether the threads ended in time. Signal-safe, since exit() is called from handlers. */
bool fr_loop_stop(struct fr_recorder *recorder, int64_t patience);

/* keeper.c */
void *fr_keeper_run(void *recorder);
/* Takes the oldest chunk, up to `last`, out of the backlog. Returns its number or 0. */
uint64_t fr_keeper_take(struct fr_recorder *recorder, uint64_t last);

/* control.c. Listening starts before the thread does. */
int fr_control_listen(struct fr_recorder *recorder);
void *fr_control_run(void *recorder);
void fr_control_close(struct fr_recorder *recorder);

/* status.c */
void fr_status_write(struct fr_recorder *recorder, FILE *out);

#endif
