/* repository/drain/drain.c - see drain.h. Passes, batches and commits. */
#include "repository/drain/drain.h"

#include "storage/child_slots.h"
#include "storage/hook.h"
#include "storage/sort.h"

#include <errno.h>

/* A larger batch's memory is given back once the load has passed. */
#define OUT_KEPT (256 * FR_KIB)

struct claim {
	struct fr_handle handle;
	uint64_t written;
};

void fr_drain_format(const struct fr_arena *arena, const struct fr_identity *identity,
		     struct fr_clock_sample earlier)
{
	struct fr_commit commit;

	memset(&commit, 0, sizeof(commit)); /* padding too: it is under the checksum */
	commit.chunk = 1;
	commit.origin_ns = commit.header.start_ns = identity->start_ns;
	commit.wall_offset = fr_clock_wall_offset();
	commit.header.ticks_per_second = FR_SECOND;
	commit.header.major = 2;
	commit.header.minor = 1;
	commit.header.flags = FR_JFR_VARINTS;
	fr_calibration_start(&commit.calibration, earlier);
	fr_clock_set_rate(commit.calibration.segments[0].rate);
	fr_journal_commit(arena, 1, &commit);
}

int fr_drain_open(struct fr_drain *drain, const struct fr_arena *arena,
		  const struct fr_identity *identity, enum fr_drain_mode mode,
		  fr_demangler *demangle)
{
	memset(drain, 0, sizeof(*drain));
	drain->arena = arena;
	drain->identity = identity;
	drain->mode = mode;
	drain->census_due = mode != FR_DRAIN_LIVE;
	drain->constants.arena = arena;
	drain->constants.keys = drain->commit.keys;
	drain->constants.pid = drain->constants.thread_pid = identity->pid;
	drain->constants.demangle = demangle;
	fr_constants_new_chunk(&drain->constants);
	return fr_journal_read(arena, &drain->commits, &drain->commit) ? 0 : -EBADMSG;
}

void fr_drain_close(struct fr_drain *drain)
{
	fr_bytes_free(&drain->out);
	fr_bytes_free(&drain->claims);
	fr_bytes_free(&drain->proposals);
	fr_bytes_free(&drain->waiting);
	fr_schema_free(&drain->schema);
	fr_constants_free(&drain->constants);
}

uint64_t fr_drain_position(const struct fr_drain *drain, const struct fr_tally *tally)
{
	return fr_tally_read(tally, drain->commits);
}

void fr_drain_propose(struct fr_drain *drain, struct fr_tally *tally, uint64_t value)
{
	if (drain->mode == FR_DRAIN_LIVE &&
	    fr_bytes_append(&drain->proposals, &tally, sizeof(void *)))
		fr_tally_propose(tally, value, drain->commits);
}

void fr_drain_begin(struct fr_drain *drain, bool everything)
{
	const struct fr_arena *arena = drain->arena;
	bool live = drain->mode == FR_DRAIN_LIVE;
	/* Acquire [ticket], pairs with fr_buffer_acquire(). Later buffers wait for the next pass,
	 * since the search might see one and have missed its thread's previous one. */
	uint64_t unissued = atomic_load_explicit(&arena->header->tickets, memory_order_acquire);
	struct fr_handle handle;

	fr_bytes_clear(&drain->waiting);
	for (uint32_t unit = 0; fr_buffer_next(arena, &unit, !live, &handle);)
		if ((everything || fr_buffer_state(handle.word) == FR_BUFFER_FULL) &&
		    (!live || fr_buffer_ticket(handle.word) < unissued))
			fr_bytes_append(&drain->waiting, &handle, sizeof(handle));
	fr_sort_by_first_word(drain->waiting.data, drain->waiting.size / sizeof(handle),
			      sizeof(handle) / 8);
	drain->next_waiting = 0;
	drain->counters_due = drain->children_due = true;
	if (live)
		fr_child_slots_collect(arena, false);
	drain->everything = everything;
	if (everything && drain->out.capacity > OUT_KEPT &&
	    drain->totals.events - drain->events_seen < OUT_KEPT / 16)
		fr_bytes_free(&drain->out);
	if (everything)
		drain->events_seen = drain->totals.events;
}

bool fr_drain_has_news(const struct fr_drain *drain, uint64_t but_tid)
{
	const struct fr_child_slots *slots = fr_child_slots_of(drain->arena);
	const struct fr_arena *arena = drain->arena;
	struct fr_handle handle;
	bool news = false;

	for (uint32_t slot = 1; slots && slot < fr_slot_count(&arena->children); slot++)
		news |= atomic_load(&slots->words[slot]) != FR_SLOT_FREE;
	for (uint32_t unit = 0; !news && fr_buffer_next(arena, &unit, false, &handle);) {
		const struct fr_buffer *buffer = fr_buffer_at(arena, handle.unit);

		if (!fr_buffer_claim(arena, &handle))
			return true;
		news = buffer->author.tid != but_tid &&
		       atomic_load(&buffer->written) != fr_drain_position(drain, &buffer->drained);
		fr_buffer_unclaim(arena, handle);
	}
	return news;
}

static bool pass_is_over(const struct fr_drain *drain)
{
	return drain->next_waiting * sizeof(struct fr_handle) == drain->waiting.size;
}

/* Notes how far each buffer is written before the clock is sampled, so that no event in the batch
 * is later than the calibration. */
static void claim_buffers(struct fr_drain *drain, size_t limit)
{
	const struct fr_arena *arena = drain->arena;
	bool live = drain->mode == FR_DRAIN_LIVE;

	for (size_t bytes = 0; bytes < limit && !pass_is_over(drain);) {
		struct claim *claim = (void *)fr_bytes_room(&drain->claims, sizeof(*claim));
		struct fr_buffer *buffer;
		uint64_t drained;

		if (!claim)
			return;
		claim->handle = ((struct fr_handle *)drain->waiting.data)[drain->next_waiting++];
		if (live && !fr_buffer_claim(arena, &claim->handle))
			continue;
		buffer = fr_buffer_at(arena, claim->handle.unit);
		/* Acquire [written], pairs with fr_lane_publish(). */
		claim->written = atomic_load_explicit(&buffer->written, memory_order_acquire);
		drained = fr_drain_position(drain, &buffer->drained);
		bytes += (uint32_t)(claim->written - drained);
		if (claim->written != drained)
			drain->claims.size += sizeof(*claim);
		else if (live && fr_buffer_state(claim->handle.word) == FR_BUFFER_FULL)
			fr_buffer_free(arena, claim->handle);
		else if (live)
			fr_buffer_unclaim(arena, claim->handle);
	}
}

static void read_clock(struct fr_drain *drain)
{
	struct fr_commit *commit = &drain->commit;

	drain->ticks = (int64_t)((uint64_t)commit->header.start_ticks +
				 (uint64_t)commit->header.duration_ns);
	if (drain->mode != FR_DRAIN_SALVAGE_LATER) {
		struct fr_clock_sample now = fr_clock_sample();

		fr_calibration_update(&commit->calibration, now);
		if (drain->mode == FR_DRAIN_LIVE)
			fr_clock_set_rate(commit->calibration.segments[0].rate);
		drain->ticks = FR_MAX(drain->ticks,
				      fr_drain_ticks(drain, (uint64_t)now.ns | FR_TICKS_ARE_NANOS));
	}
}

/* A slot has its own process, and its own pool of stacks. */
static void add_slot(struct fr_drain *drain, uint32_t slot, pid_t pid)
{
	const struct fr_region *region = &drain->arena->children;
	struct fr_buffer *buffer = fr_slot_buffer(region, slot);
	struct fr_constants *constants = &drain->constants;
	uint64_t written = atomic_load(&buffer->written);
	uint64_t drained = fr_drain_position(drain, &buffer->drained);
	struct fr_arena view = *drain->arena;

	if (written == drained)
		return;
	for (int kind = 0; kind < FR_POOL_KINDS; kind++)
		view.pools[kind][0] = view.pools[kind][1] = fr_slot_pool(region, slot);
	constants->arena = &view;
	constants->thread_pid = pid;
	fr_drain_transcode(drain, buffer, FR_SLOT_CAPACITY, drained, written);
	fr_drain_propose(drain, &buffer->drained, written);
	constants->arena = drain->arena;
	constants->thread_pid = constants->pid;
	fr_constants_new_batch(constants, constants->ticks);
}

/* Salvage cannot wait for a child to be done. */
static void add_children(struct fr_drain *drain)
{
	const struct fr_child_slots *slots = fr_child_slots_of(drain->arena);
	unsigned least = drain->mode == FR_DRAIN_LIVE ? FR_SLOT_DONE : FR_SLOT_OWNED;

	for (uint32_t slot = 1; slots && slot < fr_slot_count(&drain->arena->children); slot++) {
		uint64_t word = atomic_load(&slots->words[slot]);

		if (word % FR_SLOT_STATES >= least && word % FR_SLOT_STATES <= FR_SLOT_DONE)
			add_slot(drain, slot, fr_slot_pid(word));
	}
}

static void add_events(struct fr_drain *drain)
{
	struct claim *claims = (struct claim *)drain->claims.data;

	/* First, since a slot that this process took back holds its own first events. */
	if (drain->children_due)
		add_children(drain);
	drain->children_due = false;
	for (size_t i = 0; i < drain->claims.size / sizeof(*claims); i++) {
		struct fr_buffer *buffer = fr_buffer_at(drain->arena, claims[i].handle.unit);

		fr_drain_transcode(drain, buffer,
				   fr_order_capacity(fr_buffer_order(claims[i].handle.word)),
				   fr_drain_position(drain, &buffer->drained), claims[i].written);
		fr_drain_propose(drain, &buffer->drained, claims[i].written);
	}
	if (pass_is_over(drain) && drain->counters_due) {
		drain->counters_due = false;
		fr_note_counters(drain);
		if (drain->crash)
			fr_note_crash(drain, drain->crash);
		if (drain->census_due && drain->everything)
			fr_note_census(drain);
		drain->census_due &= !drain->everything;
	}
}

static void finish_batch(struct fr_drain *drain)
{
	struct fr_jfr_header *header = &drain->header;
	struct fr_constants *constants = &drain->constants;
	struct fr_bytes *out = &drain->out;
	uint64_t checkpoint;

	*header = drain->commit.header;
	if (!header->size)
		fr_note_recording(drain);
	if (!header->size && drain->describe)
		drain->describe(drain);
	fr_bytes_append(out, constants->events.data, constants->events.size);
	out->failed |= constants->events.failed;
	fr_bytes_clear(&constants->events);
	if (!header->size || drain->declared != drain->schema.count) {
		header->metadata = drain->out_offset + out->size;
		drain->declared = drain->schema.count;
		fr_schema_write(&drain->schema, out, drain->ticks);
	}
	checkpoint = drain->out_offset + out->size;
	fr_jfr_add_checkpoint(out, drain->ticks, header->size ? checkpoint - header->checkpoint : 0,
			      constants->pools, FR_POOLS);
	header->checkpoint = checkpoint;
	header->size = drain->out_offset + out->size;
	/* Never 0: Mission Control drops a chunk that starts when the one before it did. */
	header->duration_ns =
		FR_MAX((int64_t)((uint64_t)drain->ticks - (uint64_t)header->start_ticks), 1);
	header->state = (uint8_t)(header->state % 254 + 1);
}

static void commit_record(struct fr_drain *drain)
{
	if (drain->mode != FR_DRAIN_LIVE)
		return;
	fr_journal_commit(drain->arena, ++drain->commits, &drain->commit);
	fr_child_slots_free(drain->arena, drain->commits);
}

/* No chunk starts before there is something to put in it. The commit keeps the arena's
 * calibration fresh. */
static void finish_idle_pass(struct fr_drain *drain)
{
	struct fr_jfr_header *header = &drain->commit.header;

	if (!header->size && drain->everything) {
		header->start_ticks = drain->ticks;
		header->start_ns =
			(int64_t)((uint64_t)drain->commit.origin_ns + (uint64_t)drain->ticks);
	}
	commit_record(drain);
}

int fr_drain_next(struct fr_drain *drain, size_t limit)
{
	bool enough_memory;

	if (pass_is_over(drain) && !drain->counters_due && !drain->must_write)
		return 0;
	fr_bytes_clear(&drain->out);
	fr_bytes_clear(&drain->claims);
	fr_bytes_clear(&drain->proposals);
	drain->batch = (struct fr_drain_totals){ 0 };
	drain->out_offset = FR_MAX(drain->commit.header.size, FR_JFR_HEADER_SIZE);

	claim_buffers(drain, limit);
	FR_HOOK("drain.claimed");
	read_clock(drain);
	fr_constants_new_batch(&drain->constants, drain->ticks);
	enough_memory = fr_schema_update(&drain->schema, drain->arena) && !drain->waiting.failed &&
			!drain->claims.failed;
	if (enough_memory)
		add_events(drain);
	if (enough_memory && (drain->out.size || drain->claims.size || drain->must_write))
		finish_batch(drain);
	if (!enough_memory || drain->out.failed || drain->proposals.failed ||
	    drain->constants.failed) {
		fr_drain_abandon(drain);
		return -ENOMEM;
	}
	if (!drain->out.size)
		finish_idle_pass(drain);
	return drain->out.size > 0;
}

static void release_buffers(struct fr_drain *drain, bool drained)
{
	struct claim *claims = (struct claim *)drain->claims.data;

	for (size_t i = 0; i < drain->claims.size / sizeof(*claims); i++)
		if (drained && fr_buffer_state(claims[i].handle.word) == FR_BUFFER_FULL)
			fr_buffer_free(drain->arena, claims[i].handle);
		else
			fr_buffer_unclaim(drain->arena, claims[i].handle);
}

void fr_drain_commit(struct fr_drain *drain)
{
	drain->commit.header = drain->header;
	drain->must_write = false;
	drain->totals.events += drain->batch.events;
	drain->totals.lost += drain->batch.lost;
	drain->totals.throttled += drain->batch.throttled;
	if (drain->mode != FR_DRAIN_LIVE)
		return;
	commit_record(drain);
	FR_HOOK("drain.committed");
	release_buffers(drain, true);
	fr_losses_close(drain->arena->header->losses, drain->commits);
}

void fr_drain_abandon(struct fr_drain *drain)
{
	struct fr_tally **tallies = (struct fr_tally **)drain->proposals.data;

	for (size_t i = 0; i < drain->proposals.size / sizeof(void *); i++)
		fr_tally_withdraw(tallies[i]);
	if (drain->mode == FR_DRAIN_LIVE)
		release_buffers(drain, false);
}

void fr_drain_end_chunk(struct fr_drain *drain, int64_t wall_offset)
{
	struct fr_commit *commit = &drain->commit;
	struct fr_jfr_header *header = &commit->header;
	/* The next one starts where this one ends, on its own wall clock. */
	uint64_t later = (uint64_t)header->duration_ns + (uint64_t)wall_offset -
			 (uint64_t)commit->wall_offset;

	commit->chunk += header->size > 0;
	commit->wall_offset = wall_offset;
	header->start_ns = (int64_t)((uint64_t)header->start_ns + later);
	header->start_ticks = (int64_t)((uint64_t)header->start_ticks + later);
	header->size = header->checkpoint = header->metadata = 0;
	header->duration_ns = 0;
	header->state = 0;
	memset(&drain->profiles, 0, sizeof(drain->profiles));
	fr_constants_new_chunk(&drain->constants);
	commit_record(drain);
}
