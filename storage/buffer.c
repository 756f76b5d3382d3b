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

#define CLAIMED UINT64_C(8)
#define STATE_MASK UINT64_C(7)
#define LARGEST (FR_ORDERS - 1)
/* The drain is woken for this much, or for an eighth of a small arena. */
#define WAKE_UNITS 1024u
/* The search for the oldest buffer ends after this many: all of a default arena's blocks. */
#define OLDEST_AMONG 256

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

/* The last eighth of the blocks stays whole, so that a large event always finds a buffer. */
static bool may_split(const struct fr_arena *arena, uint32_t unit)
{
	return unit / FR_BLOCK_UNITS < arena->units / FR_BLOCK_UNITS * 7 / 8;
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

void fr_buffers_format(struct fr_arena *arena)
{
	for (uint32_t unit = 0; unit < arena->units; unit += FR_BLOCK_UNITS)
		publish_free(arena, unit, LARGEST);
}

/* One round of the table, from a cursor. */
struct round {
	struct fr_handle at;
	uint32_t next;
	uint32_t start;
	bool wrapped;
};

static struct round round_from(const struct fr_arena *arena, _Atomic uint32_t *cursor,
			       unsigned order)
{
	uint32_t start = atomic_load_explicit(cursor, memory_order_relaxed) % arena->units;

	start -= start % fr_order_units(order);
	return (struct round){ .next = start, .start = start };
}

static bool round_step(const struct fr_arena *arena, struct round *round, unsigned order)
{
	if (round->next >= arena->units && !round->wrapped) {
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
		    (to_split && !may_split(arena, round.at.unit)) ||
		    !take_if_free(arena, round.at.unit, order))
			continue;
		atomic_store_explicit(cursor, round.next, memory_order_relaxed);
		*handle = round.at;
		/* The next one's word was last written by the drain, on another core. */
		fr_prefetch_to_write(&arena->states[round.next < arena->units ? round.next : 0]);
		return true;
	}
	return false;
}

static bool take_any_free(const struct fr_arena *arena, unsigned wanted, unsigned least,
			  struct fr_handle *handle)
{
	for (unsigned order = wanted; order <= LARGEST; order++)
		if (take_free(arena, order, order > wanted, handle))
			return true;
	for (unsigned order = wanted; order > least; order--)
		if (take_free(arena, order - 1, false, handle))
			return true;
	return wanted < LARGEST && take_free(arena, LARGEST, false, handle);
}

static bool find_oldest(const struct fr_arena *arena, unsigned least, struct fr_handle *oldest)
{
	struct round round = round_from(arena, &arena->header->oldest_cursor, LARGEST);
	unsigned seen = 0;

	while (seen < OLDEST_AMONG && round_step(arena, &round, least)) {
		if ((round.at.word & (CLAIMED | STATE_MASK)) != FR_BUFFER_FULL ||
		    fr_buffer_order(round.at.word) < least || !is_aligned(round.at))
			continue;
		if (!seen++ || round.at.word < oldest->word)
			*oldest = round.at;
	}
	if (seen)
		atomic_store_explicit(&arena->header->oldest_cursor, after(*oldest, 0),
				      memory_order_relaxed);
	return seen > 0;
}

static bool steal(const struct fr_arena *arena, struct fr_handle handle, uint64_t ticks)
{
	struct fr_buffer *buffer = fr_buffer_at(arena, handle.unit);
	uint64_t lost;

	if (!change(arena, &handle, (handle.word & ~STATE_MASK) | FR_BUFFER_STOLEN))
		return false;
	/* Counted before it is given up: a kill in between errs towards too many lost. */
	lost = atomic_load_explicit(&buffer->written, memory_order_relaxed) / FR_ONE_EVENT -
	       buffer->drained.after / FR_ONE_EVENT;
	FR_HOOK("buffer.stolen");
	if (lost && lost <= fr_order_capacity(LARGEST))
		fr_loss_add(arena->header->losses, &buffer->author, FR_LOSS_OVERWRITTEN, lost,
			    buffer->opened_ticks,
			    buffer->closed_ticks ? buffer->closed_ticks : ticks);
	set(arena, handle.unit, word_of(FR_BUFFER_TAKEN, fr_buffer_order(handle.word)));
	add(&arena->header->full_units, -units_of(handle.word));
	return true;
}

static unsigned split(const struct fr_arena *arena, uint32_t unit, unsigned order, unsigned wanted)
{
	while (order > wanted && may_split(arena, unit)) {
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
	       (int32_t)(arena->units / 2);
}

bool fr_buffer_acquire(const struct fr_arena *arena, unsigned wanted, unsigned least,
		       const struct fr_author *author, uint64_t generation, uint64_t ticks,
		       struct fr_handle *handle)
{
	struct fr_arena_header *header = arena->header;
	struct fr_buffer *buffer;
	uint64_t ticket;
	unsigned order;

	while (!take_any_free(arena, wanted, least, handle)) {
		if (!find_oldest(arena, least, handle)) {
			fr_post(&fr_recorder_postbox, FR_POST_SHIFT);
			return false;
		}
		if (steal(arena, *handle, ticks))
			break;
	}
	order = split(arena, handle->unit, fr_buffer_order(handle->word), wanted);
	/* Acq_rel [ticket], pairs with the drain's read: a thread's earlier buffers are visible to
	 * a drain that knows of this one, which keeps the thread's events in order. */
	ticket = atomic_fetch_add_explicit(&header->tickets, 1, memory_order_acq_rel) + 1;

	buffer = fr_buffer_at(arena, handle->unit);
	atomic_store_explicit(&buffer->written, 0, memory_order_relaxed);
	buffer->generation = generation;
	buffer->opened_ticks = ticks;
	buffer->closed_ticks = 0;
	buffer->author = *author;
	buffer->drained = (struct fr_tally){ 0 };
	handle->word = ticket << 8 | word_of(FR_BUFFER_OWNED, order);
	set(arena, handle->unit, handle->word);

	if (add(&header->owned_units, fr_order_units(order)) > (int32_t)(arena->units / 4 * 3))
		fr_post(&fr_recorder_postbox, FR_POST_SHIFT);
	return true;
}

static int32_t wake_units(const struct fr_arena *arena)
{
	return (int32_t)FR_MIN(WAKE_UNITS, arena->units / 8);
}

int64_t fr_buffers_percent_due(const struct fr_arena *arena)
{
	return (int64_t)atomic_load_explicit(&arena->header->full_units, memory_order_relaxed) *
	       100 / wake_units(arena);
}

void fr_buffer_retire(const struct fr_arena *arena, struct fr_handle handle)
{
	uint64_t owned = handle.word & ~CLAIMED;

	while (!change(arena, &handle, (handle.word & ~STATE_MASK) | FR_BUFFER_FULL))
		if ((handle.word & ~CLAIMED) != owned)
			return;
	add(&arena->header->owned_units, -units_of(owned));
	if (add(&arena->header->full_units, units_of(owned)) >= wake_units(arena))
		fr_post(&fr_recorder_postbox, FR_POST_DRAIN);
}

bool fr_buffer_next(const struct fr_arena *arena, uint32_t *unit, bool thorough,
		    struct fr_handle *handle)
{
	while (*unit < arena->units) {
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
