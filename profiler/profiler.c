/* profiler/profiler.c - see profiler.h. Keeps the timers on the right threads. */
#include "profiler/profiler.h"

#include "profiler/account.h"
#include "profiler/backlog.h"
#include "profiler/handler.h"
#include "profiler/heap.h"
#include "profiler/masks.h"
#include "profiler/proc.h"
#include "profiler/sampled.h"
#include "profiler/system/system.h"
#include "profiler/timers.h"
#include "profiler/wall.h"
#include "storage/random.h"
#include "storage/signals.h"
#include "storage/units.h"

#include <errno.h>
#include <pthread.h>
#include <unistd.h>

#define LOOK_EVERY (50 * FR_MILLISECOND)
#define CHECK_EVERY FR_SECOND

_Atomic int64_t fr_shared_knobs[FR_KNOBS];

static pthread_key_t exit_key;
static bool have_exit_key;
static atomic_bool hooked;
static _Atomic int changed_signal; /* in place of the other harmless one, or 0 */

/* The recorder thread's. */
static struct {
	int64_t next_look, next_check;
	bool had_timers, in_doubt, locks_were_on, active;
} rounds;

static bool wants_timers(void)
{
	return fr_knob(FR_KNOB_CPU) || fr_knob(FR_KNOB_WALL);
}

bool fr_profiler_is_sampling(void)
{
	return wants_timers() || fr_knob(FR_KNOB_HEAP) || fr_knob(FR_KNOB_LOCKS) ||
	       fr_knob(FR_KNOB_FAULTS);
}

static void leave(void *unused)
{
	struct fr_member *member;
	int saved = errno;

	(void)unused;
	if (!fr_roster_lock())
		return;
	member = fr_roster_find(gettid(), false);
	if (member && member->own)
		fr_account_own_thread_ends();
	if (member)
		fr_thread_forget(member);
	fr_roster_unlock();
	errno = saved;
}

void fr_profiler_init(void)
{
	fr_random_seed();
	fr_timers_init();
	have_exit_key = pthread_key_create(&exit_key, leave) == 0;
}

void fr_profiler_configure(const int64_t knobs[FR_KNOBS])
{
	int signal = (int)knobs[FR_KNOB_SIGNAL];

	if (fr_signal_is_harmless(signal) && atomic_load(&changed_signal))
		signal = atomic_load(&changed_signal);
	if (knobs[FR_KNOB_CPU] || knobs[FR_KNOB_WALL])
		fr_handler_install(signal);
	/* Backwards, so that the signal is known before a period is. */
	for (int knob = FR_KNOBS; knob-- > 0;)
		atomic_store(&fr_shared_knobs[knob], knob == FR_KNOB_SIGNAL ? signal : knobs[knob]);
	fr_heap_draw_anew();
}

void fr_profiler_enter(bool own)
{
	struct fr_member *member;
	int saved = errno;

	fr_thread_adopt();
	if (!fr_roster_lock())
		return;
	member = fr_roster_find(gettid(), true);
	if (member) {
		member->own = own;
		member->came_by_itself = atomic_load(&hooked);
		/* A scan may have seen it while pthread_create() had every signal blocked. */
		member->trouble = FR_TROUBLE_NONE;
		fr_timers_follow(member);
	}
	fr_roster_unlock();
	if (have_exit_key)
		pthread_setspecific(exit_key, &exit_key);
	errno = saved;
}

void fr_profiler_expect_hooks(void)
{
	atomic_store(&hooked, true);
}

bool fr_profiler_has_hooks(void)
{
	return atomic_load(&hooked);
}

static void follow(struct fr_member *member, void *unused)
{
	(void)unused;
	fr_timers_follow(member);
}

static void delete_timers(struct fr_member *member, void *unused)
{
	(void)unused;
	fr_timers_delete(member);
}

void fr_profiler_halt(void)
{
	fr_roster_each(delete_timers, NULL);
}

static void renew_timers(struct fr_member *member, void *unused)
{
	(void)unused;
	fr_timers_delete(member);
	if (member->came_by_itself)
		fr_timers_follow(member);
}

void fr_profiler_change_signal(void)
{
	int old = (int)fr_knob(FR_KNOB_SIGNAL), other = old == SIGURG ? SIGWINCH : SIGURG, none = 0;

	if (!fr_signal_is_harmless(old) ||
	    !atomic_compare_exchange_strong(&changed_signal, &none, other))
		return;
	if (fr_handler_has(old))
		fr_handler_install(other);
	atomic_store(&fr_shared_knobs[FR_KNOB_SIGNAL], other);
	fr_shared_mask_close();
	fr_shared_mask_open();
	fr_roster_each(renew_timers, NULL);
}

/* Without the hooks, threads come and go unannounced. */
static bool must_look_often(void)
{
	return rounds.in_doubt || !atomic_load(&hooked);
}

/* Whether a look is due, and finds the roster out of date. */
static bool look_finds_change(int64_t now)
{
	bool in_doubt = rounds.in_doubt;

	if (now < rounds.next_look)
		return false;
	rounds.next_look = now + LOOK_EVERY;
	rounds.in_doubt = false;
	return in_doubt || fr_roster_differs();
}

static void follow_roster(void)
{
	fr_threads_rescan();
	fr_wall_stretch();
	fr_roster_each(follow, NULL);
}

/* Returns when the roster is next to be looked at. */
static int64_t follow_threads(int64_t now, enum fr_round kind)
{
	bool settle = kind == FR_ROUND_SETTLE, check = now >= rounds.next_check;
	bool changed = settle || check || !rounds.had_timers;

	if (check)
		rounds.next_check = fr_next_period(rounds.next_check, now, CHECK_EVERY);
	if (kind == FR_ROUND_IDLE && rounds.had_timers && !must_look_often())
		return rounds.next_check;
	fr_proc_open();
	/* A host may set its own handler, or the default, at any time. */
	if (check || must_look_often())
		fr_handler_install((int)fr_knob(FR_KNOB_SIGNAL));
	if (must_look_often())
		changed |= look_finds_change(now);
	if (changed)
		follow_roster();
	if (settle || check)
		fr_account_round();
	if (check)
		fr_timers_check();
	rounds.had_timers = true;
	rounds.in_doubt |= fr_timers_take_doubt();
	return must_look_often() ? FR_MIN(rounds.next_look, rounds.next_check) : rounds.next_check;
}

/* The first round without timers takes them away; the others have nothing to do. */
static int64_t release_threads(void)
{
	if (rounds.had_timers) {
		fr_proc_open();
		follow_roster();
		fr_account_round();
	}
	rounds.had_timers = false;
	return INT64_MAX;
}

static const char locks_unseen[] = "no lock can be seen: preload or link libflightrec-preload.so";

static void check_locks(void)
{
	bool on = fr_knob(FR_KNOB_LOCKS);
	char text[sizeof(locks_unseen) + 16];

	if (on && !rounds.locks_were_on && !atomic_load(&hooked)) {
		snprintf(text, sizeof(text), "locks: %s", locks_unseen);
		fr_problem(0, text);
	}
	rounds.locks_were_on = on;
}

int64_t fr_profiler_round(int64_t now, enum fr_round kind)
{
	int64_t next, wall, system;

	if (kind == FR_ROUND_IDLE && rounds.active)
		kind = FR_ROUND_USUAL;
	rounds.active = false;
	fr_backlog_replay();
	fr_heap_check();
	check_locks();
	next = wants_timers() ? follow_threads(now, kind) : release_threads();
	wall = fr_wall_round(now);
	system = fr_system_round(now, kind);
	return FR_MIN(next, FR_MIN(wall, system));
}

void fr_profiler_note_activity(void)
{
	rounds.active = true;
}

void fr_profiler_last_round(void)
{
	fr_profiler_halt();
	fr_backlog_replay();
	fr_account_close();
	fr_system_end();
}

static void forget_author(struct fr_member *member, void *unused)
{
	(void)unused;
	member->author.key = 0;
	member->trouble_told = false;
}

static void forget_rounds(void)
{
	memset(&rounds, 0, sizeof(rounds));
	fr_account_reset();
}

void fr_profiler_reset(bool in_use)
{
	fr_profiler_configure((int64_t[FR_KNOBS]){ [FR_KNOB_SIGNAL] = fr_knob(FR_KNOB_SIGNAL) });
	fr_profiler_halt();
	fr_roster_each(forget_author, NULL);
	fr_sampled_reset(in_use);
	forget_rounds();
}

void fr_profiler_after_fork(void)
{
	fr_random_seed();
	fr_roster_after_fork();
	fr_timers_after_fork();
	fr_proc_after_fork();
	fr_system_after_fork();
	fr_backlog_clear();
	fr_sampled_reset(false);
	forget_rounds();
	fr_account_after_fork();
}

void fr_profiler_status(FILE *out)
{
	int64_t wall = fr_wall_period(), locks = fr_knob(FR_KNOB_LOCKS);
	char span[FR_UNITS_MAX];

	if (fr_knob(FR_KNOB_CPU))
		fr_account_status(out);
	if (wall)
		fprintf(out,
			"wall\ta sample of each thread in %s%s; signals can cut sleeps short "
			"(EINTR)\n",
			fr_spell_duration((uint64_t)wall, span),
			wall > fr_knob(FR_KNOB_WALL) ? ", stretched for their number" : "");
	if (wants_timers())
		fr_timers_status(out);
	fr_heap_status(out);
	if (locks && atomic_load(&hooked))
		fprintf(out, "locks\twaits of %s or more\n",
			fr_spell_duration((uint64_t)locks, span));
	else if (locks)
		fprintf(out, "locks\t%s\n", locks_unseen);
	fr_system_status(out);
}
