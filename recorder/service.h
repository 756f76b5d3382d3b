/* recorder/service.h - the process's one recording, and the settings in force.
 *
 * service.c starts and stops it for the public API, and fork.c for the child of a fork.
 *
 * Threads: any. The service lock serialises the API's calls; the recorder's own threads never
 *          take it.
 * Signals: not safe, unless a function says so.
 */
#ifndef FR_SERVICE_H
#define FR_SERVICE_H

#include "recorder/recorder.h"

struct fr_service {
	struct fr_lock lock;
	/* Under `lock`. A recorder that did not stop in time blocks the next until it has. */
	struct fr_recorder *recorder;
	struct fr_recorder *straggler;
	pid_t pid; /* whose they are */
	bool exiting;

	pthread_mutex_t settings_lock; /* never held over a system call */
	struct fr_settings settings;
};

extern struct fr_service fr_service;

/* Takes the service lock, with cancellation off until fr_service_leave(). Returns 0, or a negative
 * errno and says why. With `recorder`, it fails unless there is a recording, and gives that. */
int fr_service_enter(int *cancel_state, struct fr_recorder **recorder);
void fr_service_leave(int cancel_state);

/* Makes the directories and the arena of a recorder that has its names and its limits.
 * Signal-safe. Returns 0 or a negative errno. */
int fr_service_open(struct fr_recorder *recorder, bool must_have_home);

int fr_service_configure(struct fr_recorder *recorder, const char *text);
void fr_service_write_settings(FILE *out);

/* fork.c. At load, and again under the service lock in case that failed. */
int fr_fork_watch(void);
/* Under the service lock: gives a forked child's recording its arena and threads. */
int fr_fork_wake(struct fr_recorder *recorder);

/* last_thread.c. Ends the process when our threads are all that is left of it. */
void fr_watch_main_thread(void);

#endif
