/* profiler/timers.c - see timers.h. The atomics are sequentially consistent. */
#include "profiler/timers.h"

#include "profiler/knobs.h"
#include "profiler/proc.h"
#include "profiler/sample.h"
#include "profiler/wall.h"
#include "storage/hook.h"
#include "storage/random.h"
#include "storage/signals.h"
#include "storage/timer.h"

#include <errno.h>
#include <sys/resource.h>
#include <unistd.h>

/* A signal's value: the salt, the member's place, and the kind. */
#define TAG_BITS 20
/* So much CPU time beyond two periods, and no signal: it may be blocked. */
#define SILENCE_MAX (50 * FR_MILLISECOND)
/* A thread has every signal blocked for a moment as it starts, and in a handler. */
#define LOOKS_MAX 3
#define LISTED_MAX 16

static const char *const troubles[] = {
	[FR_TROUBLE_BLOCKED] = "it blocks the signal",
	[FR_TROUBLE_QUOTA] = "no timer within half of RLIMIT_SIGPENDING",
};

static _Atomic uint64_t salt;
/* Each timer takes one of the user's queued signals. */
static _Atomic int64_t held, held_by_others;
static int64_t tick_length;
static bool told_of_quota;
static atomic_bool any_in_doubt;

bool fr_timers_identify(const siginfo_t *info, struct fr_member **member, enum fr_clock_kind *kind)
{
	uint64_t tag = (uintptr_t)info->si_value.sival_ptr;

	if (info->si_code != SI_TIMER || !atomic_load(&salt) ||
	    tag >> TAG_BITS != atomic_load(&salt))
		return false;
	*kind = tag % FR_CLOCK_KINDS;
	*member = fr_member_at((uint32_t)(tag / FR_CLOCK_KINDS % FR_THREADS_MAX));
	return true;
}

int64_t fr_timers_set(const struct fr_member *member, enum fr_clock_kind kind, int flags,
		      int64_t first)
{
	return fr_timer_arm(atomic_load(&member->timers[kind]), flags, first,
			    atomic_load(&member->periods[kind]));
}

static bool has_quota(void)
{
	struct rlimit limit;

	/* gVisor has no such limit, and gives 0. Where 0 is meant, timer_create() fails. */
	return getrlimit(RLIMIT_SIGPENDING, &limit) != 0 || !limit.rlim_cur ||
	       (rlim_t)(atomic_load(&held) + atomic_load(&held_by_others)) < limit.rlim_cur / 2;
}

/* A thread that has ended meanwhile gets none, and that is no trouble. */
static bool create(struct fr_member *member, enum fr_clock_kind kind)
{
	pid_t tid = atomic_load(&member->tid);
	uintptr_t tag;
	int timer = -1;

	if (!atomic_load(&salt))
		atomic_store(&salt, fr_random() >> TAG_BITS | 1);
	tag = atomic_load(&salt) << TAG_BITS | (member->place * FR_CLOCK_KINDS + kind);
	FR_HOOK("timer.creating");
	errno = EAGAIN;
	if (has_quota())
		timer = fr_timer_create(kind == FR_CPU ? fr_thread_clock(tid) : CLOCK_MONOTONIC,
					(int)fr_knob(FR_KNOB_SIGNAL), tid, tag);
	if (timer < 0) {
		if (errno != EINVAL)
			member->trouble = FR_TROUBLE_QUOTA;
		return false;
	}
	atomic_store(&member->timers[kind], timer);
	atomic_fetch_add(&held, 1);
	return true;
}

void fr_timers_init(void)
{
	struct timespec tick;

	tick_length = clock_getres(CLOCK_MONOTONIC_COARSE, &tick) ? 0 : tick.tv_nsec;
}

/* At a random phase, or short threads and loops in step with the timer would be missed.
 *
 * The kernel looks at a CPU timer only at its ticks, and each tick answers for the tick's length
 * before it. So for a new thread the phase may lie before its start too, or the time after its last
 * tick would be missing from the profile: most of the time of a thread that lives a millisecond. */
static void arm(struct fr_member *member, enum fr_clock_kind kind, int64_t period)
{
	pid_t tid = atomic_load(&member->tid);
	bool is_new = kind == FR_CPU && tid == gettid() && period > tick_length;
	int64_t lead = is_new ? tick_length : 0;
	int64_t phase = 1 + (int64_t)(fr_random() % (uint64_t)period) - lead;

	if (kind == FR_CPU) {
		atomic_store(&member->armed, phase <= 0 ? fr_thread_cpu(tid) : 0);
		atomic_store(&member->early, phase <= 0 ? 1 - phase : 0);
	}
	fr_timers_set(member, kind, 0, FR_MAX(phase, 1));
}

bool fr_timers_first_signal_counts(struct fr_member *member)
{
	int64_t early = atomic_exchange(&member->early, 0), since;

	if (!early)
		return true;
	since = fr_clock_read(CLOCK_THREAD_CPUTIME_ID) - atomic_load(&member->armed) + early;
	fr_timers_set(member, FR_CPU, 0, FR_MAX(atomic_load(&member->periods[FR_CPU]) - since, 1));
	return since <= tick_length;
}

static void set_period(struct fr_member *member, enum fr_clock_kind kind, int64_t period)
{
	int64_t before = atomic_load(&member->periods[kind]);

	if (period == before || (!before && !create(member, kind)))
		return;
	atomic_store(&member->periods[kind], period);
	if (!period) {
		fr_timer_delete(atomic_load(&member->timers[kind]));
		atomic_fetch_sub(&held, 1);
	} else if (kind == FR_CPU || fr_wall_may_arm(member, !before)) {
		arm(member, kind, period);
	}
}

void fr_timers_delete(struct fr_member *member)
{
	set_period(member, FR_CPU, 0);
	set_period(member, FR_WALL, 0);
}

void fr_thread_forget(struct fr_member *member)
{
	fr_timers_delete(member);
	fr_roster_remove(member);
}

void fr_threads_rescan(void)
{
	fr_roster_scan(fr_thread_forget);
}

/* Only the recorder thread asks about another thread. */
static __attribute__((noinline)) bool blocks_signal(const struct fr_member *member)
{
	pid_t tid = atomic_load(&member->tid);
	int signal = (int)fr_knob(FR_KNOB_SIGNAL);
	char text[FR_PROC_TEXT_MAX];
	sigset_t blocked;

	if (tid == gettid())
		return fr_sigmask(SIG_BLOCK, NULL, &blocked) == 0 &&
		       sigismember(&blocked, signal) == 1;
	return fr_proc_read(tid, "status", text) &&
	       fr_proc_number(text, "\nSigBlk:", 16) >> (signal - 1) & 1;
}

static bool has_timer(const struct fr_member *member)
{
	return atomic_load(&member->periods[FR_CPU]) || atomic_load(&member->periods[FR_WALL]);
}

static bool is_in_doubt(const struct fr_member *member)
{
	return member->trouble == FR_TROUBLE_BLOCKED && member->looks < LOOKS_MAX;
}

bool fr_timers_take_doubt(void)
{
	return atomic_exchange(&any_in_doubt, false);
}

void fr_timers_follow(struct fr_member *member)
{
	int64_t cpu = fr_knob(FR_KNOB_CPU), wall = fr_wall_period();

	if (member->own || !(cpu || wall)) {
		fr_timers_delete(member);
		member->trouble = FR_TROUBLE_NONE;
		member->trouble_told = false;
		member->looks = 0;
		return;
	}
	/* Without the preload library's hooks, its sigwait() or signalfd might take our signal. */
	if (!member->came_by_itself && !has_timer(member) && member->trouble != FR_TROUBLE_QUOTA &&
	    member->looks < LOOKS_MAX) {
		member->trouble = blocks_signal(member) ? FR_TROUBLE_BLOCKED : FR_TROUBLE_NONE;
		member->looks = member->trouble ? member->looks + 1 : 0;
		if (is_in_doubt(member))
			atomic_store(&any_in_doubt, true);
	}
	if (member->trouble && !has_timer(member))
		return;
	set_period(member, FR_CPU, cpu);
	set_period(member, FR_WALL, wall);
}

static void tell(struct fr_member *member)
{
	if (member->trouble == FR_TROUBLE_QUOTA && !told_of_quota) {
		told_of_quota = true;
		fr_problem(0,
			   "some threads are not sampled, since their timers would take more than "
			   "half of the limit on pending signals (ulimit -i)");
	}
	if (!member->trouble_told)
		fr_sample_emit(&(struct fr_sample){
			FR_ID_UNSAMPLED, fr_ticks(), .author = fr_member_author(member),
			FR_VALUES({ .s = troubles[member->trouble] }), .strings = 1 });
	member->trouble_told = true;
}

/* Whether it has run for long enough that a signal should have come. */
static bool is_silent(struct fr_member *member, int64_t cpu)
{
	uint64_t signals = atomic_load(&member->signals);
	int64_t period = atomic_load(&member->periods[FR_CPU]);

	if (signals != member->signals_seen || !member->cpu_seen) {
		member->signals_seen = signals;
		member->cpu_seen = cpu;
	}
	return period ? cpu - member->cpu_seen > 2 * period + SILENCE_MAX : false;
}

static void check(struct fr_member *member, void *unused)
{
	int64_t cpu = member->own ? -1 : fr_thread_cpu(atomic_load(&member->tid));

	(void)unused;
	if (cpu < 0 || is_in_doubt(member))
		return;
	if (member->trouble == FR_TROUBLE_BLOCKED) {
		/* Only a thread that runs can change its mask. */
		if (cpu != member->cpu_seen && !blocks_signal(member)) {
			member->trouble = FR_TROUBLE_NONE;
			member->looks = 0;
		}
		member->cpu_seen = cpu;
	} else if (member->trouble) {
		member->trouble = FR_TROUBLE_NONE;
	} else if ((is_silent(member, cpu) || fr_wall_is_silent(member)) && blocks_signal(member)) {
		/* Else all that time would be charged to where it unblocks the signal. */
		fr_timers_delete(member);
		member->trouble = FR_TROUBLE_BLOCKED;
		member->looks = LOOKS_MAX;
	}
	fr_timers_follow(member);
	if (member->trouble && !is_in_doubt(member))
		tell(member);
}

void fr_timers_check(void)
{
	char text[FR_PROC_TEXT_MAX];
	int64_t queued =
		fr_proc_read(0, "status", text) ? (int64_t)fr_proc_number(text, "\nSigQ:", 10) : 0;

	atomic_store(&held_by_others, FR_MAX(queued - atomic_load(&held), 0));
	fr_roster_each(check, NULL);
}

struct listing {
	enum fr_trouble trouble;
	unsigned count;
	pid_t tids[LISTED_MAX];
};

static void list(struct fr_member *member, void *context)
{
	struct listing *listing = context;
	pid_t tid = atomic_load(&member->tid);

	/* A thread that a scan met as it ended is a member until the next scan. */
	if (member->trouble == listing->trouble && !is_in_doubt(member) &&
	    fr_thread_cpu(tid) >= 0 && listing->count++ < LISTED_MAX)
		listing->tids[listing->count - 1] = tid;
}

void fr_timers_status(FILE *out)
{
	for (enum fr_trouble trouble = FR_TROUBLE_BLOCKED; trouble <= FR_TROUBLE_QUOTA; trouble++) {
		struct listing listing = { .trouble = trouble };

		fr_roster_each(list, &listing);
		if (!listing.count)
			continue;
		fprintf(out, "unsampled\t%u thread%s (%s):", listing.count,
			listing.count > 1 ? "s" : "", troubles[trouble]);
		for (unsigned i = 0; i < FR_MIN(listing.count, LISTED_MAX); i++)
			fprintf(out, " %d", listing.tids[i]);
		fputs(listing.count > LISTED_MAX ? " ...\n" : "\n", out);
	}
}

void fr_timers_after_fork(void)
{
	atomic_store(&held_by_others, atomic_load(&held_by_others) + atomic_exchange(&held, 0));
	told_of_quota = false;
}
