/* recorder/service.h - the process's one recording, and the settings in force.
 *
 * service.c starts and stops it for the public API, fork.c for the child of a fork, and unasked.c
 * and hosted.c for the preload library.
 *
 * Threads: any. The service lock serialises the API's calls; a recording's four threads
 *          never take it.
 * Signals: not safe, unless a function says so.
 */
#ifndef FR_SERVICE_H
#define FR_SERVICE_H

#include "recorder/changes.h"
#include "recorder/recorder.h"
#include "storage/mutex.h"

struct fr_service {
	struct fr_lock lock;
	/* Under `lock`. A recorder that did not stop in time blocks the next until it has. */
	struct fr_recorder *recorder;
	struct fr_recorder *straggler;
	pid_t pid; /* whose they are */
	bool exiting;
	bool by_preload; /* the preload library began it, so frec_start() may replace it */
	bool is_descendant;
	bool made_repository;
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

/* Makes the directories and the arena of a recorder that has its names and its limits.
 * Signal-safe. Returns 0 or a negative errno. */
int fr_service_open(struct fr_recorder *recorder, bool must_have_home);

/* configure.c */
int fr_service_configure(struct fr_recorder *recorder, const char *text, struct fr_term term);
/* Ends the temporary changes that are due, and returns when the next will be. */
int64_t fr_service_expire_loans(struct fr_recorder *recorder);
/* As lines of status. */
void fr_service_write_settings(FILE *out);

/* Ends the recording as the process ends. Signal-safe, since exit() is called from handlers. */
void fr_service_exit(void);

/* The rest is for the holder of the service lock. */

/* NULL in a child made without fork handlers, which has only its parent's memory of one. */
struct fr_recorder *fr_service_own_recorder(void);
int fr_service_stop(struct fr_recorder *recorder);

/* The steps of a start. Those that fail say why, but for the one that gives NULL. */
int fr_service_prepare(void);
int fr_service_read_settings(struct fr_settings *settings, const char *text);
struct fr_recorder *fr_service_new_recorder(const struct fr_settings *settings, const char *parent);
/* Under the settings' lock: gives the recorder and the profiler their numbers. */
void fr_service_publish(struct fr_recorder *recorder);
/* Whether trouble with the disk may pass by itself. Any other is a mistake, to be reported. */
bool fr_may_pass(int err);
/* For a recorder without threads. What it leaves behind, recovery finds. */
void fr_service_discard(struct fr_recorder *recorder, bool keep_files);

/* unasked.c. Begins a dormant recording by the environment's settings, unless they leave this
 * process out. */
int fr_service_start_at_load(void);
/* Puts the settings in force for `fr_service.recorder`, which is new. */
void fr_service_go_dormant(void);
/* Starts the thread that will wake it. */
void fr_service_set_alarm(void);
/* If it was made at load and is still unused. */
void fr_service_unmake_repository(const struct fr_recorder *recorder);

/* dormant.c. From now on an emit sets `fr_service.recorder` up. */
void fr_dormant_begin(void);
/* Wakes it after `latest`, or after `earliest` if something has been sampled. */
void fr_dormant_set_alarm(struct fr_recorder *recorder, int64_t earliest, int64_t latest);
/* Ends the thread for that, if there is one. Signal-safe. */
void fr_dormant_dismiss(void);
/* That thread: 0 if there is none, and -1 if it has yet to run. */
pid_t fr_dormant_thread(void);
/* Gives it its arena and threads, unless it has them. */
int fr_dormant_wake(struct fr_recorder *recorder);
/* When there is no such thread. */
void fr_dormant_forget(void);
/* A new recorder with the same names and limits, which takes over the shared directories. */
struct fr_recorder *fr_dormant_heir(struct fr_recorder *recorder);

/* fork.c. At load, and again when a recording starts. */
int fr_fork_watch(bool at_load);

/* last_thread.c. Ends the process when our threads are all that is left of it. */
void fr_watch_main_thread(void);

#endif
