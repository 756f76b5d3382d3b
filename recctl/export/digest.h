/* recctl/export/digest.h - reduces a source of any size to what the page shows.
 *
 * Threads: one.
 * Signals: not safe.
 */
#ifndef RECCTL_DIGEST_H
#define RECCTL_DIGEST_H

#include "recctl/export/export.h"
#include "recctl/export/slowest.h"
#include "recctl/export/tree.h"

#define DIGEST_PROCESSES 3 /* that are named */
#define DIGEST_CRASHES 8
#define DIGEST_PROBLEMS 5

/* A level that holds from one reading to the next. */
struct gauge {
	int64_t until_ns; /* it is in the timeline up to here */
	double level;
};

struct digest {
	struct export_job *job;
	struct profile *profile;
	struct timeline timeline;
	struct tree tree; /* its roots are the kinds of profile */
	struct slowest slowest;
	struct slow_event crashes[DIGEST_CRASHES];
	size_t crash_count;    /* of all; only the first are kept */
	struct names problems; /* sentences */
	struct names services;
	struct names processes; /* "pid 12 on web1" */

	/* The rest is its own. */
	struct names types;
	uint32_t generation;	/* of the tree, for these two: */
	struct fr_bytes nodes;	/* by stack and kind, within a chunk */
	struct fr_bytes frames; /* by frame: its number in the tree + 1 */
	size_t process;		/* of the chunk in hand */
	int64_t process_end_ns;
	struct gauge gauges[SERIES_MEMORY + 1];
	struct fr_bytes scratch;
};

/* Reads the whole source. Returns an exit status, and a digest to close in any case. */
int digest_read(struct export_job *job, struct digest **out);
void digest_close(struct digest *digest);

#endif
