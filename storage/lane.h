/* storage/lane.h - how a thread appends one record to its buffer.
 *
 *	enter, reserve, write, commit, leave
 *
 * Until a buffer fills or the epoch shifts this takes no lock, system call or atomic
 * read-modify-write. Bytes up to a buffer's `written` are whole records, so anyone may read them
 * without the thread's help.
 *
 * Threads: a lane belongs to its thread.
 * Signals: safe, and errno is kept. A handler that finds a lane marked uses the next one.
 */
#ifndef FR_LANE_H
#define FR_LANE_H

#include "storage/epoch.h"
#include "storage/thread.h"

/* Before any emit. Not signal-safe. */
void fr_lanes_init(void);

/* Relaxed: only this thread writes the mark. */
static inline bool fr_lane_busy(struct fr_lane *lane)
{
	return atomic_load_explicit(&lane->mark, memory_order_relaxed);
}

/* Marks a lane that is not busy. False if the epoch has moved on: leave it, or catch up. */
static inline bool fr_lane_try_enter(struct fr_lane *lane)
{
	/* Release [mark], as in fr_lane_leave(), whose store the recorder may never see. */
	atomic_store_explicit(&lane->mark, lane->epoch, memory_order_release);
	/* [epoch]: the recorder's membarrier() makes this a full barrier when it matters. A handler
	 * may have moved the lane on before the mark was set; the older mark only pins more. */
	atomic_signal_fence(memory_order_seq_cst);
	/* Relaxed: a match means that fr_lane_enter() has acquired this very value. */
	return atomic_load_explicit(&fr_epoch, memory_order_relaxed) == lane->epoch;
}

static inline void fr_lane_leave(struct fr_lane *lane)
{
	/* Release [mark], pairs with fr_epoch_left(): the thread is done with buffer and pools. */
	atomic_store_explicit(&lane->mark, 0, memory_order_release);
}

static inline uint64_t fr_lane_generation(const struct fr_lane *lane)
{
	return lane->epoch / FR_EPOCH_STEP;
}

static inline bool fr_lane_has_room(const struct fr_lane *lane, uint32_t size)
{
	return (uint32_t)lane->written + size <= lane->capacity;
}

static inline uint64_t *fr_lane_end(const struct fr_lane *lane)
{
	return (uint64_t *)(lane->buffer->records + (uint32_t)lane->written);
}

/* A key for a thread under a name. Relaxed: the keys only have to differ. */
static inline uint64_t fr_author_key(const struct fr_arena *arena)
{
	return atomic_fetch_add_explicit(&arena->header->thread_keys, 1, memory_order_relaxed) + 1;
}

/* For a thread that takes long to fill a buffer: now and then, gives it up if the name has changed.
 */
void fr_lane_refresh_name(struct fr_lane *lane, uint64_t ticks);

/* Changes to a buffer with room for `size` bytes. If there is none, counts the event as lost. */
bool fr_lane_refill(struct fr_lane *lane, uint32_t size, uint32_t type, uint64_t ticks);

/* Points `labels` at the generation's pool, once that has memory. */
void fr_lane_find_labels(struct fr_lane *lane);

/* Commits up to the position `written`. Takes the lane's buffer as the caller read it. */
static inline void fr_lane_publish(struct fr_lane *lane, struct fr_buffer *buffer, uint64_t written)
{
	lane->written = written;
	/* Release [written], pairs with the drain: the record is whole, and what it refers to. */
	atomic_store_explicit(&buffer->written, written, memory_order_release);
}

static inline void fr_lane_commit(struct fr_lane *lane, struct fr_buffer *buffer, uint64_t written,
				  uint32_t size)
{
	fr_lane_publish(lane, buffer, written + FR_ONE_EVENT + size);
}

/* Finds and enters the calling thread's first idle lane. NULL if nothing is recording, or if the
 * event had to be counted as lost. */
struct fr_lane *fr_lane_enter(uint64_t ticks);

/* The same for a sample, with the last lane first. In buffers of their own, a thread's samples
 * outlast a flood of its events. */
struct fr_lane *fr_lane_enter_to_sample(uint64_t ticks);

#endif
