/* recctl/agent/places.h - the repositories that the agent's SOURCEs come to mean as time goes by.
 *
 * A place is closed between refreshes, so that its file system can be unmounted. One inside a
 * container stays open until it is of no more use, since its path goes with the process.
 *
 * Threads: one.
 * Signals: not safe.
 */
#ifndef RECCTL_PLACES_H
#define RECCTL_PLACES_H

#include "recctl/agent/ledger.h"
#include "recctl/agent/plan.h"
#include "recctl/source/scope.h"

struct place {
	struct scope scope;
	const char *source; /* that led to it; "" if none was given */
	bool claimed;	    /* only a process's word leads to it, so it is entered as that user */
	bool released;	    /* it is to be opened again */
	unsigned idle;	    /* refreshes in a row that found nobody alive in it */
	struct place *next;
};

struct places {
	struct place *first;
	bool damaged; /* something that was salvaged, or could not be */
	bool missing; /* a SOURCE means nothing at present */

	const struct plan *plan;
	struct ledger *ledger;
	bool begun;
	int64_t next_search; /* of every process */
};

/* Refuses what can never be a place. Returns an exit status. */
int places_check(const char *source);

/* With a ledger, which may be NULL, the places of earlier runs are not forgotten. */
void places_open(struct places *places, const struct plan *plan, struct ledger *ledger);
void places_close(struct places *places);

/* Finds new places, salvages their dead recordings and lists them all. A place that has ceased to
 * exist is listed once as empty. */
void places_refresh(struct places *places);

/* Before a wait; only a refresh may follow. `wanted` says that they have something yet to be sent.
 */
void places_release(struct places *places, bool wanted);

/* NULL if there is none. It lasts until the next refresh. */
const struct fr_found *places_find(const struct places *places, const char *id,
				   const struct scope **scope);

/* Whether every SOURCE is a pid, and all those have ended. */
bool places_are_over(const struct places *places);

/* How long to rest after work that began at that CPU time, for it to take a 5,000th of a core. */
int64_t rest_after(int64_t cpu_time, int64_t longest);

#endif
