/* profiler/roster.h - the process's threads, and what the profiler keeps on each.
 *
 * Under the preload library a thread enters and leaves by itself. All others are found in /proc.
 *
 * Threads: any, under the roster's lock, which is held for one member at a time. A member's place
 *          stays valid for ever, so a signal handler may use the atomics without the lock.
 * Signals: as the lock.
 */
#ifndef FR_ROSTER_H
#define FR_ROSTER_H

#include "storage/thread.h"

#include <sys/types.h>

enum fr_clock_kind {
	FR_CPU,
	FR_WALL,
	FR_CLOCK_KINDS
};

enum fr_trouble {
	FR_TROUBLE_NONE,
	FR_TROUBLE_BLOCKED, /* it blocks the signal */
	FR_TROUBLE_QUOTA,   /* no timer could be had */
};

struct fr_member {
	_Atomic pid_t tid; /* 0 if the place is free */
	uint32_t place;
	uint64_t serial; /* tells the threads that have had this place apart */
	bool own;	 /* one of flightrec's */
	bool came_by_itself;
	uint32_t seen; /* in this scan */

	/* timers.c. A timer exists while its period is not 0. */
	_Atomic int timers[FR_CLOCK_KINDS];
	_Atomic int64_t periods[FR_CLOCK_KINDS];
	_Atomic int64_t early, armed; /* see fr_timers_first_signal_counts() */
	_Atomic uint64_t signals;     /* on its CPU clock */
	uint64_t signals_seen;
	int64_t cpu_seen; /* when they last changed */
	enum fr_trouble trouble;
	unsigned looks; /* at its mask, while that has stayed blocked */
	bool trouble_told;

	struct fr_sleeper *_Atomic sleeper; /* wall.c. It stays with the place. */
	struct fr_author author;	    /* see fr_member_author() */
};

/* False if it could not be had in a moment; the caller then does without. */
bool fr_roster_lock(void);
void fr_roster_unlock(void);

/* Places beyond this many have never been used. */
uint32_t fr_roster_places(void);
struct fr_member *fr_member_at(uint32_t place);

/* Calls `visit` for each member, under the lock. */
void fr_roster_each(void (*visit)(struct fr_member *member, void *context), void *context);

/* Under the lock. Finds the member, or with `add` makes it; NULL if there is none. */
struct fr_member *fr_roster_find(pid_t tid, bool add);
/* Under the lock, once it has no timers. */
void fr_roster_remove(struct fr_member *member);

/* The recorder thread. Adds the threads in /proc, and gives `gone` those that have ended. */
void fr_roster_scan(void (*gone)(struct fr_member *member));
/* Whether /proc counts other than the roster does. Much cheaper than a scan. */
bool fr_roster_differs(void);

clockid_t fr_thread_clock(pid_t tid);
/* The CPU time that the thread has used, or -1 if it has ended. */
int64_t fr_thread_cpu(pid_t tid);

/* The recorder thread. Both give the author a new key if it has none, or had another name. The
 * second asks /proc, and keeps the old name of a thread that has ended. */
void fr_author_rename(struct fr_author *author, pid_t tid, const char *name);
void fr_author_refresh(struct fr_author *author, pid_t tid);

/* The recorder thread, under the lock: the thread as the author of an event, by its name now. */
const struct fr_author *fr_member_author(struct fr_member *member);

/* Forgets every member, when no timer exists: in the child of a fork, that is. */
void fr_roster_after_fork(void);

#endif
