/* storage/lane.c - see lane.h. */
#include "storage/lane.h"

#include <errno.h>
#include <string.h>
#include <sys/prctl.h>

/* A buffer that filled this fast is followed by a larger one; one this slow, by a smaller. */
#define GROW_BELOW (100 * FR_MILLISECOND)
#define SHRINK_ABOVE (2 * FR_SECOND)
/* Reading it takes system calls, which would show in the tail of a busy thread's emits. */
#define NAME_LASTS (100 * FR_MILLISECOND)
/* Keys in a file wrap at 2^31, so a thread gives its key up well before it could come round. */
#define KEY_LASTS (UINT64_C(1) << 30)

/* Moves an entered lane to the epoch that it entered. */
static void follow(struct fr_lane *lane, const struct fr_arena *arena, uint64_t epoch)
{
	if (lane->epoch / FR_EPOCH_STEP < arena->first_generation) {
		lane->wanted_order = 0;
		lane->author.key = 0;
	} else if (lane->capacity) {
		if ((uint32_t)lane->written < lane->capacity / 4 && lane->wanted_order &&
		    fr_ticks_between(lane->opened_ticks, fr_ticks()) > GROW_BELOW)
			lane->wanted_order = 0;
		fr_buffer_retire(arena, lane->handle);
	}
	lane->capacity = 0;
	lane->written = 0;
	lane->named_ticks = 0;
	lane->arena = arena;
	lane->labels = fr_pool_of(arena, FR_LABELS, epoch / FR_EPOCH_STEP);
	lane->epoch = epoch;
}

/* False if nothing is recording; the lane is then left. */
static bool catch_up(struct fr_lane *lane, bool may_detour)
{
	uint64_t epoch;
	const struct fr_arena *arena = fr_epoch_enter(&lane->mark, &epoch, may_detour);

	if (arena && epoch != lane->epoch)
		follow(lane, arena, epoch);
	return arena;
}

static void retire_buffers(struct fr_thread *thread)
{
	for (struct fr_lane *lane = thread->lanes; lane < thread->lanes + FR_LANES; lane++) {
		if (lane->capacity && catch_up(lane, false) && lane->capacity)
			fr_buffer_retire(lane->arena, lane->handle);
		fr_lane_leave(lane);
	}
}

void fr_lanes_init(void)
{
	fr_threads_init(retire_buffers);
}

/* A key means one name for good, so a renamed thread gets a new one. */
static void refresh_author(struct fr_lane *lane, uint64_t ticks)
{
	_Atomic uint64_t *keys = &lane->arena->header->thread_keys;
	char name[FR_THREAD_NAME_SIZE] = { 0 };
	int saved = errno;

	prctl(PR_GET_NAME, name);
	errno = saved;
	lane->named_ticks = ticks;
	fr_thread_ensure_signal_stack(fr_self);
	/* Relaxed: it only has to be about right. */
	if (lane->author.key && !memcmp(name, lane->author.name, sizeof(name)) &&
	    atomic_load_explicit(keys, memory_order_relaxed) - lane->author.key < KEY_LASTS)
		return;
	memcpy(lane->author.name, name, sizeof(name));
	lane->author.key = fr_author_key(lane->arena);
}

void fr_lane_refresh_name(struct fr_lane *lane, uint64_t ticks)
{
	uint64_t key = lane->author.key;

	if (!lane->capacity || fr_ticks_between(lane->named_ticks, ticks) < NAME_LASTS)
		return;
	refresh_author(lane, ticks);
	if (lane->author.key == key)
		return;
	fr_buffer_retire(lane->arena, lane->handle);
	lane->capacity = 0;
	lane->written = 0;
}

static void adapt_size(struct fr_lane *lane, uint64_t ticks)
{
	int64_t lasted = fr_ticks_between(lane->opened_ticks, ticks);

	if (lasted > SHRINK_ABOVE || fr_buffers_scarce(lane->arena))
		lane->wanted_order -= lane->wanted_order > 0;
	else if (lasted < GROW_BELOW && lane->wanted_order < FR_ORDERS - 1)
		lane->wanted_order++;
}

bool fr_lane_refill(struct fr_lane *lane, uint32_t size, uint64_t ticks)
{
	const struct fr_arena *arena = lane->arena;
	unsigned least = 0;

	while (fr_order_capacity(least) < size)
		least++;
	if (lane->capacity) {
		lane->buffer->closed_ticks = ticks;
		fr_buffer_retire(arena, lane->handle);
		adapt_size(lane, ticks);
	}
	lane->capacity = 0;
	lane->written = 0;
	if (!lane->named_ticks || fr_ticks_between(lane->named_ticks, ticks) > NAME_LASTS)
		refresh_author(lane, ticks);
	if (!fr_buffer_acquire(arena, FR_MAX(least, lane->wanted_order), least, &lane->author,
			       lane->epoch / FR_EPOCH_STEP, ticks, &lane->handle)) {
		fr_loss_add(arena->header->losses, &lane->author, FR_LOSS_NO_BUFFER, 1, ticks,
			    ticks);
		return false;
	}
	lane->buffer = fr_buffer_at(arena, lane->handle.unit);
	lane->capacity = fr_order_capacity(fr_buffer_order(lane->handle.word));
	lane->opened_ticks = ticks;
	return true;
}

struct fr_lane *fr_lane_enter(uint64_t ticks)
{
	struct fr_thread *thread = fr_self ? fr_self : fr_thread_adopt();

	if (!thread) {
		fr_epoch_count_loss(NULL, FR_LOSS_THREADS, ticks);
		return NULL;
	}
	for (struct fr_lane *lane = thread->lanes; lane < thread->lanes + FR_LANES; lane++)
		if (!fr_lane_busy(lane))
			return fr_lane_try_enter(lane) || catch_up(lane, true) ? lane : NULL;
	/* The interrupted emits may be changing their authors, so this loss has none. */
	fr_epoch_count_loss(NULL, FR_LOSS_NESTING, ticks);
	return NULL;
}
