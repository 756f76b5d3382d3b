/* recorder/recorder.h - one recording, as this folder's files share it.
 *
 * Four threads serve it, and all sleep until there is work:
 *
 *	frec-recorder	drains, shifts the epoch and rotates (loop.c)
 *	frec-keeper	does all that may be slow: LZ4, the index, retention, dumps (keeper.c)
 *	frec-control	answers recctl, and puts back what a cleaner removed (control.c)
 *	frec-profiler	keeps the timers, and reads what the kernel knows (profiling.c)
 *
 * The first starts the others, and ends them (life.c).
 *
 * Threads: as each member says. Atomics without a stated order are sequentially consistent; none
 *          is on a hot path.
 * Signals: not safe, unless a function says so.
 */
#ifndef FR_RECORDER_H
#define FR_RECORDER_H

#include "profiler/sample.h"
#include "recorder/settings.h"
#include "repository/dump.h"
#include "repository/spool.h"
#include "storage/lock.h"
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

enum fr_own_thread {
	FR_RECORDER_THREAD,
	FR_KEEPER_THREAD,
	FR_CONTROL_THREAD,
	FR_PROFILER_THREAD,
	FR_OWN_THREADS
};

struct fr_recorder {
	struct fr_site site;
	struct fr_spool spool;
	/* Held by the recorder thread while it works, so that the crash handler can stop it. */
	struct fr_lock rotation_lock;
	_Atomic uint64_t limits[FR_KEYS]; /* the settings that are numbers */

	pthread_t thread;
	_Atomic pid_t tids[FR_OWN_THREADS];
	bool has_threads;
	bool has_types;	      /* a dormant one's arena may lack them */
	bool has_heir;	      /* which has taken over the shared directories */
	atomic_bool unwanted; /* it is to leave no files when it stops */
	_Atomic uint32_t phase;
	int result;		 /* of the start, then of the stop; published by `phase` */
	const char *failure;	 /* what `result` is about */
	bool arena_in_use;	 /* by a thread that was stuck in an event at the stop */
	_Atomic int64_t stop_by; /* nonzero once the recording is to end: when to give up */
	atomic_bool crashing;
	struct fr_errand flush, seal;

	struct fr_postbox keeper_box;
	struct fr_errand settle;
	atomic_bool keeper_must_end;
	/* Filled in by the recorder thread while `dump_kind` is NULL; cleared by the keeper. */
	struct fr_history dump;
	const char *_Atomic dump_kind;
	_Atomic uint64_t taken; /* the chunks up to this one have left the backlog */

	struct fr_postbox profiler_box;
	struct fr_errand profile;
	atomic_bool profiler_must_end;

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

/* life.c. Returns once the threads run, or with the cause in frec_error(). */
int fr_threads_start(struct fr_recorder *recorder);
/* Whether the threads ended in time. Signal-safe, since exit() is called from handlers. */
bool fr_threads_stop(struct fr_recorder *recorder, int64_t patience);

/* loop.c. Seals all that was emitted so far, and gives the last chunk's number. */
int fr_loop_seal(struct fr_recorder *recorder, int64_t patience, uint64_t *last);

/* profiling.c */
void *fr_profiling_run(void *recorder);
/* Waits a moment for the settings to be in force, and for what was sampled to be emitted. */
void fr_profiling_settle(struct fr_recorder *recorder);

/* describe.c. The recorder thread, as a chunk begins. */
void fr_describe_process(struct fr_drain *drain);

/* keeper.c */
void *fr_keeper_run(void *recorder);
/* The recorder thread, while `dump_kind` is NULL. */
void fr_keeper_order_dump(struct fr_recorder *recorder, const char *kind,
			  struct fr_history history);
/* Takes the oldest chunk, up to `last`, out of the backlog. Returns its number or 0. */
uint64_t fr_keeper_take(struct fr_recorder *recorder, uint64_t last);

/* control.c. Listening starts before the thread does. */
int fr_control_listen(struct fr_recorder *recorder);
void *fr_control_run(void *recorder);
void fr_control_close(struct fr_recorder *recorder);

/* status.c */
void fr_status_write(struct fr_recorder *recorder, FILE *out);

#endif
