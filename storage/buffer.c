/* storage/buffer.c - see buffer.h.
 *
 * [buffer]: each change of a word is a release and each read that leads to the buffer an acquire,
 * so whoever holds a buffer sees all that its previous holder did. The header's counts and cursors
 * are relaxed: they only save searching. A free count is raised before a buffer is published and
 * lowered after it is taken, so it is never too low.
 */
#include "storage/buffer.h"

#include "storage/compiler.h"
#include "storage/hook.h"
#include "storage/postbox.h"
#include "storage/record.h"

#include <unistd.h>

#define CLAIMED UINT64_C(8)
#define STATE_MASK UINT64_C(7)
#define LARGEST (FR_ORDERS - 1)
/* The drain is woken for this much, or for an eighth of a small arena. */
#define WAKE_UNITS 1024u
/* The search for a buffer to steal ends after this many, which is all of them in most arenas. */
#define STEAL_AMONG 512
/* An arena may always have this many blocks. The last of them is never split. */
#define BLOCKS_MIN 4u
/* A ticket's low bits tell the lane that it was given to. */
#define LANE_BITS 8
#define TYPES_AT_ONCE 8

static uint64_t word_of(enum fr_buffer_state state, unsigned order)
{
	return state | order << 4;
}

static uint64_t peek(const struct fr_arena *arena, uint32_t unit)
{
	return atomic_load_explicit(&arena->states[unit], memory_order_acquire);
}

static void set(const struct fr_arena *arena, uint32_t unit, uint64_t word)
{
	atomic_store_explicit(&arena->states[unit], word, memory_order_release);
}

static bool change(const struct fr_arena *arena, struct fr_handle *handle, uint64_t word)
{
	return atomic_compare_exchange_strong_explicit(&arena->states[handle->unit], &handle->word,
						       word, memory_order_acq_rel,
						       memory_order_acquire);
}

static int32_t add(_Atomic int32_t *hint, int64_t amount)
{
	return (int32_t)(atomic_fetch_add_explicit(hint, (int32_t)amount, memory_order_relaxed) +
			 amount);
}

static int64_t units_of(uint64_t word)
{
	return fr_order_units(fr_buffer_order(word));
}

/* A damaged word must not lead past the arena's end. */
static bool is_aligned(struct fr_handle handle)
{
	return handle.unit % units_of(handle.word) == 0;
}

/* The next unit at which a buffer of at least that order can start. */
static uint32_t after(struct fr_handle handle, unsigned order)
{
	return (handle.unit | (fr_order_units(FR_MAX(order, fr_buffer_order(handle.word))) - 1)) +
	       1;
}

/* Every eighth block stays whole, so that a large event always finds a buffer. */
static bool may_split(uint32_t unit)
{
	return unit / FR_BLOCK_UNITS % 8 != BLOCKS_MIN - 1;
}

/* The units that have a state. Acquire [reached], pairs with reach(): their words are reserved. */
static uint32_t units_reached(const struct fr_arena *arena)
{
	return arena->growth ? atomic_load_explicit(&arena->growth->reached, memory_order_acquire) *
				       FR_BLOCK_UNITS
			     : arena->units;
}

/* Relaxed: the limit may change at any moment anyway. */
static uint32_t units_allowed(const struct fr_arena *arena)
{
	return atomic_load_explicit(&arena->growth->allowed, memory_order_relaxed) * FR_BLOCK_UNITS;
}

static void publish_free(const struct fr_arena *arena, uint32_t unit, unsigned order)
{
	add(&arena->header->free_buffers[order], 1);
	set(arena, unit, word_of(FR_BUFFER_FREE, order));
}

static bool take_if_free(const struct fr_arena *arena, uint32_t unit, unsigned order)
{
	struct fr_handle handle = { word_of(FR_BUFFER_FREE, order), unit };

	if (!change(arena, &handle, word_of(FR_BUFFER_TAKEN, order)))
		return false;
	add(&arena->header->free_buffers[order], -1);
	return true;
}

static bool take_absent(const struct fr_arena *arena, uint32_t *unit)
{
	for (*unit = 0; *unit < units_reached(arena); *unit += FR_BLOCK_UNITS) {
		struct fr_handle handle = { word_of(FR_BUFFER_ABSENT, LARGEST), *unit };

		if (peek(arena, *unit) == handle.word &&
		    change(arena, &handle, word_of(FR_BUFFER_TAKEN, LARGEST)))
			return true;
	}
	return false;
}

/* Takes the first block that has never been used. Searches step over its words, which are zero. */
static bool reach(const struct fr_arena *arena, uint32_t *unit)
{
	uint32_t block = units_reached(arena) / FR_BLOCK_UNITS;

	/* Release [reached], pairs with units_reached(). */
	do {
		*unit = block * FR_BLOCK_UNITS;
		if (*unit == arena->units ||
		    !fr_pages_reserve((void *)&arena->states[*unit], sizeof(*arena->states)))
			return false;
	} while (!atomic_compare_exchange_strong_explicit(&arena->growth->reached, &block,
							  block + 1, memory_order_acq_rel,
							  memory_order_acquire));
	set(arena, *unit, word_of(FR_BUFFER_TAKEN, LARGEST));
	return true;
}

/* Adds a free block. `held` is raised first and lowered last, so it is never too low. */
static bool grow(const struct fr_arena *arena)
{
	struct fr_growth *growth = arena->growth;
	uint32_t held = atomic_load(&growth->held), unit;

	do
		if (held >= atomic_load(&growth->allowed))
			return false;
	while (!atomic_compare_exchange_weak(&growth->held, &held, held + 1));
	if (take_absent(arena, &unit) || reach(arena, &unit)) {
		FR_HOOK("buffer.growing");
		if (fr_pages_reserve(fr_buffer_at(arena, unit), FR_BLOCK_SIZE)) {
			publish_free(arena, unit, LARGEST);
			return true;
		}
		set(arena, unit, word_of(FR_BUFFER_ABSENT, LARGEST));
	}
	/* Not again with every event: the recorder raises the limit when there is room. */
	atomic_store(&growth->allowed, FR_MAX(atomic_fetch_sub(&growth->held, 1) - 1, 1));
	return false;
}

bool fr_buffers_format(struct fr_arena *arena)
{
	atomic_init(&arena->header->tickets, 1 << LANE_BITS);
	fr_buffers_allow(arena, arena->size);
	return grow(arena);
}

void fr_buffers_allow(const struct fr_arena *arena, uint64_t more)
{
	uint64_t blocks = atomic_load(&arena->growth->held) + more / FR_BLOCK_SIZE;

	atomic_store(&arena->growth->allowed,
		     (uint32_t)FR_MIN(FR_MAX(blocks, BLOCKS_MIN), arena->units / FR_BLOCK_UNITS));
}

static int32_t free_blocks(const struct fr_arena *arena)
{
	return atomic_load_explicit(&arena->header->free_buffers[LARGEST], memory_order_relaxed);
}

void fr_buffers_grow(const struct fr_arena *arena, uint32_t free)
{
	for (int64_t wanted = (int64_t)free - free_blocks(arena); wanted > 0 && grow(arena);)
		wanted--;
}

/* The first block stays, for a process whose file system has filled meanwhile. */
void fr_buffers_shrink(const struct fr_arena *arena, uint32_t free)
{
	for (uint32_t unit = units_reached(arena) - FR_BLOCK_UNITS;
	     unit && free_blocks(arena) > (int64_t)free; unit -= FR_BLOCK_UNITS) {
		/* The first that stays whole is kept, or a limit might leave only others. */
		if (unit == (BLOCKS_MIN - 1) * FR_BLOCK_UNITS ||
		    !take_if_free(arena, unit, LARGEST))
			continue;
		fr_pages_release(fr_buffer_at(arena, unit), FR_BLOCK_SIZE);
		set(arena, unit, word_of(FR_BUFFER_ABSENT, LARGEST));
		atomic_fetch_sub(&arena->growth->held, 1);
	}
}

void fr_buffers_unmap_unused(const struct fr_arena *arena)
{
	size_t page = (size_t)getpagesize(), used;

	atomic_store(&arena->growth->allowed, 0);
	/* With room for threads that were just making it grow. */
	used = (size_t)(arena->blocks - (uint8_t *)arena->header) +
	       (units_reached(arena) / FR_BLOCK_UNITS + 2 * BLOCKS_MIN) * FR_BLOCK_SIZE;
	used += page - used % page;
	if (used < arena->size)
		fr_pages_free((uint8_t *)arena->header + used, arena->size - used);
}

size_t fr_buffers_size(const struct fr_arena *arena)
{
	return atomic_load(&arena->growth->held) * FR_BLOCK_SIZE;
}

static int32_t full_units(const struct fr_arena *arena)
{
	return atomic_load_explicit(&arena->header->full_units, memory_order_relaxed);
}

uint32_t fr_buffers_full_blocks(const struct fr_arena *arena)
{
	return (uint32_t)FR_MAX(full_units(arena), 0) / FR_BLOCK_UNITS;
}

/* One round of the table, from a cursor. */
struct round {
	struct fr_handle at;
	uint32_t next;
	uint32_t start, end;
	bool wrapped;
};

static struct round round_from(const struct fr_arena *arena, _Atomic uint32_t *cursor,
			       unsigned order)
{
	uint32_t end = units_reached(arena);
	uint32_t start = atomic_load_explicit(cursor, memory_order_relaxed) % FR_MAX(end, 1);

	start -= start % fr_order_units(order);
	return (struct round){ .next = start, .start = start, .end = end };
}

static bool round_step(const struct fr_arena *arena, struct round *round, unsigned order)
{
	if (round->next >= round->end && !round->wrapped) {
		round->next = 0;
		round->wrapped = true;
	}
	if (round->wrapped && round->next >= round->start)
		return false;
	round->at = (struct fr_handle){ peek(arena, round->next), round->next };
	round->next = after(round->at, order);
	return true;
}

static bool take_free(const struct fr_arena *arena, unsigned order, bool to_split,
		      struct fr_handle *handle)
{
	_Atomic uint32_t *cursor = &arena->header->cursors[order];
	struct round round;

	if (atomic_load_explicit(&arena->header->free_buffers[order], memory_order_relaxed) <= 0)
		return false;
	for (round = round_from(arena, cursor, order); round_step(arena, &round, order);) {
		if (round.at.word != word_of(FR_BUFFER_FREE, order) ||
		    (to_split && !may_split(round.at.unit)) ||
		    !take_if_free(arena, round.at.unit, order))
			continue;
		atomic_store_explicit(cursor, round.next, memory_order_relaxed);
		*handle = round.at;
		/* The next one's word was last written by the drain, on another core. */
		fr_prefetch_to_write(&arena->states[round.next < round.end ? round.next : 0]);
		return true;
	}
	return false;
}

static bool take_any_free(const struct fr_arena *arena, unsigned wanted, unsigned least,
			  struct fr_handle *handle)
{
	do {
		for (unsigned order = wanted; order <= LARGEST; order++)
			if (take_free(arena, order, order > wanted, handle))
				return true;
	} while (grow(arena));
	for (unsigned order = wanted; order > least; order--)
		if (take_free(arena, order - 1, false, handle))
			return true;
	return wanted < LARGEST && take_free(arena, LARGEST, false, handle);
}

static uint8_t lane_of(uint64_t word)
{
	return (uint8_t)fr_buffer_ticket(word);
}

static bool next_to_steal(const struct fr_arena *arena, struct round *round, unsigned least)
{
	while (round_step(arena, round, least))
		if ((round->at.word & (CLAIMED | STATE_MASK)) == FR_BUFFER_FULL &&
		    fr_buffer_order(round->at.word) >= least && is_aligned(round->at))
			return true;
	return false;
}

static bool find_victim(const struct fr_arena *arena, unsigned least, struct fr_handle *victim)
{
	const struct round first = round_from(arena, &arena->header->oldest_cursor, LARGEST);
	uint16_t units[1 << LANE_BITS] = { 0 }, most = 0;
	struct round round = first;
	bool found = false;

	for (int seen = 0; seen < STEAL_AMONG && next_to_steal(arena, &round, least); seen++)
		units[lane_of(round.at.word)] += (uint16_t)units_of(round.at.word);
	round = first;
	for (int seen = 0; seen < STEAL_AMONG && next_to_steal(arena, &round, least); seen++) {
		uint16_t has = units[lane_of(round.at.word)];

		if (found && (has < most || (has == most && round.at.word > victim->word)))
			continue;
		*victim = round.at;
		most = has;
		found = true;
	}
	if (found)
		atomic_store_explicit(&arena->header->oldest_cursor, after(*victim, 0),
				      memory_order_relaxed);
	return found;
}

static void add_loss(const struct fr_arena *arena, const struct fr_buffer *buffer, uint32_t type,
		     uint64_t count, uint64_t ticks)
{
	if (count)
		fr_loss_add(arena->header->losses, &buffer->author,
			    (struct fr_loss_kind){ FR_LOSS_OVERWRITTEN, type }, count,
			    buffer->opened_ticks,
			    buffer->closed_ticks ? buffer->closed_ticks : ticks);
}

/* Counts the undrained events by type, as far as their records make sense. */
static void count_lost(const struct fr_arena *arena, struct fr_handle handle, uint64_t ticks)
{
	const struct fr_buffer *buffer = fr_buffer_at(arena, handle.unit);
	uint64_t written = atomic_load_explicit(&buffer->written, memory_order_relaxed);
	uint64_t left = written / FR_ONE_EVENT - buffer->drained.after / FR_ONE_EVENT;
	uint32_t capacity = fr_order_capacity(fr_buffer_order(handle.word));
	uint32_t at = (uint32_t)buffer->drained.after / 8,
		 end = FR_MIN((uint32_t)written, capacity);
	const uint64_t *words = (const uint64_t *)buffer->records;
	struct {
		uint32_t type, count;
	} tallies[TYPES_AT_ONCE] = { 0 }, *tally;

	if (left > capacity)
		return;
	while (left && at < end / 8 && fr_record_words(words[at])) {
		uint32_t head = (uint32_t)words[at], type = fr_record_event_type(head), run = 0;

		/* Within a run the next record's place is known, so the loads overlap. */
		for (; run < left && at < end / 8 && (uint32_t)words[at] == head; run++)
			at += fr_record_words(head);
		tally = &tallies[type % TYPES_AT_ONCE];
		if (tally->type != type) {
			add_loss(arena, buffer, tally->type, tally->count, ticks);
			tally->type = type;
			tally->count = 0;
		}
		tally->count += run;
		left -= run;
	}
	for (tally = tallies; tally < tallies + TYPES_AT_ONCE; tally++)
		add_loss(arena, buffer, tally->type, tally->count, ticks);
	add_loss(arena, buffer, FR_TYPE_UNKNOWN, left, ticks);
}

static bool steal(const struct fr_arena *arena, struct fr_handle handle, uint64_t ticks)
{
	if (!change(arena, &handle, (handle.word & ~STATE_MASK) | FR_BUFFER_STOLEN))
		return false;
	FR_HOOK("buffer.stolen");
	/* Counted before it is given up: a kill in between errs towards too many lost. */
	count_lost(arena, handle, ticks);
	set(arena, handle.unit, word_of(FR_BUFFER_TAKEN, fr_buffer_order(handle.word)));
	add(&arena->header->full_units, -units_of(handle.word));
	return true;
}

static unsigned split(const struct fr_arena *arena, uint32_t unit, unsigned order, unsigned wanted)
{
	while (order > wanted && may_split(unit)) {
		order--;
		/* First, so that a search no longer jumps over the other three. */
		set(arena, unit, word_of(FR_BUFFER_TAKEN, order));
		for (uint32_t i = 1; i < 4; i++)
			publish_free(arena, unit + i * fr_order_units(order), order);
	}
	return order;
}

bool fr_buffers_scarce(const struct fr_arena *arena)
{
	return atomic_load_explicit(&arena->header->owned_units, memory_order_relaxed) >
	       (int32_t)(units_allowed(arena) / 2);
}

bool fr_buffer_acquire(const struct fr_arena *arena, const struct fr_buffer_wish *wish,
		       struct fr_handle *handle)
{
	struct fr_arena_header *header = arena->header;
	struct fr_buffer *buffer;
	uint64_t ticket;
	unsigned order;

	while (!take_any_free(arena, wish->wanted, wish->least, handle)) {
		if (!find_victim(arena, wish->least, handle)) {
			fr_post(FR_POST_SHIFT);
			return false;
		}
		if (steal(arena, *handle, wish->ticks))
			break;
	}
	order = split(arena, handle->unit, fr_buffer_order(handle->word), wish->wanted);
	/* Acq_rel [ticket], pairs with the drain's read: a thread's earlier buffers are visible to
	 * a drain that knows of this one, which keeps the thread's events in order. */
	ticket = atomic_fetch_add_explicit(&header->tickets, 1 << LANE_BITS, memory_order_acq_rel) +
		 wish->lane;

	buffer = fr_buffer_at(arena, handle->unit);
	atomic_store_explicit(&buffer->written, 0, memory_order_relaxed);
	buffer->generation = wish->generation;
	buffer->opened_ticks = wish->ticks;
	buffer->closed_ticks = 0;
	buffer->author = *wish->author;
	buffer->drained = (struct fr_tally){ 0 };
	handle->word = ticket << 8 | word_of(FR_BUFFER_OWNED, order);
	set(arena, handle->unit, handle->word);

	if (add(&header->owned_units, fr_order_units(order)) >
	    (int32_t)(units_allowed(arena) / 4 * 3))
		fr_post(FR_POST_SHIFT);
	return true;
}

static int32_t wake_units(const struct fr_arena *arena)
{
	return (int32_t)FR_MIN(WAKE_UNITS, FR_MAX(units_allowed(arena) / 8, 1));
}

int64_t fr_buffers_percent_due(const struct fr_arena *arena)
{
	return (int64_t)full_units(arena) * 100 / wake_units(arena);
}

void fr_buffer_retire(const struct fr_arena *arena, struct fr_handle handle)
{
	uint64_t owned = handle.word & ~CLAIMED;

	while (!change(arena, &handle, (handle.word & ~STATE_MASK) | FR_BUFFER_FULL))
		if ((handle.word & ~CLAIMED) != owned)
			return;
	add(&arena->header->owned_units, -units_of(owned));
	if (add(&arena->header->full_units, units_of(owned)) >= wake_units(arena))
		fr_post(FR_POST_DRAIN);
}

bool fr_buffer_next(const struct fr_arena *arena, uint32_t *unit, bool thorough,
		    struct fr_handle *handle)
{
	for (uint32_t end = units_reached(arena); *unit < end;) {
		enum fr_buffer_state state;

		*handle = (struct fr_handle){ peek(arena, *unit), *unit };
		*unit = thorough ? *unit + 1 : after(*handle, 0);
		state = fr_buffer_state(handle->word);
		if (state >= FR_BUFFER_OWNED && state <= FR_BUFFER_STOLEN && is_aligned(*handle))
			return true;
	}
	return false;
}

bool fr_buffer_claim(const struct fr_arena *arena, struct fr_handle *handle)
{
	uint64_t use = handle->word & ~(CLAIMED | STATE_MASK);

	do {
		enum fr_buffer_state state = fr_buffer_state(handle->word);

		if ((handle->word & ~(CLAIMED | STATE_MASK)) != use ||
		    (state != FR_BUFFER_OWNED && state != FR_BUFFER_FULL))
			return false;
	} while (!change(arena, handle, handle->word | CLAIMED));
	return true;
}

void fr_buffer_unclaim(const struct fr_arena *arena, struct fr_handle handle)
{
	atomic_fetch_and_explicit(&arena->states[handle.unit], ~CLAIMED, memory_order_release);
}

/* Takes the other three quarters of the larger buffer that `unit` is part of, or none. */
static bool take_siblings(const struct fr_arena *arena, uint32_t unit, unsigned order)
{
	uint32_t step = fr_order_units(order), first = unit - unit % (4 * step), at;

	for (at = first; at < first + 4 * step; at += step)
		if (at != unit && peek(arena, at) != word_of(FR_BUFFER_FREE, order))
			return false;
	for (at = first; at < first + 4 * step; at += step)
		if (at != unit && !take_if_free(arena, at, order))
			break;
	if (at == first + 4 * step)
		return true;
	for (uint32_t taken = first; taken < at; taken += step)
		if (taken != unit)
			publish_free(arena, taken, order);
	return false;
}

void fr_buffer_free(const struct fr_arena *arena, struct fr_handle handle)
{
	unsigned order = fr_buffer_order(handle.word);
	uint32_t unit = handle.unit;

	add(&arena->header->full_units, -units_of(handle.word));
	for (; order < LARGEST && take_siblings(arena, unit, order); order++) {
		unit -= unit % fr_order_units(order + 1);
		for (uint32_t i = 0; i < 4; i++)
			set(arena, unit + i * fr_order_units(order), FR_BUFFER_INSIDE);
	}
	publish_free(arena, unit, order);
}

bool fr_buffers_scavenge(const struct fr_arena *arena, uint64_t generation)
{
	struct fr_handle handle;
	bool found = false;

	for (uint32_t unit = 0; fr_buffer_next(arena, &unit, false, &handle);) {
		if (!fr_buffer_claim(arena, &handle)) {
			/* Salvage would read it, and its generation cannot safely be looked at. */
			found |= fr_buffer_state(handle.word) == FR_BUFFER_STOLEN;
			continue;
		}
		if (fr_buffer_at(arena, handle.unit)->generation <= generation) {
			found = true;
			if (fr_buffer_state(handle.word) == FR_BUFFER_OWNED)
				fr_buffer_retire(arena, handle);
		}
		fr_buffer_unclaim(arena, handle);
	}
	return found;
}
