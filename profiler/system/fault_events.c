/* profiler/system/fault_events.c - see fault_events.h. */
#include "profiler/system/fault_events.h"

#include "checkpoint/unwind/image.h"
#include "profiler/roster.h"
#include "profiler/sample.h"
#include "profiler/system/mappings.h"
#include "profiler/system/thread_load.h"
#include "profiler/timers.h"
#include "storage/epoch.h"

#include <unistd.h>

#define AUTHORS 8192
/* The kernel makes no record of munmap() or mremap(), so /proc is read again: regularly while
 * there are faults, and sooner for an address in no known mapping. The factors say how much longer
 * the rest must be than the reading. */
#define SURVEY_EVERY FR_SECOND
#define REGULAR_REST 200
#define URGENT_REST 20

struct mmap_record {
	struct perf_event_header header;
	uint32_t pid, tid;
	uint64_t address, length, offset;
	char name[];
};

struct comm_record {
	struct perf_event_header header;
	uint32_t pid, tid;
	char name[];
};

struct fork_record {
	struct perf_event_header header;
	uint32_t pid, parent_pid, tid, parent_tid;
};

static struct {
	const struct fr_perf *perf;
	uint32_t pid;
	uintptr_t arena;
	size_t arena_size;
	struct fr_author *authors; /* a cache, by tid */
	struct fr_image image;	   /* of the latest fault in this reading */
	struct fr_fault_totals totals;

	/* `coming` is from /proc, and takes over once the records have caught up with it. */
	struct fr_mappings present, coming;
	bool is_coming, had_records;
	int64_t surveyed_at, survey_cost;
} state;

static int64_t our_time(uint64_t time)
{
	return (int64_t)time + state.perf->offset;
}

static void survey(void)
{
	int64_t cpu = fr_clock_read(CLOCK_THREAD_CPUTIME_ID);

	state.is_coming = fr_mappings_read(&state.coming);
	state.had_records = false;
	state.survey_cost = fr_clock_read(CLOCK_THREAD_CPUTIME_ID) - cpu;
	state.surveyed_at = fr_now();
}

static void catch_up(int64_t time)
{
	if (!state.is_coming || time < state.surveyed_at)
		return;
	fr_mappings_free(&state.present);
	state.present = state.coming;
	state.coming = (struct fr_mappings){ 0 };
	state.is_coming = false;
}

/* NULL for anonymous memory. */
static const char *file_at(uint64_t address, uint64_t *offset)
{
	const struct fr_mappings *list = &state.present;
	const struct fr_mapping *mapping = fr_mappings_find(list, address);

	if (!mapping && !state.is_coming &&
	    fr_now() - state.surveyed_at > URGENT_REST * state.survey_cost)
		survey();
	if (!mapping && state.is_coming)
		mapping = fr_mappings_find(list = &state.coming, address);
	if (!mapping || !mapping->path)
		return NULL;
	*offset = address - mapping->start + mapping->offset;
	return fr_mapping_path(list, mapping);
}

static const struct fr_author *author_of(uint32_t tid)
{
	struct fr_author *author = &state.authors[tid % AUTHORS];

	if (author->tid != tid) {
		*author = (struct fr_author){ 0 };
		fr_author_refresh(author, (pid_t)tid);
	}
	return author;
}

static void name_thread(uint32_t tid, const char *name)
{
	struct fr_author named = { 0 };

	fr_author_rename(&named, (pid_t)tid, name);
	state.authors[tid % AUTHORS] = named;
}

static void emit_fault(const struct fr_perf_sample *sample)
{
	bool major = sample->header.size > sizeof(*sample);
	const struct fr_author *author;
	struct fr_constant stack;
	uint64_t offset = 0;
	const char *file;
	fr_frame frames[2] = { 0, FR_WHOLE };

	if (sample->address - state.arena < state.arena_size)
		return;
	file = file_at(sample->address, &offset);
	if ((!file && !major) || fr_author_is_own(author = author_of(sample->tid)))
		return;
	/* The code ran a moment ago, and may be being unloaded now. */
	if (sample->ip - state.image.start >= state.image.size)
		fr_image_find_warily(sample->ip, &state.image);
	frames[0] = fr_image_frame(&state.image, sample->ip);
	stack = fr_stack_of(frames, 1);
	fr_sample_emit(&(struct fr_sample){
		FR_ID_PAGE_FAULT, fr_ticks_at(our_time(sample->time)), .author = author,
		.stack = &stack,
		FR_VALUES({ sample->address }, { major }, { .s = file }, { offset }),
		.strings = 1 << 2 });
	state.totals.recorded++;
}

static void add_mapping(const struct mmap_record *record)
{
	struct fr_mapping mapping = { record->address, record->address + record->length,
				      record->offset, 0, false };

	fr_mappings_add(&state.present, mapping, record->name);
	if (state.is_coming)
		fr_mappings_add(&state.coming, mapping, record->name);
}

static void take_record(const struct perf_event_header *record, uint64_t time)
{
	const struct fr_perf_sample *sample = (const void *)record;
	const struct mmap_record *mapped = (const void *)record;
	const struct comm_record *named = (const void *)record;
	const struct fork_record *born = (const void *)record;

	catch_up(our_time(time));
	state.had_records = true;
	/* Before Linux 5.13, the records of child processes come here too. */
	if (record->type == PERF_RECORD_SAMPLE && sample->pid == state.pid)
		emit_fault(sample);
	else if (record->type == PERF_RECORD_MMAP && mapped->pid == state.pid)
		add_mapping(mapped);
	else if (record->type == PERF_RECORD_COMM && named->pid == state.pid)
		name_thread(named->tid, named->name);
	else if (record->type == PERF_RECORD_FORK && born->pid == state.pid)
		name_thread(born->tid, author_of(born->parent_tid)->name);
}

static void take_loss(uint64_t count, uint64_t since)
{
	const struct fr_arena *arena = fr_epoch_visit();
	int64_t now = fr_now();

	if (arena)
		fr_loss_add(arena->header->losses, NULL,
			    (struct fr_loss_kind){ FR_LOSS_KERNEL,
						   FR_ID_PAGE_FAULT | FR_RECORD_BUILT_IN },
			    count, fr_ticks_at(since ? our_time(since) : now), fr_ticks_at(now));
	fr_epoch_end_visit();
	state.totals.lost += count;
	/* Mappings may have been among them. */
	if (!state.is_coming && now - state.surveyed_at > URGENT_REST * state.survey_cost)
		survey();
}

const struct fr_ring_reader fr_fault_reader = { take_record, take_loss };

bool fr_fault_events_begin(const struct fr_perf *perf)
{
	const struct fr_arena *arena = fr_epoch_visit();

	state.arena = arena ? (uintptr_t)arena->header : 0;
	state.arena_size = arena ? arena->size : 0;
	fr_epoch_end_visit();
	state.perf = perf;
	state.pid = (uint32_t)getpid();
	state.authors = fr_pages_alloc(AUTHORS * sizeof(*state.authors));
	survey();
	catch_up(INT64_MAX);
	/* Now, since a thread may have ended by the time that its faults are read. */
	fr_threads_rescan();
	for (uint32_t place = 0; state.authors && place < fr_roster_places(); place++)
		author_of((uint32_t)atomic_load(&fr_member_at(place)->tid));
	return state.authors;
}

uint64_t fr_fault_events_prepare(void)
{
	int64_t rest = FR_MAX(SURVEY_EVERY, REGULAR_REST * state.survey_cost);

	if (state.had_records && fr_now() - state.surveyed_at > rest) {
		catch_up(INT64_MAX);
		survey();
	}
	state.image = (struct fr_image){ 0 };
	return (uint64_t)(fr_now() - state.perf->offset);
}

struct fr_fault_totals fr_fault_events_totals(void)
{
	return state.totals;
}

void fr_fault_events_end(void)
{
	fr_mappings_free(&state.present);
	fr_mappings_free(&state.coming);
	fr_pages_free(state.authors, AUTHORS * sizeof(*state.authors));
	fr_fault_events_after_fork();
}

/* Memory is not given back: the fork may have come in the middle of its growth. */
void fr_fault_events_after_fork(void)
{
	memset(&state, 0, sizeof(state));
}
