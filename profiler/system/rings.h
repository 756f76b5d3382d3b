/* profiler/system/rings.h - the buffers that the kernel writes perf records to, one for each
 * processor: it maps an inherited event in no other way.
 *
 * Threads:   one of ours at a time; the kernel writes meanwhile.
 * Signals:   not safe.
 * When full: the kernel drops new records, and they are counted.
 */
#ifndef FR_RINGS_H
#define FR_RINGS_H

#include "profiler/system/perf.h"
#include "storage/memory.h"

struct fr_ring {
	int cpu;
	int fd; /* Readable once the ring is half full. */
	struct perf_event_mmap_page *control;
	uint64_t head, tail;
	uint64_t next_time;	    /* Of the record at the tail. */
	struct fr_perf_sample last; /* The latest that was passed on. */

	uint64_t accounted; /* Samples read, and records said to be lost. */
	uint64_t foretold;  /* Losses that we have reported, and the kernel has yet to. */
	uint64_t counted;   /* See fr_rings_read(). */
	bool overflowed;    /* It was full, and the kernel has not said what that cost. */
};

struct fr_rings {
	struct fr_ring *all;
	size_t count;
	size_t size; /* Of each one's data. */
	struct fr_bytes memory;
};

struct fr_ring_reader {
	/* Times are the kernel's. */
	void (*record)(const struct perf_event_header *record, uint64_t time);
	void (*loss)(uint64_t count, uint64_t since);
};

/* Makes an entry for each processor. Both return 0, or a negative errno and set frec_error(). */
int fr_rings_list(struct fr_rings *rings);

/* With `size` bytes each, or as many as may be locked. */
int fr_rings_map(struct fr_rings *rings, const struct fr_perf *perf, size_t size);

/* Passes on the records up to that time, which must be past, in order of time across all rings:
 * a mapping that was made on one processor explains a fault on another.
 *
 * The kernel tells of a loss only with the ring's next record, which may never come. So the caller
 * may first set `counted` to the faults that the ring's events have seen, else to 0: those that do
 * not turn up are then a loss. */
void fr_rings_read(struct fr_rings *rings, uint64_t until, const struct fr_ring_reader *reader);

/* Whether it has records that are not yet read. */
bool fr_ring_has_news(const struct fr_ring *ring);

void fr_rings_close(struct fr_rings *rings);

#endif
