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

void fr_lane_find_labels(struct fr_lane *lane)
{
	static _Alignas(64) uint64_t zeros[16];
	static const struct fr_region empty = { (uint8_t *)zeros, 0, NULL };
	const struct fr_region *pool = fr_pool_of(lane->arena, FR_LABELS, fr_lane_generation(lane));

	lane->labels = atomic_load(pool->reserved) ? pool : &empty;
}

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
	/* A handler that finds the new epoch here must not find the key of another recording. */
	atomic_signal_fence(memory_order_seq_cst);
	lane->epoch = epoch;
	fr_lane_find_labels(lane);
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

static bool has_key_for(const struct fr_lane *lane, const struct fr_arena *arena, const char *name)
{
	/* Relaxed: it only has to be about right. */
	uint64_t keys = atomic_load_explicit(&arena->header->thread_keys, memory_order_relaxed);

	return lane->author.key && fr_lane_generation(lane) >= arena->first_generation &&
	       !memcmp(name, lane->author.name, sizeof(lane->author.name)) &&
	       keys - lane->author.key < KEY_LASTS;
}

/* A key means one name for good, so a renamed thread gets a new one. Its lanes share it. */
static void refresh_author(struct fr_lane *lane, uint64_t ticks)
{
	char name[FR_THREAD_NAME_SIZE] = { 0 };
	uint64_t key = 0;
	int saved = errno;

	prctl(PR_GET_NAME, name);
	errno = saved;
	lane->named_ticks = ticks;
	fr_thread_ensure_signal_stack(fr_self);
	if (has_key_for(lane, lane->arena, name))
		return;
	for (int i = 0; i < FR_LANES; i++)
		if (has_key_for(&fr_self->lanes[i], lane->arena, name))
			key = fr_self->lanes[i].author.key;
	/* In this order, for a handler that looks at this lane meanwhile. */
	lane->author.key = 0;
	atomic_signal_fence(memory_order_seq_cst);
	memcpy(lane->author.name, name, sizeof(name));
	atomic_signal_fence(memory_order_seq_cst);
	lane->author.key = key ? key : fr_author_key(lane->arena);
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

bool fr_lane_refill(struct fr_lane *lane, uint32_t size, uint32_t type, uint64_t ticks)
{
	const struct fr_arena *arena = lane->arena;
	struct fr_buffer_wish wish = {
		.lane = (uint8_t)((uintptr_t)fr_self->slot * FR_LANES + (lane != fr_self->lanes)),
		.author = &lane->author,
		.generation = fr_lane_generation(lane),
		.ticks = ticks,
	};

	while (fr_order_capacity(wish.least) < size)
		wish.least++;
	if (lane->capacity) {
		lane->buffer->closed_ticks = ticks;
		fr_buffer_retire(arena, lane->handle);
		adapt_size(lane, ticks);
	}
	lane->capacity = 0;
	lane->written = 0;
	if (!lane->named_ticks || fr_ticks_between(lane->named_ticks, ticks) > NAME_LASTS)
		refresh_author(lane, ticks);
	wish.wanted = FR_MAX(wish.least, lane->wanted_order);
	if (!fr_buffer_acquire(arena, &wish, &lane->handle)) {
		fr_loss_add(arena->header->losses, &lane->author,
			    (struct fr_loss_kind){ FR_LOSS_NO_BUFFER, type }, 1, ticks, ticks);
		return false;
	}
	lane->buffer = fr_buffer_at(arena, lane->handle.unit);
	lane->capacity = fr_order_capacity(fr_buffer_order(lane->handle.word));
	lane->opened_ticks = ticks;
	return true;
}

FR_INLINE struct fr_lane *enter(uint64_t ticks, bool last_first)
{
	struct fr_thread *thread = fr_self ? fr_self : fr_thread_adopt();

	if (!thread) {
		fr_epoch_count_loss(NULL, FR_LOSS_THREADS, ticks);
		return NULL;
	}
	for (int i = 0; i < FR_LANES; i++) {
		struct fr_lane *lane = &thread->lanes[last_first ? FR_LANES - 1 - i : i];

		if (!fr_lane_busy(lane))
			return fr_lane_try_enter(lane) || catch_up(lane, true) ? lane : NULL;
	}
	/* The interrupted emits may be changing their authors, so this loss has none. */
	fr_epoch_count_loss(NULL, FR_LOSS_NESTING, ticks);
	return NULL;
}

struct fr_lane *fr_lane_enter(uint64_t ticks)
{
	return enter(ticks, false);
}

struct fr_lane *fr_lane_enter_to_sample(uint64_t ticks)
{
	return enter(ticks, true);
}
