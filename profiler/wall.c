/* profiler/wall.c - see wall.h.
 *
 * [sleeper]: the state is sequentially consistent, and says whose the rest is: the handler's while
 * AWAKE, else the recorder thread's. The handler stops the timer and then leaves AWAKE; others
 * return to AWAKE and then start it. So an AWAKE thread's timer always runs.
 */
#include "profiler/wall.h"

#include "profiler/knobs.h"
#include "profiler/proc.h"
#include "profiler/timers.h"

#include <errno.h>
#include <string.h>
#include <sys/resource.h>

#define SIGNALS_A_SECOND 1000
#define PLACES_A_ROUND 256
/* Enough to return from the handler and repeat a system call. */
#define BACK_TO_SLEEP_WITHIN (200 * FR_MICROSECOND)
#define SLEEPERS_A_SLAB 32
#define CREDITS_MAX 1000

enum state {
	AWAKE,
	DOZING,
	ASLEEP
};

struct fr_sleeper {
	_Atomic enum state state;
	_Atomic int64_t heard; /* the last signal, or when the timer was started */
	int64_t due;
	int64_t cpu;
	uint64_t switches; /* voluntary, so far */
	struct fr_author author;
	struct fr_constant stack;
	fr_frame frames[FR_FRAMES_MAX + 1];
};

static _Atomic int64_t period;
static int64_t requested, next_round;
static uint32_t next_place;

int64_t fr_wall_period(void)
{
	return fr_knob(FR_KNOB_WALL) ? atomic_load(&period) : 0;
}

static void count_host(struct fr_member *member, void *count)
{
	*(int64_t *)count += !member->own;
}

void fr_wall_stretch(void)
{
	int64_t knob = fr_knob(FR_KNOB_WALL), before = atomic_load(&period), threads = 0, wanted;

	if (knob)
		fr_roster_each(count_host, &threads);
	wanted = FR_MAX(knob, threads * FR_SECOND / SIGNALS_A_SECOND);
	/* Not for every thread that comes or goes, since each change sets all timers anew. */
	if (knob == requested && wanted != knob && wanted > before * 3 / 4 &&
	    wanted < before * 9 / 8)
		return;
	requested = knob;
	atomic_store(&period, wanted);
}

/* The kernel has either wound the call back, to be made again, or ended it with EINTR. */
static bool is_in_call(const ucontext_t *context, bool *will_repeat)
{
#if defined(__x86_64__)
	/* The instruction is two bytes long, and leaves the address of the next in rcx. */
	const greg_t *registers = context->uc_mcontext.gregs;

	*will_repeat = registers[REG_RCX] == registers[REG_RIP] + 2;
	return *will_repeat ||
	       (registers[REG_RCX] == registers[REG_RIP] && registers[REG_RAX] == -EINTR);
#else
	const uint32_t call = 0xd4000001, *at = (const uint32_t *)context->uc_mcontext.pc;
	bool interrupted = context->uc_mcontext.regs[0] == (uint64_t)-EINTR;

	/* The page before may not be there. */
	*will_repeat = *at == call;
	return *will_repeat || (interrupted && (uintptr_t)at % 4096 && at[-1] == call);
#endif
}

enum fr_thread_state fr_wall_state(const ucontext_t *context)
{
	bool will_repeat;

	return is_in_call(context, &will_repeat) ? FR_STATE_SLEEPING : FR_STATE_RUNNABLE;
}

void fr_wall_sampled(struct fr_member *member, const ucontext_t *context,
		     const struct fr_author *author, const struct fr_constant *stack)
{
	struct fr_sleeper *sleeper = atomic_load(&member->sleeper);
	bool will_repeat, came_back;
	struct rusage usage;

	if (!sleeper)
		return;
	atomic_store(&sleeper->heard, fr_now());
	if (atomic_load(&sleeper->state) != AWAKE)
		return;
	came_back = sleeper->stack.hash == stack->hash;
	sleeper->stack = (struct fr_constant){ sleeper->frames, stack->size, stack->hash };
	if (!stack->size || !is_in_call(context, &will_repeat) ||
	    getrusage(RUSAGE_THREAD, &usage) != 0)
		return;
	/* After EINTR it may go on to sleep elsewhere, so it must have come back here once. Two
	 * signals in a row, with no sleep in between, do not show that. */
	came_back &= (uint64_t)usage.ru_nvcsw != sleeper->switches;
	sleeper->switches = (uint64_t)usage.ru_nvcsw;
	if (!will_repeat && !came_back)
		return;
	memcpy(sleeper->frames, stack->bytes, stack->size);
	sleeper->author = *author;
	sleeper->due = fr_timers_set(member, FR_WALL, 0, 0);
	sleeper->due += fr_now();
	sleeper->cpu = fr_clock_read(CLOCK_THREAD_CPUTIME_ID);
	atomic_store(&sleeper->state, DOZING);
}

static struct fr_sleeper *new_sleeper(void)
{
	static struct fr_sleeper *slab;
	static unsigned left;

	if (!left) {
		slab = fr_pages_alloc(SLEEPERS_A_SLAB * sizeof(*slab));
		left = slab ? SLEEPERS_A_SLAB : 0;
	}
	return left ? &slab[--left] : NULL;
}

bool fr_wall_may_arm(struct fr_member *member, bool fresh)
{
	struct fr_sleeper *sleeper = atomic_load(&member->sleeper);

	if (!sleeper)
		atomic_store(&member->sleeper, sleeper = new_sleeper());
	if (!sleeper)
		return true;
	if (fresh)
		atomic_store(&sleeper->state, AWAKE);
	atomic_store(&sleeper->heard, fr_now());
	return atomic_load(&sleeper->state) == AWAKE;
}

bool fr_wall_is_silent(const struct fr_member *member)
{
	struct fr_sleeper *sleeper = atomic_load(&member->sleeper);
	int64_t span = atomic_load(&member->periods[FR_WALL]);

	return span && sleeper && atomic_load(&sleeper->state) == AWAKE &&
	       fr_now() - atomic_load(&sleeper->heard) > 2 * span + FR_SECOND / 2;
}

static bool went_back_to_sleep(pid_t tid, const struct fr_sleeper *sleeper, int64_t cpu)
{
	char text[FR_PROC_TEXT_MAX];

	/* The clock is read again, or it might have gone to sleep only since the first reading. */
	return cpu - sleeper->cpu < BACK_TO_SLEEP_WITHIN && fr_proc_read(tid, "status", text) &&
	       strstr(text, "\nState:\tS") &&
	       fr_proc_number(text, "\nvoluntary_ctxt_switches:", 10) == sleeper->switches + 1 &&
	       fr_thread_cpu(tid) == cpu;
}

static void credit(struct fr_sleeper *sleeper, int64_t span)
{
	fr_sample_emit(&(struct fr_sample){
		FR_ID_WALL_SAMPLE, fr_ticks_at(sleeper->due), .author = &sleeper->author,
		.stack = &sleeper->stack, FR_VALUES({ FR_STATE_SLEEPING }, { 1 }, { .i = span }) });
	sleeper->due += span;
}

static void look_after(struct fr_member *member, int64_t now)
{
	struct fr_sleeper *sleeper = atomic_load(&member->sleeper);
	int64_t span = atomic_load(&member->periods[FR_WALL]), cpu, missed, due;
	pid_t tid = atomic_load(&member->tid);
	enum state state = span && sleeper ? atomic_load(&sleeper->state) : AWAKE;

	if (state == AWAKE || now < sleeper->due || (cpu = fr_thread_cpu(tid)) < 0)
		return;
	missed = (now - sleeper->due) / span;
	sleeper->due += FR_MAX(missed - CREDITS_MAX, 0) * span;
	if (state == DOZING ? went_back_to_sleep(tid, sleeper, cpu) : cpu == sleeper->cpu) {
		sleeper->cpu = cpu;
		atomic_store(&sleeper->state, ASLEEP);
		while (sleeper->due <= now)
			credit(sleeper, span);
		return;
	}
	/* In the past, so the signal comes at once, with an overrun for each period since. */
	due = sleeper->due;
	atomic_store(&sleeper->heard, fr_now());
	atomic_store(&sleeper->state, AWAKE);
	fr_timers_set(member, FR_WALL, TIMER_ABSTIME, due);
}

int64_t fr_wall_round(int64_t now)
{
	uint32_t places = fr_roster_places(), rounds = places / PLACES_A_ROUND + 1;
	int64_t span = fr_wall_period();

	if (!span)
		return INT64_MAX;
	if (now < next_round && next_round <= now + span)
		return next_round;
	for (uint32_t i = 0; i < (places + rounds - 1) / rounds; i++) {
		next_place = (next_place + 1) % places;
		if (!fr_roster_lock())
			break;
		look_after(fr_member_at(next_place), now);
		fr_roster_unlock();
	}
	next_round = now + span / rounds;
	return next_round;
}
