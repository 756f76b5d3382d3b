/* profiler/heap.c - see heap.h. Which allocations are sampled, and what each stands for.
 *
 * The gaps are exponential, so every byte is as likely to be hit as any other, whatever came
 * before. That is also why a gap may be cut short and drawn anew, which is how a thread notices a
 * change of the setting.
 */
#include "profiler/heap.h"

#include "profiler/sample.h"
#include "profiler/sampled.h"
#include "storage/random.h"
#include "storage/units.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

#define CREDIT_MAX (256 * FR_KIB)
/* A custom allocator's first block may have the address of the one that it was cut from. */
#define CUSTOM (UINT64_C(1) << 63)

__attribute__((tls_model("initial-exec"))) _Thread_local size_t fr_shared_heap_credit;
/* The interval by which the credit ends in a sample; 0 if it ends only to be drawn anew. */
static __attribute__((tls_model("initial-exec"))) _Thread_local int64_t drawn_with;

static atomic_bool hooks_are_called, api_is_used;

static double draw(int64_t interval)
{
	return -log(fr_random_fraction()) * (double)interval;
}

static void set_credit(double gap, int64_t interval)
{
	fr_shared_heap_credit = gap < CREDIT_MAX ? (size_t)gap + 1 : CREDIT_MAX;
	drawn_with = gap < CREDIT_MAX ? interval : 0;
}

void fr_heap_draw_anew(void)
{
	fr_shared_heap_credit = 0;
	drawn_with = 0;
}

static bool is_hit(size_t size, int64_t interval)
{
	double beyond = (double)(size - FR_MIN(fr_shared_heap_credit, size));
	double gap = !interval ? INFINITY : drawn_with == interval ? -1 : draw(interval);

	set_credit(gap < beyond ? draw(interval) : gap - beyond, interval);
	return gap < beyond;
}

static void record(uint64_t key, size_t size, int64_t interval, const void *caller)
{
	struct fr_live_block block = {
		key & ~CUSTOM, size, fr_sampled_weight(size, interval), fr_ticks(), { 0 }
	};
	struct fr_lane *lane = fr_lane_enter_to_sample(block.ticks);
	struct fr_constant stack;

	if (!lane)
		return;
	stack = fr_stack_take(lane->scratch, caller, NULL);
	fr_sample_write(lane, &(struct fr_sample){
				      FR_ID_ALLOCATION, block.ticks, .stack = &stack,
				      FR_VALUES({ block.address }, { size }, { block.weight }) });
	block.author = lane->author;
	fr_sampled_add(lane->arena, key, &block, &stack);
	fr_lane_leave(lane);
}

static void allocated(uint64_t key, size_t size, const void *caller)
{
	int64_t interval = fr_muted ? 0 : fr_knob(FR_KNOB_HEAP);
	int saved = errno;

	if (fr_muted || !(key & ~CUSTOM) || !is_hit(size, interval) || !size)
		return;
	fr_mute();
	record(key, size, interval, caller);
	fr_unmute();
	errno = saved;
}

void fr_shared_heap_allocated(void *block, size_t size, const void *caller)
{
	/* Relaxed: only ever set, and read by the thread that set it or for status. */
	if (!atomic_load_explicit(&hooks_are_called, memory_order_relaxed))
		atomic_store_explicit(&hooks_are_called, true, memory_order_relaxed);
	allocated((uintptr_t)block, size, caller);
}

void *fr_shared_heap_withdraw(const void *block)
{
	return fr_sampled_withdraw((uintptr_t)block);
}

void fr_shared_heap_settle(void *withdrawn, bool freed)
{
	fr_sampled_settle(withdrawn, freed);
}

void frec_allocated(const void *block, size_t size)
{
	if (fr_heap_skips(size))
		return;
	atomic_store_explicit(&api_is_used, true, memory_order_relaxed);
	allocated((uintptr_t)block | CUSTOM, size, __builtin_return_address(0));
}

void frec_freed(const void *block)
{
	const void *key = (void *)((uintptr_t)block | CUSTOM);

	if (fr_heap_may_hold(key))
		fr_heap_forget(key);
}

static const char unseen[] = "no allocation can be seen: preload or link libflightrec-preload.so "
			     "ahead of the allocator, "
			     "or call frec_allocated() and frec_freed()";

/* The recorder thread has no credit, being muted, so a hook that is there says so. */
static bool sees_malloc(void)
{
	void *volatile probe;

	if (!atomic_load(&hooks_are_called)) {
		probe = malloc(1);
		free(probe);
	}
	return atomic_load(&hooks_are_called);
}

void fr_heap_check(void)
{
	static bool was_on;
	bool on = fr_knob(FR_KNOB_HEAP);

	if (on && !was_on && !sees_malloc() && !atomic_load(&api_is_used))
		fr_problem(0, "heap: malloc() is not hooked, so only blocks given to "
			      "frec_allocated() are sampled");
	was_on = on;
}

void fr_heap_status(FILE *out)
{
	int64_t interval = fr_knob(FR_KNOB_HEAP);
	char size[FR_UNITS_MAX];

	if (!interval)
		return;
	if (!sees_malloc() && !atomic_load(&api_is_used)) {
		fprintf(out, "heap\t%s\n", unseen);
		return;
	}
	fprintf(out, "heap\ta sample in %s%s", fr_spell_size((uint64_t)interval, size),
		sees_malloc() ? "" : ", of the blocks given to frec_allocated() only");
	if (fr_sampled_interval() > interval)
		fprintf(out, "; of the live blocks one in %s, for want of room",
			fr_spell_size((uint64_t)fr_sampled_interval(), size));
	fputs("\n", out);
}
