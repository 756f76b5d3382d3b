/* recctl/views/causes.h - what may explain slowness, and how much more of it the slow cases have.
 *
 * Threads: one.
 * Signals: not safe.
 */
#ifndef RECCTL_CAUSES_H
#define RECCTL_CAUSES_H

#include "recctl/views/sites.h"
#include "recctl/views/view.h"

enum cause_kind {
	CAUSE_CPU,
	CAUSE_RUNNING, /* by the wall clock */
	CAUSE_SLEEP,
	CAUSE_LOCK,
	CAUSE_TIMED, /* an event */
	/* These have no duration, and are counted. */
	CAUSE_FAULT,
	CAUSE_INSTANT,
	CAUSE_KINDS,
};

struct cause {
	enum cause_kind kind;
	struct spot spot; /* all zero for an event */
	const char *name; /* an event's type or a fault's file, from stacks_text(); or NULL */
	size_t row;	  /* the same for causes that differ only in their callers */
};

/* Set sites.depth, and leave the rest zero. */
struct causes {
	struct sites sites;
	struct names keys, rows;
	struct fr_bytes list;
	bool seen[CAUSE_KINDS];
};

/* One occurrence of a cause. */
struct trace {
	int64_t start_ns;
	int64_t ns; /* a sample's weight, or else a duration */
	uint32_t thread : 31;
	uint32_t fresh : 1; /* it has not been examined yet */
	uint32_t cause;
};

/* A cause's time and number of occurrences. */
struct amount {
	size_t cause;
	double ns;
	double count;
};

uint32_t cause_of_sample(struct causes *causes, const struct sample *sample);
uint32_t cause_of_event(struct causes *causes, const char *type, bool timed);
void causes_free(struct causes *causes);

static inline const struct cause *cause_at(const struct causes *causes, size_t number)
{
	return (const struct cause *)causes->list.data + number;
}

/* Sums of amounts by row, over some number of events or intervals. All zero at first. */
struct cases {
	double count;
	struct fr_bytes amounts;
};

void cases_add(struct cases *cases, const struct causes *causes, struct amount amount);
/* The same for the slow cases, whose callers are the ones to show. */
void cases_add_slow(struct cases *cases, struct causes *causes, struct amount amount);

struct contrast {
	const struct cases *slow, *normal;
	const char *event; /* the type of the cases; NULL for intervals */
	int64_t start_ns;  /* of the worst */
	double gap_ns;	   /* by which a slow event is longer */
};

/* Prints the causes that the slow cases have more of. Returns the fraction of the gap that none
 * accounts for. */
double contrast_print(const struct view *view, struct causes *causes,
		      const struct contrast *contrast);
/* For when there is nothing to compare: CSV and JSON still get their empty table. */
void contrast_print_none(const struct view *view);

#endif
