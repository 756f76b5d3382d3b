/* recorder/keeper.c - see keeper.h. One round of the keeper's work, and a recording's last. */
#include "recorder/keeper.h"

#include "repository/recover.h"
#include "repository/store.h"
#include "storage/hook.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#define ROUND_LENGTH (100 * FR_MILLISECOND)
#define RETRY_AFTER FR_SECOND
#define TIDY_EVERY (60 * FR_SECOND)
/* Where other processes record too, since any of them may be killed. */
#define TIDY_SHARED_EVERY (10 * FR_SECOND)
/* Tidying that others' changes bring on takes at most this part of the time. */
#define TIDY_SHARE 200
/* A larger backlog of sealed chunks is packed loosely, or it would hold up the drain. */
#define HURRY_ABOVE ((int64_t)(32 * FR_MIB))
#define BUSY_WITHIN (2 * FR_SECOND)

/* Takes the oldest chunk, up to `last`, out of the backlog. Returns its number or 0. */
static uint64_t take(struct fr_keeper *keeper, uint64_t last)
{
	uint64_t taken = atomic_load(&keeper->taken);

	while (taken < last)
		if (atomic_compare_exchange_weak(&keeper->taken, &taken, taken + 1))
			return taken + 1;
	return 0;
}

void fr_keeper_order_dump(struct fr_keeper *keeper, const char *kind, struct fr_history history)
{
	keeper->dump = history;
	atomic_store(&keeper->dump_kind, kind);
	fr_keeper_want(keeper);
}

static uint64_t backlog(const struct fr_keeper *keeper)
{
	return (uint64_t)FR_MAX(atomic_load(&keeper->spool->backlog), 0);
}

/* Our part of the budget that chunks now go to. */
static uint64_t share(struct fr_keeper *keeper)
{
	return (uint64_t)fr_limit(keeper->recorder,
				  fr_keeper_disk_error(keeper) ? FR_KEY_HISTORY : FR_KEY_MAX_SIZE) /
	       atomic_load(&keeper->sharers);
}

/* Only a drain that was forced, by a dump or a stop, gets this far ahead. */
void fr_keeper_bound_backlog(struct fr_keeper *keeper)
{
	uint64_t sealed = atomic_load(&keeper->spool->sealed), oldest;

	while (backlog(keeper) > share(keeper) && sealed && (oldest = take(keeper, sealed - 1))) {
		struct fr_folder folder = fr_site_folder(keeper->site);

		fr_count_dropped(keeper->recorder, &folder, oldest);
		atomic_fetch_sub(&keeper->spool->backlog,
				 (int64_t)fr_chunk_remove(&folder, oldest));
		fr_folder_close(&folder);
	}
}

static void note_removal(void *context, const char *id, uint64_t number)
{
	struct fr_keeper *keeper = context;

	if (!*id)
		fr_problem(0, "an old dump was removed, to keep to max-size or max-age");
	fr_indexer_remove(&keeper->indexer, id, number);
}

static void rate_writing(struct fr_keeper *keeper, uint64_t written, uint64_t chunk_size)
{
	int64_t now = fr_now();

	if (written - keeper->written_before < chunk_size && now - keeper->rated_at < BUSY_WITHIN)
		return;
	keeper->busy = now - keeper->rated_at < BUSY_WITHIN;
	keeper->written_before = written;
	keeper->rated_at = now;
}

/* Makes room, and lets the drain use it. While the backlog is large the drain must wait, and the
 * threads that flood the arena lose their oldest events there. */
static void apply_retention(struct fr_keeper *keeper)
{
	struct fr_recorder *recorder = keeper->recorder;
	struct fr_spool *spool = keeper->spool;
	uint64_t written = atomic_load(&spool->written), grant, half;
	struct fr_retention_run run = {
		.site = keeper->site,
		.max_size = (uint64_t)fr_limit(recorder, FR_KEY_MAX_SIZE),
		.max_age = fr_limit(recorder, FR_KEY_MAX_AGE),
		.chunk_size = (uint64_t)fr_limit(recorder, FR_KEY_CHUNK_SIZE),
		.stored = keeper->stored,
		.ending = !fr_life_is(FR_RECORDING) || atomic_load(&keeper->winding_up),
		.removed = note_removal,
		.context = keeper,
	};
	uint64_t chunk_size =
		fr_retention_chunk_size(run.chunk_size, run.max_size, keeper->retention.live);

	rate_writing(keeper, written, chunk_size);
	run.busy = keeper->busy && !run.ending && !fr_keeper_disk_error(keeper);
	if (!fr_keeper_disk_error(keeper))
		run.unstored = backlog(keeper) + atomic_load(&spool->open_size);
	/* While a chunk is compressed, it is there twice. */
	if (run.busy)
		run.unstored += chunk_size;
	/* A backlog shrinks as it is compressed, and must not push the dumps out first. */
	run.unstored = FR_MIN(run.unstored, run.max_size / 4 * 3);
	grant = fr_retention_apply(&keeper->retention, &run);
	if (!fr_keeper_disk_error(keeper))
		atomic_store(&keeper->sharers, keeper->retention.live);
	half = share(keeper) / 2;
	grant = FR_MIN(fr_keeper_disk_error(keeper) ? half : grant,
		       half - FR_MIN(backlog(keeper), half));
	atomic_store(&keeper->renew_at, written + grant / 2 + 1);
	if (atomic_exchange(&spool->allowed, written + grant) <= atomic_load(&spool->written))
		fr_post(FR_POST_WAKE);
}

static void note_at_home(struct fr_keeper *keeper, uint64_t number, int64_t size)
{
	struct fr_summary summary;

	fr_retention_add(&keeper->retention, number, (uint64_t)size);
	if (fr_summary_read(keeper->chunk.data, keeper->chunk.size, &summary) == 0)
		fr_indexer_add(&keeper->indexer, number, size, &summary);
	else
		keeper->indexer.current = false;
}

int fr_keeper_store(struct fr_keeper *keeper, uint64_t number, const struct fr_chunk_file *file,
		    bool homeward)
{
	mode_t mode = fr_site_file_mode(keeper->site);
	bool hurry = atomic_load(&keeper->spool->backlog) > HURRY_ABOVE;
	int err = fr_chunk_load(file, false, &keeper->chunk);
	int64_t size = err;

	/* A child would keep it for as long as it lives. */
	madvise(keeper->chunk.data, keeper->chunk.capacity, MADV_DONTFORK);
	if (!err && (homeward || file->place == FR_HOME))
		size = fr_chunk_store(&keeper->folder, number, file, &keeper->chunk, FR_HOME, mode,
				      hurry);
	if (size > 0) {
		note_at_home(keeper, number, size);
	} else if (file->place == FR_HOME) {
		/* It stays as it is, for the next scans to find. */
		fr_retention_forget(&keeper->retention);
		keeper->indexer.current = false;
	} else if (!err && file->stage != FR_STORED) {
		fr_chunk_store(&keeper->folder, number, file, &keeper->chunk, FR_SHADOW, mode,
			       hurry);
	}
	return size > 0 || err == -EBADMSG ? 0 : size ? (int)size : -EAGAIN;
}

/* Returns whether the backlog is empty. */
static bool store_backlog(struct fr_keeper *keeper)
{
	/* Acquire [sealed], pairs with fr_spool_seal(). */
	uint64_t last = atomic_load_explicit(&keeper->spool->sealed, memory_order_acquire), number;
	int64_t deadline = fr_now() + ROUND_LENGTH;
	struct fr_chunk_file file;
	struct stat status;

	/* Threads that emit on must not hold the exit up. */
	if (atomic_load(&keeper->winding_up))
		last = FR_MIN(last, atomic_load(&keeper->wind_up_to));
	/* Opened only now, so that it has the directories that those chunks went to. */
	keeper->folder = fr_site_folder(keeper->site);
	while (fr_now() < deadline && (number = take(keeper, last))) {
		FR_HOOK("keeper.storing");
		if (fr_chunk_find(&keeper->folder, number, FR_OPEN, &file) ||
		    fr_keeper_store(keeper, number, &file, !fr_keeper_disk_error(keeper)))
			fr_bytes_append(&keeper->homeless, &number, sizeof(number));
		keeper->stored = number;
		if (file.fd >= 0 && fstat(file.fd, &status) == 0)
			atomic_fetch_sub(&keeper->spool->backlog, status.st_size);
		fr_close(file.fd);
		if (fr_keeper_disk_error(keeper))
			break;
		if (number < last)
			apply_retention(keeper);
	}
	if (atomic_load(&keeper->taken) < last)
		return false;
	/* Chunks that a cleaner took were never subtracted. */
	if (atomic_load(&keeper->spool->sealed) == last)
		atomic_store(&keeper->spool->backlog, 0);
	return true;
}

static void write_dump(struct fr_keeper *keeper)
{
	const char *kind = atomic_load(&keeper->dump_kind);
	const struct fr_identity *identity = &keeper->site->identity;
	struct fr_folder folder;
	int dumps, err;

	if (!kind)
		return;
	dumps = fr_site_open(keeper->site, FR_DIR_DUMPS);
	folder = fr_site_folder(keeper->site);
	err = fr_dump_save(&folder, &keeper->dump, dumps,
			   fr_dump_name(kind, identity->id, keeper->dump.last).text,
			   fr_identity_steady_now(identity));
	fr_folder_close(&folder);
	fr_close(dumps);
	if (err)
		fr_problem(err, "a triggered dump could not be written");
	atomic_store(&keeper->dump_kind, NULL);
	fr_retention_forget(&keeper->retention);
	keeper->indexer.must_sync = true;
}

int64_t fr_keeper_last_change(const struct fr_keeper *keeper)
{
	struct stat status;
	int64_t last = fstat(keeper->shared_dir, &status) ? 0 : fr_modified_ns(&status);

	if (fstatat(keeper->shared_dir, FR_WORKERS_DIR, &status, AT_SYMLINK_NOFOLLOW) == 0)
		last = FR_MAX(last, fr_modified_ns(&status));
	return last;
}

/* Tells the caretakers that there is something for them to do. */
static void touch_shared_dir(const struct fr_keeper *keeper)
{
	int dir = fr_site_open(keeper->site,
			       keeper->site->is_worker ? FR_DIR_WORKERS : FR_DIR_REPOSITORY);

	futimens(dir, NULL);
	fr_close(dir);
}

static void recover(struct fr_keeper *keeper)
{
	const struct fr_identity *identity = &keeper->site->identity;
	struct fr_recovery recovery = { .path = identity->repository,
					.arenas = identity->arenas,
					.also_others = true };
	int repository = fr_site_open(keeper->site, FR_DIR_REPOSITORY);

	keeper->seen_change = fr_keeper_last_change(keeper);
	if (repository >= 0 || repository == -ENOENT)
		fr_recover(repository, &recovery);
	fr_close(repository);
	fr_retention_forget(&keeper->retention);
	keeper->indexer.must_sync = true;
}

void fr_keeper_update_index(struct fr_keeper *keeper, bool urgent)
{
	bool seen = keeper->seen_change == fr_keeper_last_change(keeper);
	int err;

	if (!urgent && fr_now() < keeper->next_index)
		return;
	err = fr_indexer_flush(&keeper->indexer);
	keeper->next_index = err ? fr_now() + RETRY_AFTER : 0;
	/* With the disk off there may be no repository yet. */
	atomic_store(&keeper->recorder->index_error, err == -ENOENT ? 0 : err);
	/* The index's journal is no news. */
	if (seen)
		keeper->seen_change = fr_keeper_last_change(keeper);
}

static int64_t next_due(struct fr_keeper *keeper)
{
	int64_t age = fr_limit(keeper->recorder, FR_KEY_MAX_AGE), next = INT64_MAX;

	if (atomic_load(&keeper->is_caretaker))
		next = FR_MIN(keeper->next_tidy, fr_now() + FR_MAX(age / 8, 10 * FR_MILLISECOND));
	if (atomic_load(&keeper->recorder->index_error) == -EBUSY)
		next = FR_MIN(next, keeper->next_index);
	return next;
}

/* Returns whether the backlog is empty. */
static bool store_and_trim(struct fr_keeper *keeper, bool last_round, int64_t *next)
{
	uint64_t stored = keeper->stored;
	bool done;

	write_dump(keeper);
	apply_retention(keeper);
	done = store_backlog(keeper);
	*next = fr_keeper_follow_disk(keeper, last_round);
	fr_folder_close(&keeper->folder);
	if (keeper->stored != stored || last_round)
		apply_retention(keeper);
	/* Only root's processes can make room outside the workers' directory. */
	if (keeper->stored != stored && keeper->site->is_worker)
		touch_shared_dir(keeper);
	return done;
}

bool fr_keeper_round(struct fr_keeper *keeper)
{
	struct fr_errand *errands = keeper->recorder->errands;
	int64_t began = fr_clock_read(CLOCK_THREAD_CPUTIME_ID), next;
	uint32_t recovery_ticket, index_ticket;
	bool winding_up = atomic_load(&keeper->winding_up), done;
	bool asked = fr_errand_is_due(&errands[FR_ERRAND_RECOVER], &recovery_ticket);
	bool urgent = fr_errand_is_due(&errands[FR_ERRAND_INDEX], &index_ticket);
	bool tidy = atomic_load(&keeper->is_caretaker) && (asked || fr_now() >= keeper->next_tidy);

	if (tidy) {
		recover(keeper);
		apply_retention(keeper);
	}
	fr_errand_finish(&errands[FR_ERRAND_RECOVER], recovery_ticket, 0);
	done = store_and_trim(keeper, winding_up, &next);
	keeper->indexer.is_stopping = winding_up && done && keeper->stored;
	if (!winding_up || done)
		fr_keeper_update_index(keeper, done && urgent);
	if (done)
		fr_errand_finish(&errands[FR_ERRAND_INDEX], index_ticket,
				 atomic_load(&keeper->recorder->index_error));
	keeper->chunk_used = fr_now();
	if (tidy) {
		keeper->earliest_tidy =
			fr_now() + TIDY_SHARE * (fr_clock_read(CLOCK_THREAD_CPUTIME_ID) - began);
		keeper->next_tidy =
			fr_now() + (keeper->retention.live > 1 ? TIDY_SHARED_EVERY : TIDY_EVERY);
	}
	atomic_store(&keeper->next_due, FR_MIN(next, next_due(keeper)));
	return done;
}

static bool is_kept(const struct fr_keeper *keeper)
{
	return fr_keeper_disk_error(keeper) != FR_DISK_OFF &&
	       !atomic_load(&keeper->recorder->unwanted);
}

void fr_keeper_store_the_rest(struct fr_keeper *keeper)
{
	int64_t unused;

	if (is_kept(keeper) && atomic_load(&keeper->is_caretaker))
		recover(keeper);
	while (is_kept(keeper) && !store_and_trim(keeper, true, &unused) &&
	       fr_now() < keeper->recorder->stop_by)
		;
	write_dump(keeper);
	keeper->indexer.is_stopping = false;
	keeper->indexer.must_sync = true;
}

/* Whether the directory has chunks before that stage. In doubt, yes. */
static bool has_chunks(int dir, enum fr_stage before)
{
	struct fr_listing listing;
	const char *name;
	uint64_t number;
	bool found;

	fr_listing_open(&listing, dir);
	found = listing.fd < 0 && listing.fd != -ENOENT;
	while ((name = fr_listing_next(&listing))) {
		int stage = fr_chunk_parse_name(name, &number);

		found |= stage >= 0 && (stage < (int)before || stage == FR_PARTIAL);
	}
	return found;
}

void fr_keeper_mark_ended(struct fr_keeper *keeper)
{
	struct fr_site *site = keeper->site;
	struct fr_folder folder = fr_site_folder(site);
	bool kept = is_kept(keeper) && atomic_load(&keeper->spool->sealed);
	bool in_shadow = kept && has_chunks(folder.dirs[FR_SHADOW], FR_STAGES);

	if (!in_shadow)
		fr_shadow_remove(site->identity.arenas, site->identity.id, folder.dirs[FR_SHADOW]);
	if (!kept)
		fr_site_remove(site, FR_HOME);
	else if (!in_shadow && !has_chunks(folder.dirs[FR_HOME], FR_STORED))
		fr_identity_end(folder.dirs[FR_HOME], FR_STOPPED);
	else
		touch_shared_dir(keeper);
	fr_folder_close(&folder);
}
