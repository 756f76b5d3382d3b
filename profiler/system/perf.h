/* profiler/system/perf.h - opens the kernel's page-fault events, and explains its refusals.
 *
 * Only faults in user mode are asked for, which is what perf_event_paranoid 2 allows to anyone.
 *
 * Threads: one of ours at a time.
 * Signals: not safe.
 */
#ifndef FR_PERF_H
#define FR_PERF_H

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum fr_perf_kind {
	FR_PERF_MAJOR, /* Also reports mappings, and threads' births and names. */
	FR_PERF_MINOR,
	FR_PERF_IDLE, /* Reports nothing; it is there to own a ring. */
};

/* PERF_RECORD_SAMPLE. A major fault has one more word, and is known by that. */
struct fr_perf_sample {
	struct perf_event_header header;
	uint64_t ip;
	uint32_t pid, tid;
	uint64_t time, address, id;
};

/* What ends each other record of FR_PERF_MAJOR. */
struct fr_perf_trailer {
	uint32_t pid, tid;
	uint64_t time, id, cpu;
};

struct fr_perf {
	bool takes_clock;  /* Linux 4.1 */
	bool threads_only; /* Linux 5.13; before it, child processes inherit the events too. */
	int64_t offset;	   /* Added to a record's time, gives our CLOCK_MONOTONIC. */
};

/* Finds out what the kernel allows. Returns 0, or a negative errno and sets frec_error(). */
int fr_perf_probe(struct fr_perf *perf);

/* Measures the offset again, where it can drift. */
void fr_perf_keep_time(struct fr_perf *perf);

/* Returns a descriptor or a negative errno. The thread's future threads are covered too. */
int fr_perf_open(const struct fr_perf *perf, enum fr_perf_kind kind, pid_t tid, int cpu);

/* Both set frec_error() to the cause and remedy, of a failure to open or to map, and return it. */
int fr_perf_explain_open(int err);
int fr_perf_explain_map(int err, size_t least);

#endif
