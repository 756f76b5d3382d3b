/* recctl/profile/profile.h - a SOURCE's profiles, as a stream of weighted samples.
 *
 * Reads our recordings, a JVM's and async-profiler's. Samples come in the file's order, which is
 * not that of time; those of the live heap come when their recording has ended.
 *
 * Threads: one.
 * Signals: not safe.
 */
#ifndef RECCTL_PROFILE_H
#define RECCTL_PROFILE_H

#include "recctl/losses.h"
#include "recctl/profile/stacks.h"
#include "recctl/range.h"
#include "recctl/report.h"

enum profile_kind {
	PROFILE_CPU,
	PROFILE_WALL,
	PROFILE_HEAP, /* allocations */
	PROFILE_LIVE, /* what is still allocated at each recording's latest census in the range */
	PROFILE_LOCKS,
	PROFILE_FAULTS,
	PROFILE_KINDS,
};

enum profile_unit {
	UNIT_NANOSECONDS,
	UNIT_BYTES,
	UNIT_COUNT,
};

extern const struct profile_about {
	const char *name;	/* as --profile takes it */
	const char *samples;	/* "CPU samples" */
	const char *setting;	/* that turns it on: "cpu=10ms" */
	enum profile_unit unit; /* of a weight */
} profile_about[PROFILE_KINDS];

struct sample {
	enum profile_kind kind;
	int64_t time_ns;     /* of the census, for a live block */
	int64_t duration_ns; /* of a lock wait; else 0 */
	int64_t weight;	     /* never negative, and at most SAMPLE_WEIGHT_MAX */
	double count;	     /* of the samples, blocks, waits or faults that it stands for */
	const struct stack_thread *thread; /* with the pid */
	const struct stack *stack;	   /* of at least one frame */

	int64_t period_ns; /* cpu, wall: between samples */
	bool sleeping;	   /* wall */
	uint64_t address;  /* of the block, the lock or the fault; 0 if unknown */
	int64_t age_ns;	   /* live */
	bool earlier;	   /* live: from the recording's first census; see `growth` */
	bool major;	   /* faults */
	const char *file; /* faults: NULL if anonymous. Locks: a JVM's class of the lock, or NULL */
};

/* So that a damaged weight does not soon overflow a sum. Three days, or 256 TiB. */
#define SAMPLE_WEIGHT_MAX ((int64_t)1 << 48)

struct profile_request {
	unsigned kinds; /* 1 << kind, for each that is wanted */
	struct range range;
	struct stacks *stacks; /* with the style and the filters; the caller's to close */
	void (*visit)(void *context, const struct sample *sample);
	void *context;
	/* Also give the blocks of each recording's first census in the range, as `earlier`. They
	 * are the latest's again if there is only one. */
	bool growth;
	/* No stack is kept from one profile_feed() to the next, so they need not pile up. */
	bool transient;
};

/* Within the range. Complete after profile_finish(). */
struct profile_totals {
	uint64_t samples[PROFILE_KINDS]; /* that were visited, without the `earlier` */
	int64_t weight[PROFILE_KINDS];
	uint64_t filtered[PROFILE_KINDS]; /* out, by the style */
	int64_t start_ns;		  /* of the recorded time; both 0 if there is none */
	int64_t end_ns;
	int64_t covered_ns;   /* that time without its gaps, for rates */
	struct losses losses; /* of events of any type */
	size_t heaps;	      /* recordings that have a census */
	int64_t growth_ns;    /* the longest time from a recording's first census to its latest */
};

struct profile;

struct profile *profile_open(const struct profile_request *request);
void profile_close(struct profile *profile);

/* Visits the samples of a whole SOURCE, finishes, and returns the exit status of source_close(). */
int profile_read(struct profile *profile, const char *source);

/* The same in steps, for a caller that reads the chunks too. It calls stacks_enter(). */
void profile_feed(struct profile *profile, struct fr_jfr_chunk *chunk);
void profile_finish(struct profile *profile);

/* Counts that time as recorded, as profile_feed() does a chunk's. */
void profile_cover(struct profile *profile, int64_t since, int64_t until);

const struct profile_totals *profile_totals(const struct profile *profile);

/* Whether the setting for such samples is known never to have been on. */
bool profile_lacks_setting(const struct profile *profile, enum profile_kind kind);

/* On standard error. The first says what was lost, if anything was. The second says why there is
 * no such sample, and what to do about it; it says nothing if there is one. */
void profile_report_losses(const struct profile *profile);
void profile_report_empty(const struct profile *profile, enum profile_kind kind);

/* The part of that which repeats the trouble that the recorder noted. */
void profile_report_problems(const struct profile *profile);

#endif
