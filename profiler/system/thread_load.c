/* profiler/system/thread_load.c - see thread_load.h. */
#include "profiler/system/thread_load.h"

#include "profiler/proc.h"
#include "profiler/roster.h"
#include "profiler/sample.h"
#include "profiler/timers.h"

#include <unistd.h>

/* A thread is busy if it used this part of one processor. */
#define BUSY_ONE_IN 100
#define TURNS 32
#define AGE_SLACK (10 * FR_MILLISECOND)

/* What the low bits of a thread's clock select, beside the scheduler's exact sum. Most kernels
 * advance these two by whole ticks, so they are good only for the proportion. */
enum ticked_clock {
	USER_AND_SYSTEM,
	USER,
	CLOCK_BITS = 3
};

struct track {
	pid_t tid;
	bool ended;
	bool owed; /* It has run since it was last examined. */
	int64_t cpu;
	int64_t wait, ticked[2];
	double user_share;
	struct fr_author author;
};

struct pass {
	struct fr_thread_loads *loads;
	const struct fr_period *period; /* NULL for the one before the first. */
	pid_t main;
	uint32_t turns;
	int64_t wait;
	bool lost_one;
};

static int64_t ticked_since(struct track *track, enum ticked_clock clock)
{
	int64_t before = track->ticked[clock];
	int64_t used =
		fr_clock_read((fr_thread_clock(track->tid) & ~CLOCK_BITS) | (clockid_t)clock);

	if (used >= 0)
		track->ticked[clock] = used;
	return track->ticked[clock] - before;
}

/* Returns the wait since the last time. */
static int64_t examine(struct track *track)
{
	int64_t user = ticked_since(track, USER), both = ticked_since(track, USER_AND_SYSTEM);
	int64_t before = track->wait;
	char text[FR_PROC_TEXT_MAX];

	track->owed = false;
	if (both > 0)
		track->user_share = (double)FR_MIN(user, both) / (double)both;
	fr_author_refresh(&track->author, track->tid);
	if (fr_author_is_own(&track->author))
		return 0;
	/* TIME-RUNNING TIME-WAITING SLICES */
	if (fr_proc_read(track->tid, "schedstat", text))
		track->wait = (int64_t)fr_proc_number(text, " ", 10);
	return FR_MAX(track->wait - before, 0);
}

static void emit_load(const struct track *track, const struct fr_period *period, int64_t used)
{
	double load = FR_MIN((double)used / period->capacity, 1.0);

	fr_sample_emit(&(struct fr_sample){ FR_ID_THREAD_LOAD, fr_ticks_at(period->ended),
					    .author = &track->author,
					    FR_VALUES({ .f = load * track->user_share },
						      { .f = load * (1 - track->user_share) }) });
}

static void visit(struct pass *pass, struct track *track, pid_t tid, uint32_t place)
{
	const struct fr_period *period = pass->period;
	int64_t cpu = fr_thread_cpu(tid), used;
	bool fresh = track->tid != tid || (cpu >= 0 && (track->ended || cpu < track->cpu));
	bool busy, own;

	/* All its time is then this period's, since it was not there at the end of the last. */
	if (fresh)
		*track = (struct track){ .tid = tid, .user_share = 1 };
	if (cpu < 0) {
		pass->lost_one |= !track->ended;
		track->ended = true;
		return;
	}
	used = cpu - track->cpu;
	track->cpu = cpu;
	/* Too old to be new: it left the roster on its way out, and was found again. */
	if (fresh && period && used > fr_now() - period->began + AGE_SLACK) {
		examine(track);
		return;
	}
	busy = period && used * BUSY_ONE_IN >= period->ended - period->began;
	track->owed |= used && !fr_author_is_own(&track->author);
	if (fresh || busy) {
		pass->wait += examine(track);
	} else if (track->owed && pass->turns) {
		pass->wait += examine(track);
		pass->turns--;
		pass->loads->turn = place + 1;
	}
	own = fr_author_is_own(&track->author);
	/* Ours run a little in every period, if only to do this. */
	if (period && used && (busy || !own))
		emit_load(track, period, used);
	if (fresh || (used && !own))
		pass->loads->quiet = false;
	if (!own && tid != pass->main)
		pass->loads->witness = tid;
}

/* Without the roster's lock: a place stays valid, and a thread that has left it has no clock. */
static void visit_all(struct pass *pass, bool only_new)
{
	struct fr_bytes *tracks = &pass->loads->tracks;
	uint32_t places = fr_roster_places(), first = pass->loads->turn;
	size_t size = places * sizeof(struct track);

	if (size > tracks->size && !fr_bytes_room(tracks, size - tracks->size))
		return;
	tracks->size = FR_MAX(size, tracks->size);
	for (uint32_t i = 0; i < places; i++) {
		uint32_t place = (first + i) % places;
		struct track *track = (struct track *)(void *)tracks->data + place;
		pid_t tid = atomic_load(&fr_member_at(place)->tid);

		if (tid && !(only_new && tid == track->tid))
			visit(pass, track, tid, place);
		/* It has left by itself, and so it ran. */
		if (!tid && track->tid) {
			track->tid = 0;
			pass->loads->quiet = false;
		}
	}
}

static int64_t run_pass(struct fr_thread_loads *loads, const struct fr_period *period)
{
	struct pass pass = { .loads = loads, .period = period, .main = getpid(), .turns = TURNS };

	loads->witness = 0;
	loads->quiet = period;
	visit_all(&pass, false);
	/* If all members are alive, and none ran or their number is right, there is no other. */
	if (pass.lost_one || (!loads->quiet && fr_roster_differs())) {
		loads->quiet = false;
		fr_threads_rescan();
		visit_all(&pass, true);
	}
	return pass.wait;
}

void fr_thread_loads_begin(struct fr_thread_loads *loads)
{
	run_pass(loads, NULL);
}

int64_t fr_thread_loads_emit(struct fr_thread_loads *loads, const struct fr_period *period)
{
	return run_pass(loads, period);
}
