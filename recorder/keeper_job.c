/* recorder/keeper_job.c - see keeper.h. When the keeper works, and on which thread. */
#include "recorder/keeper.h"

#include "profiler/profiler.h"
#include "recorder/pause.h"
#include "recorder/threads.h"
#include "storage/hook.h"
#include "storage/private_heap.h"
#include "storage/seccomp.h"

#include <errno.h>
#include <sys/file.h>
#include <unistd.h>

#define KEEP_MEMORY_FOR FR_SECOND
#define ELECTION_EVERY (10 * FR_SECOND)
/* What a recording may write before it has looked at the repository. */
#define FIRST_GRANT_SHARE 256

static void hold_election(struct fr_keeper *keeper, int64_t now)
{
	bool descendant = fr_is_descendant(keeper->recorder);
	bool locked;

	fr_close(keeper->shared_dir);
	keeper->shared_dir = fr_site_open(keeper->site, FR_DIR_REPOSITORY);
	if (keeper->shared_dir == -EACCES)
		keeper->shared_dir = fr_site_open(keeper->site, FR_DIR_WORKERS);
	locked = keeper->shared_dir < 0 ||
		 flock(keeper->shared_dir, (descendant ? LOCK_EX : LOCK_SH) | LOCK_NB) == 0 ||
		 errno != EWOULDBLOCK;
	keeper->next_election = now + ELECTION_EVERY;
	if ((locked || !descendant) && !atomic_exchange(&keeper->is_caretaker, true))
		fr_keeper_want(keeper);
}

void fr_keeper_open(struct fr_keeper *keeper, struct fr_recorder *recorder)
{
	uint64_t grant = (uint64_t)fr_limit(recorder, FR_KEY_MAX_SIZE) / FIRST_GRANT_SHARE;

	*keeper = (struct fr_keeper){
		.recorder = recorder,
		.site = &recorder->site,
		.spool = &recorder->spool,
		.next_due = INT64_MAX,
		.renew_at = grant / 4,
		.sharers = 1,
		.shared_dir = -1,
		.folder = { { -1, -1 } },
		.indexer = { .site = &recorder->site },
	};
	atomic_store(&recorder->spool.allowed, grant);
	hold_election(keeper, fr_now());
}

void fr_keeper_close(struct fr_keeper *keeper)
{
	/* Not left to close(): where the table is the host's, a child shares the descriptor. */
	if (keeper->shared_dir >= 0)
		flock(keeper->shared_dir, LOCK_UN);
	fr_close(keeper->shared_dir);
	fr_indexer_forget(&keeper->indexer);
	fr_retention_free(&keeper->retention);
	fr_bytes_free(&keeper->chunk);
	fr_bytes_free(&keeper->homeless);
}

void fr_keeper_want(struct fr_keeper *keeper)
{
	atomic_store(&keeper->wanted, true);
}

bool fr_keeper_stores_at_end(struct fr_keeper *keeper)
{
	return keeper->has_worked || atomic_load(&keeper->is_caretaker) ||
	       fr_keeper_disk_error(keeper);
}

/* Returns whether there is more to do. */
static bool work(struct fr_keeper *keeper)
{
	atomic_store(&keeper->wanted, false);
	if (!fr_keeper_round(keeper))
		fr_keeper_want(keeper);
	return atomic_load(&keeper->wanted);
}

static void *run_job(void *argument)
{
	struct fr_keeper *keeper = argument;

	fr_thread_begin("frec-keeper");
	fr_site_enter_own_table(keeper->site);
	fr_profiler_enter(true);
	while (work(keeper) && fr_life_is(FR_SERVED) && !atomic_load(&keeper->winding_up))
		fr_pause_point();
	fr_thread_end();
	atomic_store(&keeper->thread_done, true);
	fr_post(FR_POST_WAKE);
	return NULL;
}

bool fr_keeper_join(struct fr_keeper *keeper, bool must)
{
	if (keeper->has_thread && (must || atomic_load(&keeper->thread_done))) {
		fr_thread_join(keeper->thread);
		keeper->has_thread = false;
	}
	return !keeper->has_thread;
}

static void start_job(struct fr_keeper *keeper)
{
	keeper->has_worked = true;
	atomic_store(&keeper->thread_done, false);
	keeper->has_thread = !fr_seccomp_is_stricter() && !FR_HOOK_VALUE("keeper.no-thread") &&
			     fr_thread_start(&keeper->thread, run_job, keeper) == 0;
	if (!keeper->has_thread)
		work(keeper);
}

static bool has_errand(struct fr_keeper *keeper)
{
	struct fr_errand *errands = keeper->recorder->errands;
	uint32_t ticket;

	return fr_errand_is_due(&errands[FR_ERRAND_RECOVER], &ticket) ||
	       fr_errand_is_due(&errands[FR_ERRAND_INDEX], &ticket);
}

int64_t fr_keeper_tend(struct fr_keeper *keeper)
{
	int64_t now = fr_now(), next;

	if (atomic_load(&keeper->spool->written) >= atomic_load(&keeper->renew_at))
		fr_keeper_want(keeper);
	if (!fr_keeper_join(keeper, false))
		return INT64_MAX;
	if (atomic_load(&keeper->wanted) || has_errand(keeper) ||
	    now >= atomic_load(&keeper->next_due)) {
		start_job(keeper);
		return keeper->has_thread ? INT64_MAX : now;
	}
	next = atomic_load(&keeper->next_due);
	if (!keeper->chunk_used)
		return next;
	if (now < keeper->chunk_used + KEEP_MEMORY_FOR)
		return FR_MIN(next, keeper->chunk_used + KEEP_MEMORY_FOR);
	keeper->chunk_used = 0;
	fr_bytes_free(&keeper->chunk);
	fr_private_heap_trim();
	return next;
}

void fr_keeper_look(struct fr_keeper *keeper, int64_t now)
{
	struct stat status;

	if (keeper->has_thread)
		return;
	/* A cleaner may have removed the directory, and with it the lock. */
	if (now >= keeper->next_election &&
	    (!atomic_load(&keeper->is_caretaker) || fstat(keeper->shared_dir, &status) != 0 ||
	     !status.st_nlink))
		hold_election(keeper, now);
	if (atomic_load(&keeper->is_caretaker) && now >= keeper->earliest_tidy &&
	    fr_keeper_last_change(keeper) != keeper->seen_change) {
		keeper->next_tidy = now;
		fr_keeper_want(keeper);
	}
}
