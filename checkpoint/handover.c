/* checkpoint/handover.c - see handover.h. */
#include "checkpoint/handover.h"

#include "checkpoint/stack.h"
#include "checkpoint/unwind/image.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

/* Children's threads get keys from here down, far from those of the parent's own. */
#define HIGHEST_KEY ((UINT64_C(1) << 31) - 2)
#define KEYS (UINT64_C(1) << 28)
#define WRITER_PATIENCE (100 * FR_MILLISECOND)

atomic_bool fr_handover_is_open;
void (*_Atomic fr_handover_on_event)(void);

/* What a parent lets its child use. */
static struct offer {
	struct fr_region region;
	uint32_t types, modules; /* no types: nothing */
} offered, accepted;

/* Guards the rest, between this process's threads. Nobody waits for it but to take back. */
static atomic_bool in_use;
static uint32_t slot; /* 0 without one */
static pid_t own_pid;
static struct fr_lane lane;

static struct fr_child_slots *parents_slots(void)
{
	return (struct fr_child_slots *)accepted.region.start;
}

void fr_handover_offer(const struct fr_arena *arena, pid_t tid, uint32_t types)
{
	struct fr_child_slots *slots = arena && tid > 0 ? fr_child_slots_open(arena) : NULL;
	uint32_t modules = fr_image_count();

	offered = arena				      ? (struct offer){ arena->children, 0, 0 }
		  : atomic_load(&fr_handover_is_open) ? accepted
						      : (struct offer){ 0 };
	if (!slots)
		return;
	/* Now, since salvage may have to name the child's frames. */
	for (uint32_t module = 1; module <= modules; module++)
		fr_modules_publish(arena->modules.start, arena->modules.size, module);
	atomic_store(&slots->pid, getpid());
	atomic_store(&slots->tid, tid);
	offered = (struct offer){ arena->children, types, modules };
}

void fr_handover_after_fork(bool wanted)
{
	wanted &= offered.types > 0;
	if (accepted.region.start != offered.region.start)
		fr_pages_free(accepted.region.start, accepted.region.size);
	if (!wanted)
		fr_pages_free(offered.region.start, offered.region.size);
	accepted = wanted ? offered : (struct offer){ 0 };
	slot = 0;
	atomic_store(&in_use, false);
	atomic_store(&fr_handover_is_open, accepted.region.start != NULL);
}

/* That thread ends with its process, or with an exec, though the process may not be reaped yet. */
static bool parent_is_there(void)
{
	pid_t tid = atomic_load(&parents_slots()->tid);
	int saved = errno;
	bool there = tid > 0 &&
		     (tgkill(atomic_load(&parents_slots()->pid), tid, 0) == 0 || errno == EPERM);

	errno = saved;
	return there;
}

static bool change(enum fr_slot_state from, enum fr_slot_state to)
{
	uint64_t word = from ? fr_slot_word(own_pid, from) : 0;

	return atomic_compare_exchange_strong(&parents_slots()->words[slot], &word,
					      to ? fr_slot_word(own_pid, to) : 0);
}

static bool claim(void)
{
	struct fr_buffer *buffer;

	own_pid = getpid();
	for (slot = 1; slot < fr_slot_count(&accepted.region); slot++)
		if (change(FR_SLOT_FREE, FR_SLOT_TAKEN))
			break;
	if (slot == fr_slot_count(&accepted.region)) {
		slot = 0;
		return false;
	}
	buffer = fr_slot_buffer(&accepted.region, slot);
	if (!fr_pages_reserve(buffer, FR_SLOT_SIZE)) {
		change(FR_SLOT_TAKEN, FR_SLOT_FREE);
		slot = 0;
		return false;
	}
	memset(buffer, 0, FR_SLOT_SIZE);
	buffer->opened_ticks = fr_ticks();
	buffer->author.key = HIGHEST_KEY - atomic_fetch_add(&parents_slots()->keys, 1) % KEYS;
	buffer->author.tid = (uint64_t)gettid();
	prctl(PR_GET_NAME, buffer->author.name);
	lane = (struct fr_lane){ .buffer = buffer,
				 .capacity = FR_SLOT_CAPACITY,
				 .author = buffer->author };
	return change(FR_SLOT_TAKEN, FR_SLOT_OWNED);
}

static bool is_known(uint32_t type, const struct fr_constant *stack)
{
	const fr_frame *frames = stack ? stack->bytes : NULL;

	for (size_t i = 0; stack && i + 1 < stack->size / sizeof(*frames); i++)
		if (fr_frame_module(frames[i]) > accepted.modules)
			return false;
	return (!stack || stack->size) && (type < accepted.types || (type & FR_RECORD_BUILT_IN));
}

static bool store(const struct fr_constant *stack, uint32_t *reference)
{
	struct fr_region pool = fr_slot_pool(&accepted.region, slot);

	*reference = stack ? fr_pool_find(&pool, stack) : FR_NO_STACK;
	return !stack || *reference || (*reference = fr_pool_add(&pool, stack));
}

struct fr_lane *fr_handover_enter(uint32_t type, const struct fr_constant *stack,
				  uint32_t *reference)
{
	if (atomic_exchange(&in_use, true))
		return NULL;
	if (atomic_load(&fr_handover_is_open) && is_known(type, stack) &&
	    (slot || (parent_is_there() && claim())) && lane.author.tid == (uint64_t)gettid() &&
	    change(FR_SLOT_OWNED, FR_SLOT_BUSY)) {
		/* Only now: a parent that stops first says so, and then waits for BUSY slots. */
		if (parent_is_there() && store(stack, reference))
			return &lane;
		change(FR_SLOT_BUSY, FR_SLOT_OWNED);
	}
	atomic_store(&in_use, false);
	return NULL;
}

void fr_handover_leave(void)
{
	change(FR_SLOT_BUSY, FR_SLOT_OWNED);
	atomic_store(&in_use, false);
}

bool fr_handover_is_accepted(void)
{
	return atomic_load(&fr_handover_is_open) && parent_is_there();
}

struct fr_child_totals *fr_handover_finish(void)
{
	if (!fr_handover_is_accepted() || atomic_exchange(&in_use, true))
		return NULL;
	if (slot)
		change(FR_SLOT_OWNED, FR_SLOT_DONE);
	slot = 0;
	atomic_store(&in_use, false);
	return &parents_slots()->totals;
}

static bool copy_into(const struct fr_arena *arena)
{
	struct fr_child_slots *own = fr_child_slots_open(arena);
	struct fr_buffer *buffer = fr_slot_buffer(&arena->children, 1);

	if (!own || !fr_pages_reserve(buffer, FR_SLOT_SIZE))
		return false;
	memcpy(buffer, lane.buffer, FR_SLOT_SIZE);
	buffer->author.key = fr_author_key(arena);
	for (uint32_t module = 1; module <= accepted.modules; module++)
		fr_modules_publish(arena->modules.start, arena->modules.size, module);
	atomic_store(&own->words[1], fr_slot_word(own_pid, FR_SLOT_DONE));
	return true;
}

/* With the parent gone, its stop or its salvage has the slot. */
void fr_handover_take_back(const struct fr_arena *arena)
{
	int64_t deadline = fr_now() + WRITER_PATIENCE;

	if (!atomic_exchange(&fr_handover_is_open, false))
		return;
	while (atomic_exchange(&in_use, true))
		if (fr_now() < deadline)
			fr_sleep(20 * FR_MICROSECOND);
		else
			return;
	if (slot && arena && parent_is_there() && change(FR_SLOT_OWNED, FR_SLOT_BUSY))
		change(FR_SLOT_BUSY, copy_into(arena) ? FR_SLOT_FREE : FR_SLOT_DONE);
	/* The mapping would keep all of the parent's arena, also after its end. */
	fr_pages_replace(accepted.region.start, accepted.region.size);
	slot = 0;
	atomic_store(&in_use, false);
}
