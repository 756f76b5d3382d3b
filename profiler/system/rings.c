/* profiler/system/rings.c - see rings.h. */
#include "profiler/system/rings.h"

#include "profiler/system/files.h"
#include "storage/error.h"

#include <errno.h>
#include <limits.h>
#include <sched.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define RECORD_MAX (PATH_MAX + 256)
/* With less room than this, a fault may not have fitted. */
#define NEARLY_FULL 256
#define NOTHING UINT64_MAX

struct lost_record {
	struct perf_event_header header;
	uint64_t id, count;
};

/* Those online, and those that we may run on: some containers show a made-up /proc/stat. */
int fr_rings_list(struct fr_rings *rings)
{
	struct fr_cpus cpus = { 0 };

	sched_getaffinity(0, sizeof(cpus), cpus.set);
	fr_cpus_add_online(&cpus);
	for (int cpu = 0; cpu < FR_CPUS_MAX; cpu++)
		if (CPU_ISSET_S((size_t)cpu, sizeof(cpus), cpus.set))
			fr_bytes_append(&rings->memory, &(struct fr_ring){ .cpu = cpu, .fd = -1 },
					sizeof(struct fr_ring));
	rings->all = (void *)rings->memory.data;
	rings->count = rings->memory.size / sizeof(struct fr_ring);
	return rings->memory.failed ? fr_fail_errno(-ENOMEM, "cannot list the processors") : 0;
}

static void unmap_all(struct fr_rings *rings)
{
	for (struct fr_ring *ring = rings->all; ring < rings->all + rings->count; ring++) {
		if (ring->control)
			munmap(ring->control, (size_t)getpagesize() + rings->size);
		ring->control = NULL;
		fr_let_go(&ring->fd);
	}
}

/* Each belongs to an event of the calling thread, since a host's thread may end at any time. */
static int map_all(struct fr_rings *rings, const struct fr_perf *perf)
{
	size_t length = (size_t)getpagesize() + rings->size;

	for (struct fr_ring *ring = rings->all; ring < rings->all + rings->count; ring++) {
		void *pages;

		ring->fd = fr_perf_open(perf, FR_PERF_IDLE, 0, ring->cpu);
		if (ring->fd < 0)
			return fr_perf_explain_open(ring->fd);
		pages = mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_SHARED, ring->fd, 0);
		if (pages == MAP_FAILED)
			return fr_perf_explain_map(-errno, length * rings->count);
		ring->control = pages;
	}
	return 0;
}

int fr_rings_map(struct fr_rings *rings, const struct fr_perf *perf, size_t size)
{
	size_t page = (size_t)getpagesize();

	for (rings->size = FR_MAX(size, page);; rings->size /= 2) {
		int err = map_all(rings, perf);

		if (!err)
			return 0;
		unmap_all(rings);
		if ((err != -EPERM && err != -ENOMEM) || rings->size == page)
			return err;
	}
}

static uint64_t load_head(const struct fr_ring *ring)
{
	/* Acquire, pairs with the kernel's write barrier before it moves the head: the records
	 * below it are whole. */
	return atomic_load_explicit((_Atomic uint64_t *)&ring->control->data_head,
				    memory_order_acquire);
}

bool fr_ring_has_news(const struct fr_ring *ring)
{
	return load_head(ring) != ring->tail;
}

static void *at(const struct fr_rings *rings, const struct fr_ring *ring, uint64_t position)
{
	return (char *)ring->control + getpagesize() + (position & (rings->size - 1));
}

/* Records are made of whole words, so the ring's end splits neither a header nor a time. */
static void peek(const struct fr_rings *rings, struct fr_ring *ring)
{
	const struct perf_event_header *header = at(rings, ring, ring->tail);
	uint64_t where = ring->tail;

	ring->next_time = NOTHING;
	if (ring->tail >= ring->head)
		return;
	switch (header->type) {
	case PERF_RECORD_SAMPLE:
		where += offsetof(struct fr_perf_sample, time);
		break;
	case PERF_RECORD_MMAP:
	case PERF_RECORD_COMM:
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		where += header->size - sizeof(struct fr_perf_trailer) +
			 offsetof(struct fr_perf_trailer, time);
		break;
	default:
		ring->next_time = 0;
		return;
	}
	ring->next_time = *(const uint64_t *)at(rings, ring, where);
}

/* A thread that was born while we attached may have both an inherited event and one of its own.
 * Each then reports the same fault, one straight after the other. Some kernels reuse the first
 * one's id and time for the second. */
static bool is_echo(const struct fr_perf_sample *last, const struct fr_perf_sample *sample)
{
	return sample->tid == last->tid && sample->address == last->address &&
	       sample->ip == last->ip && sample->header.size == last->header.size &&
	       (sample->id != last->id || sample->time == last->time);
}

static void pass_on(struct fr_ring *ring, const struct perf_event_header *record,
		    const struct fr_ring_reader *reader)
{
	if (record->type == PERF_RECORD_LOST) {
		uint64_t count = ((const struct lost_record *)record)->count;
		uint64_t known = FR_MIN(count, ring->foretold);

		ring->foretold -= known;
		ring->accounted += count - known;
		ring->overflowed = false;
		if (count > known)
			reader->loss(count - known, ring->last.time);
		return;
	}
	if (record->type == PERF_RECORD_SAMPLE) {
		ring->accounted++;
		if (is_echo(&ring->last, (const void *)record))
			return;
		ring->last = *(const struct fr_perf_sample *)record;
	}
	reader->record(record, ring->next_time);
}

static void take(const struct fr_rings *rings, struct fr_ring *ring,
		 const struct fr_ring_reader *reader)
{
	const struct perf_event_header *record = at(rings, ring, ring->tail);
	size_t size = record->size, straight = rings->size - (ring->tail & (rings->size - 1));
	_Alignas(uint64_t) char joined[RECORD_MAX];

	if (size <= straight) {
		pass_on(ring, record, reader);
	} else if (size <= sizeof(joined)) {
		memcpy(joined, record, straight);
		memcpy(joined + straight, at(rings, ring, 0), size - straight);
		pass_on(ring, (const void *)joined, reader);
	}
	ring->tail += FR_MAX(size, sizeof(*record));
	peek(rings, ring);
}

static void settle(struct fr_ring *ring, const struct fr_ring_reader *reader)
{
	if (ring->counted)
		ring->overflowed = false;
	if (ring->counted <= ring->accounted)
		return;
	reader->loss(ring->counted - ring->accounted, ring->last.time);
	ring->foretold += ring->counted - ring->accounted;
	ring->accounted = ring->counted;
}

static void release(const struct fr_rings *rings, struct fr_ring *ring)
{
	uint64_t before = ring->control->data_tail;

	if (before == ring->tail)
		return;
	/* Release, pairs with the kernel's read of the tail: we are done with what is below. */
	atomic_store_explicit((_Atomic uint64_t *)&ring->control->data_tail, ring->tail,
			      memory_order_release);
	if (load_head(ring) - before + NEARLY_FULL > rings->size)
		ring->overflowed = true;
}

void fr_rings_read(struct fr_rings *rings, uint64_t until, const struct fr_ring_reader *reader)
{
	struct fr_ring *const end = rings->all + rings->count;

	for (struct fr_ring *ring = rings->all; ring < end; ring++) {
		ring->head = load_head(ring);
		peek(rings, ring);
	}
	for (;;) {
		struct fr_ring *first = rings->all;
		uint64_t bound = until;

		for (struct fr_ring *ring = rings->all + 1; ring < end; ring++) {
			bound = FR_MIN(bound, FR_MAX(ring->next_time, first->next_time));
			if (ring->next_time < first->next_time)
				first = ring;
		}
		if (first->next_time > until)
			break;
		while (first->next_time <= bound)
			take(rings, first, reader);
	}
	for (struct fr_ring *ring = rings->all; ring < end; ring++) {
		settle(ring, reader);
		release(rings, ring);
	}
}

void fr_rings_close(struct fr_rings *rings)
{
	unmap_all(rings);
	fr_bytes_free(&rings->memory);
	*rings = (struct fr_rings){ 0 };
}
