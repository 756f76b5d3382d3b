/* recorder/recorder.h - one recording, as this folder's files share it.
 *
 * One thread, frec-recorder, rests in the process and serves the recording (serve.c). It drains and
 * rotates (loop.c), keeps the timers and the statistics, and answers recctl (control.c). What may
 * be slow goes to frec-keeper, a thread that ends with its job (keeper.c).
 *
 * Threads: as each member says. Atomics without a stated order are sequentially consistent; none
 *          is on a hot path.
 * Signals: not safe, unless a function says so.
 */
#ifndef FR_RECORDER_H
#define FR_RECORDER_H

#include "profiler/sample.h"
#include "recorder/lifecycle.h"
#include "recorder/settings.h"
#include "repository/dump.h"
#include "repository/spool.h"
#include "storage/lock.h"
#include "storage/postbox.h"

#include <pthread.h>

enum fr_errand_name {
	FR_ERRAND_SETTLE,  /* put the settings in force, and emit what was sampled */
	FR_ERRAND_SEAL,	   /* seal all that was emitted so far */
	FR_ERRAND_WIND_UP, /* do now all of a stop that may be slow, but go on recording */
	FR_ERRAND_RECOVER, /* the keeper's: free what dead processes have left */
	FR_ERRAND_INDEX,   /* the keeper's: store the sealed chunks, and index them */
	FR_ERRANDS
};

/* Numbered requests: whoever asks gets a ticket, and one round of work serves all up to then. */
struct fr_errand {
	_Atomic uint32_t asked;
	_Atomic uint32_t done;
	_Atomic int result;
};

/* How the recording came to be. */
enum fr_origin {
	FR_STARTED,    /* by frec_start() */
	FR_COMMAND,    /* at load, in the process that was started to be recorded */
	FR_DESCENDANT, /* at load, in a program that came of that one */
	FR_FORKED,
};

struct fr_recorder {
	struct fr_site site;
	struct fr_spool spool;
	/* Held by the recorder thread while it changes files, so that a crash can stop it. */
	struct fr_lock rotation_lock;
	_Atomic uint64_t limits[FR_KEYS]; /* the settings that are numbers */
	enum fr_origin origin;

	pthread_t thread;
	_Atomic pid_t tid; /* 0 without a thread, and -1 until that runs */
	int64_t thread_began;
	atomic_bool has_events; /* emitted while it was asleep */
	atomic_bool was_read;
	atomic_bool anchoring; /* a thread of the host is opening the directories */
	struct fr_errand errands[FR_ERRANDS];

	/* Set before the state leaves FR_RECORDING. */
	int64_t stop_by;      /* when to leave the rest for recovery */
	atomic_bool unwanted; /* it is to leave no files */
	/* Published by the state's next change. */
	int result;
	bool arena_in_use; /* by a thread that was stuck in an event at the stop */

	/* For status. */
	_Atomic int64_t pinned_since;
	_Atomic int flush_error, index_error;
};

static inline int64_t fr_limit(struct fr_recorder *recorder, enum fr_key key)
{
	return (int64_t)atomic_load(&recorder->limits[key]);
}

/* One of possibly very many, which does as little as it can. */
static inline bool fr_is_descendant(const struct fr_recorder *recorder)
{
	return recorder->origin >= FR_DESCENDANT;
}

/* errand.c; all are safe. The first gives a ticket, and the second waits for one too. It returns
 * the round's result, or -ETIMEDOUT. */
uint32_t fr_errand_ask(struct fr_errand *errand);
int fr_errand_run(struct fr_errand *errand, int64_t patience);
bool fr_errand_is_done(struct fr_errand *errand, uint32_t ticket);
/* For the server. The first gives the ticket to finish with, before the round begins. */
bool fr_errand_is_due(struct fr_errand *errand, uint32_t *ticket);
void fr_errand_finish(struct fr_errand *errand, uint32_t ticket, int result);

/* serve.c. The recorder thread, from a dormant recording to its end. */
void *fr_serve(void *recorder);

/* describe.c. The recorder thread, as a chunk begins. */
void fr_describe_process(struct fr_drain *drain);

/* status.c. The recorder thread. */
void fr_status_write(struct fr_recorder *recorder, FILE *out);

#endif
