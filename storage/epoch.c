/* storage/epoch.c - see epoch.h. Accesses without a stated order are sequentially consistent
 * [epoch]: they are the two sides of the handshake that the header describes. */
#include "storage/epoch.h"

#include "storage/hook.h"
#include "storage/thread.h"

#include <linux/membarrier.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

struct fr_epoch_page fr_epoch_page;
void (*_Atomic fr_epoch_detour)(void);

static struct fr_arena *_Atomic live_arena;
/* As in the word, but a fork keeps it. A new lane is in generation 1. */
static _Atomic uint64_t newest_generation = 2;
/* Emits that are in the arena without a mark. */
static _Atomic uint32_t visitors;
/* After a failed barrier the marks may lag for a moment. */
static _Atomic int64_t marks_valid_from;

static atomic_bool has_barrier;

static bool is_off(uint64_t word)
{
	return (word & FR_EPOCH_OFF) || word < FR_EPOCH_STEP;
}

static bool membarrier(int command)
{
	return !FR_HOOK_VALUE("epoch.no-membarrier") && syscall(SYS_membarrier, command, 0, 0) == 0;
}

static void barrier(uint64_t word_before)
{
	if (is_off(word_before) || (word_before & FR_EPOCH_FENCE) ||
	    membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED))
		return;
	/* A seccomp filter arrived since the start. Use fences from now on, and give stores that
	 * are still on their way far longer than any processor holds one back. */
	atomic_fetch_or(&fr_epoch, FR_EPOCH_FENCE);
	atomic_store(&marks_valid_from, fr_now() + 10 * FR_MILLISECOND);
}

uint64_t fr_epoch_generation(void)
{
	return atomic_load(&newest_generation);
}

bool fr_epoch_is_off(void)
{
	return is_off(atomic_load(&fr_epoch));
}

void fr_epoch_prepare(void)
{
	atomic_store(&has_barrier, membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED));
}

void fr_epoch_open(struct fr_arena *arena)
{
	/* That costs nothing where the child has inherited the registration. */
	bool fast =
		atomic_load(&has_barrier) && membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED);

	madvise(&fr_epoch_page, sizeof(fr_epoch_page), MADV_WIPEONFORK);
	arena->first_generation = atomic_fetch_add(&newest_generation, 1) + 1;
	atomic_store(&live_arena, arena);
	atomic_store(&fr_epoch, arena->first_generation * FR_EPOCH_STEP |
					(fast ? 0 : FR_EPOCH_FENCE) |
					(atomic_load(&fr_epoch) & FR_EPOCH_DETOUR));
}

uint64_t fr_epoch_shift(void)
{
	uint64_t before;

	atomic_fetch_add(&newest_generation, 1);
	before = atomic_fetch_add(&fr_epoch, FR_EPOCH_STEP);
	barrier(before);
	return before / FR_EPOCH_STEP;
}

void fr_epoch_set(enum fr_epoch_flag flag)
{
	barrier(atomic_fetch_or(&fr_epoch, flag));
}

void fr_epoch_clear(enum fr_epoch_flag flag)
{
	atomic_fetch_and(&fr_epoch, ~(uint64_t)flag);
}

bool fr_epoch_left(uint64_t generation)
{
	uint32_t count = fr_thread_slots();

	if (fr_now() < atomic_load(&marks_valid_from))
		return false;
	for (uint32_t slot = 0; slot < count; slot++) {
		struct fr_thread *thread = fr_thread_at(slot);

		for (int i = 0; i < FR_LANES && thread != fr_self; i++) {
			/* Also acquire [mark], pairs with fr_lane_leave(): its record is whole. */
			uint64_t mark = atomic_load(&thread->lanes[i].mark);

			if (mark && mark / FR_EPOCH_STEP <= generation)
				return false;
		}
	}
	/* Visitors touch nothing that has a generation. */
	return generation != UINT64_MAX || !atomic_load(&visitors);
}

const struct fr_arena *fr_epoch_enter(_Atomic uint64_t *mark, uint64_t *epoch, bool may_detour)
{
	for (bool detoured = false;;) {
		uint64_t word = atomic_load(&fr_epoch);
		const struct fr_arena *arena = atomic_load(&live_arena);
		bool detour = (word & FR_EPOCH_DETOUR) && !detoured;

		if (detour || is_off(word)) {
			atomic_store(mark, 0);
			if (!detour || !may_detour)
				return NULL;
			fr_epoch_detour();
			detoured = true;
			continue;
		}
		*epoch = word - word % FR_EPOCH_STEP;
		FR_HOOK("epoch.read");
		atomic_store(mark, *epoch);
		if (atomic_load(&fr_epoch) == word)
			return arena;
	}
}

struct fr_arena *fr_epoch_visit(void)
{
	atomic_fetch_add(&visitors, 1);
	return fr_epoch_is_off() ? NULL : atomic_load(&live_arena);
}

void fr_epoch_end_visit(void)
{
	atomic_fetch_sub(&visitors, 1);
}

void fr_epoch_count_loss(const struct fr_author *author, enum fr_loss_cause cause, uint64_t ticks)
{
	const struct fr_arena *arena = fr_epoch_visit();

	if (arena)
		fr_loss_add(arena->header->losses, author, FR_LOSS_OF_ANY_TYPE(cause), 1, ticks,
			    ticks);
	fr_epoch_end_visit();
}

void fr_epoch_after_fork(void)
{
	atomic_store(&fr_epoch, fr_epoch_generation() * FR_EPOCH_STEP | FR_EPOCH_OFF);
	atomic_store(&visitors, 0);
	fr_threads_after_fork();
}
