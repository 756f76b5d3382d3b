/* recorder/service.h - the process's one recording, and the settings in force.
 *
 * service.c starts and stops it for the public API, fork.c for the child of a fork, unasked.c and
 * hosted.c for the preload library, and exit.c as the process ends. lifecycle.h has its states.
 *
 * Threads: any. The service lock serialises the API's calls; the recorder thread takes it only to
 *          give a dormant recording its arena, and never waits long for it.
 * Signals: not safe, unless a function says so.
 */
#ifndef FR_SERVICE_H
#define FR_SERVICE_H

#include "recorder/changes.h"
#include "recorder/recorder.h"
#include "storage/mutex.h"

struct fr_service {
	struct fr_lock lock;
	/* Under `lock`. It is there in every state but FR_OFF. */
	struct fr_recorder *recorder;
	pid_t pid;	 /* whose it is */
	bool by_preload; /* the preload library began it, so frec_start() may replace it */
	bool is_descendant;
	/* The thread that is in fork(), where another library's handler may emit while we hold
	 * locks. */
	_Atomic pid_t forking;

	struct fr_mutex settings_lock;
	struct fr_settings settings;
	struct fr_loans loans;	     /* a fork's child inherits them, and ends them itself */
	_Atomic int64_t next_expiry; /* of those; a hint, so that the lock is seldom needed */
};

extern struct fr_service fr_service;

/* Takes the service lock, with cancellation off until fr_service_leave(). Returns 0, or a negative
 * errno and says why. With `recorder`, it fails unless there is a recording, and gives that. */
int fr_service_enter(int *cancel_state, struct fr_recorder **recorder);
void fr_service_leave(int cancel_state);

/* configure.c. After a change, the recorder thread has to settle. */
int fr_service_configure(struct fr_recorder *recorder, const char *text, struct fr_term term);
/* Ends the temporary changes that are due, and returns whether there were any. `next` receives
 * when the next will be. */
bool fr_service_expire_loans(struct fr_recorder *recorder, int64_t *next);
/* As lines of status. */
void fr_service_write_settings(FILE *out);

/* exit.c. Arranges for the two below; once, as the first recording starts. */
void fr_exit_watch(void);
/* Before the host's exit handlers: does all that is slow. Safe, as is the next, since exit() is
 * called from signal handlers. */
void fr_exit_begin(void);
/* After them: ends the recording. */
void fr_exit_finish(void);
void fr_exit_after_fork(void);

/* The rest is for the holder of the service lock. */

/* NULL unless the state is among FR_RECORDING; also in a child made without fork handlers, which
 * has only its parent's memory of one. */
struct fr_recorder *fr_service_own_recorder(void);

/* Ends the recording, and waits for that. If the state is then FR_ENDED, fr_service_free() is due;
 * else the next start does that. */
int fr_service_stop(struct fr_recorder *recorder);
void fr_service_free(void);

/* The steps of a start. Those that fail say why. */
int fr_service_prepare(void);
int fr_service_read_settings(struct fr_settings *settings, const char *text);
/* Makes `fr_service.recorder`, which is to be made dormant next. */
int fr_service_new_recorder(const struct fr_settings *settings, const char *parent,
			    enum fr_origin origin);
/* Under the settings' lock: gives the recorder and the profiler their numbers. */
void fr_service_publish(struct fr_recorder *recorder);
/* Whether trouble with the disk may pass by itself. Any other is a mistake, to be reported. */
bool fr_may_pass(int err);

/* unasked.c. Begins a dormant recording by the environment's settings, unless they leave this
 * process out. */
int fr_service_start_at_load(void);
/* Puts the settings in force for `fr_service.recorder`, which is new. */
void fr_service_go_dormant(void);
/* Starts the thread that will wake it. Returns 0 or a negative errno. Safe outside handlers. */
int fr_service_set_alarm(void);
/* As the process ends, or with `by_exec` becomes another: whether it has done enough for files. */
bool fr_service_is_worth_keeping(struct fr_recorder *recorder, bool by_exec);
bool fr_samples_more_than_cpu(void);

/* dormant.c. From now on an emit sets `fr_service.recorder` up. Safe. */
void fr_dormant_begin(void);
/* Starts the recorder thread, which wakes the recording after `latest`, or after `earliest` if
 * there is something to record. Returns 0 or a negative errno. */
int fr_dormant_set_alarm(struct fr_recorder *recorder, int64_t earliest, int64_t latest);
/* Makes the directories and the arena now. Returns 0, or a negative errno and says why. */
int fr_dormant_open(struct fr_recorder *recorder);
/* The same, unless that is done, and waits until the thread serves it. */
int fr_dormant_wake(struct fr_recorder *recorder);
/* A new recorder with the same names and limits, which takes over the shared directories. Safe. */
struct fr_recorder *fr_dormant_heir(struct fr_recorder *recorder);

/* Without the lock, for the recorder thread. The first returns whether there is an arena to serve.
 * The second does what an emit had no time for. */
bool fr_dormant_wait(struct fr_recorder *recorder);
void fr_dormant_complete(struct fr_recorder *recorder);

/* fork.c. At load, and again when a recording starts. */
int fr_fork_watch(bool at_load);

/* last_thread.c. Ends the process when our threads are all that is left of it. */
void fr_watch_main_thread(void);
/* Before the library is unloaded. */
void fr_unwatch_main_thread(void);

#endif
