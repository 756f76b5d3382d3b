/* recctl/views/outliers.h - what fell inside the slowest timed events, against the others.
 *
 * Of each type it keeps the slowest events so far, and only sums of the rest.
 *
 * Threads: one.
 * Signals: not safe.
 */
#ifndef RECCTL_OUTLIERS_H
#define RECCTL_OUTLIERS_H

#include "recctl/views/causes.h"

/* All zero at first. */
struct outliers {
	struct fr_bytes places;	  /* by cause: its subject's number plus one, or 0 */
	struct fr_bytes subjects; /* the types whose events are examined */
	struct fr_bytes amounts;
	bool any;
};

/* Has the events that are this cause examined. */
void outliers_watch(struct outliers *outliers, uint32_t cause);

/* Examines the fresh events among the traces of one thread, which are in order of time, and the
 * longer first. */
void outliers_examine(struct outliers *outliers, const struct causes *causes,
		      const struct trace *traces, size_t count, const struct stack_thread *thread);

/* Prints the type with the most time in outliers. Returns as contrast_print(). */
double outliers_print(struct outliers *outliers, const struct view *view, struct causes *causes);
void outliers_free(struct outliers *outliers);

#endif
