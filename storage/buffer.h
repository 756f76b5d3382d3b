/* storage/buffer.h - hands the arena's buffers between emitting threads and the drain.
 *
 * One word per buffer says all about it: its state, its order (it has 4^order units), and a ticket
 * that no other use of any buffer shares. The table of these words is both the free list and the
 * full list. Every change is one compare-and-swap, so a thread that stops anywhere holds up nobody,
 * and salvage reads the same words as the drain.
 *
 *	FREE -> TAKEN -> OWNED -> FULL -> FREE		the last step by the drain
 *	                          FULL -> STOLEN -> TAKEN	by an emitter, when none is free
 *	ABSENT -> TAKEN -> FREE				a block gets its memory
 *	FREE -> TAKEN -> ABSENT				the recorder gives that back
 *
 * The drain claims an OWNED or FULL buffer while it reads it; a claimed one cannot be stolen.
 * Free buffers are handed out round the table, so the one that rested longest goes first: a
 * buffer fresh from the drain would still be in another core's cache.
 *
 * Threads: any, as each function says. Lock-free.
 * Signals: safe, and errno is kept.
 */
#ifndef FR_BUFFER_H
#define FR_BUFFER_H

#include "storage/arena.h"

enum fr_buffer_state {
	FR_BUFFER_INSIDE, /* a unit within a larger buffer */
	FR_BUFFER_FREE,
	FR_BUFFER_TAKEN,
	FR_BUFFER_OWNED,
	FR_BUFFER_FULL,
	FR_BUFFER_STOLEN, /* intact, but about to be counted as lost */
	FR_BUFFER_ABSENT, /* a block that has no memory */
};

/* A position in a buffer: events in the high half, bytes in the low. */
#define FR_ONE_EVENT (UINT64_C(1) << 32)

/* Bytes beyond a buffer's capacity: an emitter may write this far past the end of its record. */
#define FR_BUFFER_SLACK 32u

struct fr_buffer {
	/* The owner's. All but `written` and `closed_ticks` are fixed before it is OWNED. */
	_Atomic uint64_t written;
	uint64_t generation;
	uint64_t opened_ticks;
	uint64_t closed_ticks; /* 0 unless it filled up */
	struct fr_author author;

	_Alignas(64) struct fr_tally drained;
	_Alignas(64) uint8_t records[];
};

/* A buffer and its word as last seen. */
struct fr_handle {
	uint64_t word;
	uint32_t unit;
};

static inline enum fr_buffer_state fr_buffer_state(uint64_t word)
{
	return (enum fr_buffer_state)(word & 7);
}

static inline unsigned fr_buffer_order(uint64_t word)
{
	return word >> 4 & (FR_ORDERS - 1);
}

static inline uint64_t fr_buffer_ticket(uint64_t word)
{
	return word >> 8;
}

static inline uint32_t fr_order_units(unsigned order)
{
	return 1u << 2 * order;
}

static inline uint32_t fr_order_capacity(unsigned order)
{
	return fr_order_units(order) * FR_UNIT_SIZE - (uint32_t)sizeof(struct fr_buffer) -
	       FR_BUFFER_SLACK;
}

static inline struct fr_buffer *fr_buffer_at(const struct fr_arena *arena, uint32_t unit)
{
	return (struct fr_buffer *)(arena->blocks + (size_t)unit * FR_UNIT_SIZE);
}

/* False if the first block cannot be reserved. */
bool fr_buffers_format(struct fr_arena *arena);

struct fr_buffer_wish {
	unsigned wanted, least; /* orders */
	uint8_t lane;		/* tells most lanes apart */
	const struct fr_author *author;
	uint64_t generation, ticks;
};

/* For emitters. If no buffer is free the arena grows. If it may not, this takes the oldest full
 * buffer of the lane that has most, so that those who flood pay, and counts its events as lost. */
bool fr_buffer_acquire(const struct fr_arena *arena, const struct fr_buffer_wish *wish,
		       struct fr_handle *handle);

/* For the recorder. The first lets the buffers take up to so many bytes more than they have; the
 * others grow or shrink the arena until about that many whole blocks are free. */
void fr_buffers_allow(const struct fr_arena *arena, uint64_t more);
void fr_buffers_grow(const struct fr_arena *arena, uint32_t free);
void fr_buffers_shrink(const struct fr_arena *arena, uint32_t free);

/* For a crash, which may be for want of address space. The arena grows no more. */
void fr_buffers_unmap_unused(const struct fr_arena *arena);

/* The bytes that buffers take now; and how many blocks' worth of them is full. */
size_t fr_buffers_size(const struct fr_arena *arena);
uint32_t fr_buffers_full_blocks(const struct fr_arena *arena);

/* For anyone. Makes the buffer FULL, unless that use of it is already over. */
void fr_buffer_retire(const struct fr_arena *arena, struct fr_handle handle);

/* How much is full, in hundredths of the amount at which an emitter wakes the drain. */
int64_t fr_buffers_percent_due(const struct fr_arena *arena);

/* Whether threads own so much of the arena that buffers should not grow. */
bool fr_buffers_scarce(const struct fr_arena *arena);

/* For the drain. Steps `unit` to the next buffer that holds events; false at the end. With
 * `thorough` it looks at every word, in case one that it would jump over is damaged. */
bool fr_buffer_next(const struct fr_arena *arena, uint32_t *unit, bool thorough,
		    struct fr_handle *handle);

/* For the drain. Fails if the buffer was stolen since it was seen; else updates the word. */
bool fr_buffer_claim(const struct fr_arena *arena, struct fr_handle *handle);
void fr_buffer_unclaim(const struct fr_arena *arena, struct fr_handle handle);

/* For the drain, on a buffer that was FULL when claimed and whose events are committed. */
void fr_buffer_free(const struct fr_arena *arena, struct fr_handle handle);

/* For the drain, once no thread is in `generation` or an older one: retires the buffers that
 * idle and dead threads still own from then. Returns whether any buffer from then is in use. */
bool fr_buffers_scavenge(const struct fr_arena *arena, uint64_t generation);

#endif
