/* recorder/keeper.c - see recorder.h. The keeper thread: all that may be slow.
 *
 * It compresses sealed chunks, writes triggered dumps, applies retention and updates the index.
 * While the disk is off or failing it keeps the newest chunks in the shadow, and it moves them
 * home when the disk works again. Now and then it recovers the service's dead recordings.
 */
#include "recorder/indexer.h"
#include "recorder/recorder.h"
#include "recorder/threads.h"
#include "repository/recover.h"
#include "repository/retention.h"
#include "repository/store.h"
#include "storage/hook.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#define ROUND_LENGTH (100 * FR_MILLISECOND)
#define RETRY_AFTER FR_SECOND
#define TIDY_EVERY (60 * FR_SECOND)
#define KEEP_MEMORY_FOR FR_SECOND
#define POPULATE_SLICE (256 * FR_KIB)
#define PROBE_SIZE (256 * FR_KIB)
#define PROBE_FILE "probe.tmp"

struct keeper {
	struct fr_recorder *recorder;
	struct fr_site *site;
	struct fr_spool *spool;
	struct fr_folder folder;
	struct fr_indexer indexer;
	struct fr_retention retention;
	struct fr_bytes chunk;
	int64_t chunk_used;
	uint64_t stored;
	bool in_memory;	    /* as last reported */
	bool shadow_in_use; /* it may hold stored chunks */
	int64_t next_probe;
	int64_t next_tidy;
	int64_t next_index;
};

uint64_t fr_keeper_take(struct fr_recorder *recorder, uint64_t last)
{
	uint64_t taken = atomic_load(&recorder->taken);

	while (taken < last)
		if (atomic_compare_exchange_weak(&recorder->taken, &taken, taken + 1))
			return taken + 1;
	return 0;
}

static int disk_error(const struct keeper *keeper)
{
	return atomic_load(&keeper->spool->disk_error);
}

static bool out_of_time(const struct keeper *keeper)
{
	int64_t deadline = atomic_load(&keeper->recorder->stop_by);

	return deadline && fr_now() >= deadline;
}

static void note_at_home(struct keeper *keeper, uint64_t number, enum fr_stage stage, int64_t size)
{
	struct fr_summary summary;

	fr_retention_add(&keeper->retention, number, (uint64_t)size);
	if (fr_summary_read(keeper->chunk.data, keeper->chunk.size, &summary) == 0)
		fr_indexer_add(&keeper->indexer, number, stage, size, &summary);
	else
		keeper->indexer.current = false;
}

/* Compresses a chunk into the home if `homeward`, and else or failing that where it is. Returns
 * the home's error. */
static int store(struct keeper *keeper, uint64_t number, const struct fr_chunk_file *file,
		 bool homeward)
{
	mode_t mode = fr_site_file_mode(keeper->site);
	int err = fr_chunk_load(file, false, &keeper->chunk);
	int64_t size = err;

	keeper->chunk_used = fr_now();
	if (!err && (homeward || file->place == FR_HOME))
		size = fr_chunk_store(&keeper->folder, number, file, &keeper->chunk, FR_HOME, mode);
	if (size > 0) {
		note_at_home(keeper, number, FR_STORED, size);
	} else if (file->place == FR_HOME) {
		/* It stays as it is, for the next scans to find. */
		fr_retention_forget(&keeper->retention);
		keeper->indexer.current = false;
	} else {
		keeper->shadow_in_use = true;
		if (!err && file->stage != FR_STORED)
			fr_chunk_store(&keeper->folder, number, file, &keeper->chunk, FR_SHADOW,
				       mode);
	}
	return err == -EBADMSG ? 0 : (int)FR_MIN(size, 0);
}

/* Returns whether the backlog is empty. */
static bool store_backlog(struct keeper *keeper)
{
	/* Acquire [sealed], pairs with fr_spool_seal(). */
	uint64_t last = atomic_load_explicit(&keeper->spool->sealed, memory_order_acquire), number;
	int64_t deadline = fr_now() + ROUND_LENGTH;
	struct fr_chunk_file file;
	struct stat status;

	/* Opened only now, so that it has the directories that those chunks went to. */
	keeper->folder = fr_site_folder(keeper->site);
	while (fr_now() < deadline && (number = fr_keeper_take(keeper->recorder, last))) {
		keeper->stored = number;
		if (fr_chunk_find(&keeper->folder, number, FR_OPEN, &file))
			continue;
		FR_HOOK("keeper.storing");
		store(keeper, number, &file, !disk_error(keeper));
		if (fstat(file.fd, &status) == 0)
			atomic_fetch_sub(&keeper->spool->backlog, status.st_size);
		close(file.fd);
	}
	if (atomic_load(&keeper->recorder->taken) < last)
		return false;
	/* Chunks that a cleaner took were never subtracted. */
	if (atomic_load(&keeper->spool->sealed) == last)
		atomic_store(&keeper->spool->backlog, 0);
	return true;
}

static int probe_disk(const struct keeper *keeper)
{
	int home = keeper->folder.dirs[FR_HOME], fd = fr_create_at(home, PROBE_FILE, 0600);
	void *zeros = fr_pages_alloc(PROBE_SIZE);
	int err = fd < 0 ? fd : zeros ? fr_write_at(fd, zeros, PROBE_SIZE, 0) : -ENOMEM;

	fr_pages_free(zeros, PROBE_SIZE);
	if (fd >= 0) {
		close(fd);
		unlinkat(home, PROBE_FILE, 0);
	}
	return err;
}

/* Moves the shadow's chunks home if the disk takes them, and trims the rest to `history`. */
static void tend_shadow(struct keeper *keeper, bool try_disk)
{
	struct fr_folder shadow = { { keeper->folder.dirs[FR_SHADOW], -1 } };
	int err = try_disk ? probe_disk(keeper) : -EAGAIN, failed = disk_error(keeper);
	/* A quarter is the open chunk's. */
	int64_t room = fr_limit(keeper->recorder, FR_KEY_HISTORY) / 4 * 3 -
		       atomic_load(&keeper->spool->backlog);
	struct fr_bytes list = { 0 };
	struct fr_chunk_file file;
	struct stat status;
	uint64_t *numbers;
	size_t count, moved = 0;

	fr_chunk_numbers(&shadow, FR_SEALED, &list);
	numbers = (uint64_t *)list.data;
	for (count = list.size / sizeof(*numbers); count && numbers[count - 1] > keeper->stored;)
		count--;
	for (; moved < count && !err; moved += !err) {
		if (fr_chunk_find(&shadow, numbers[moved], FR_SEALED, &file))
			continue;
		err = store(keeper, numbers[moved], &file, true);
		close(file.fd);
	}
	for (size_t i = count; i-- > moved;) {
		if (!fr_chunk_find(&shadow, numbers[i], FR_SEALED, &file) &&
		    !fstat(file.fd, &status))
			room -= status.st_size;
		fr_close(file.fd);
		if (room < 0 && i + 1 < count)
			fr_chunk_remove(&shadow, numbers[i]);
	}
	keeper->shadow_in_use = moved < count || list.failed;
	fr_bytes_free(&list);
	if (!err && failed < 0)
		atomic_compare_exchange_strong(&keeper->spool->disk_error, &failed, 0);
}

static void follow_disk(struct keeper *keeper, bool last_round)
{
	int64_t now = fr_now();
	bool try_disk =
		disk_error(keeper) != FR_DISK_OFF && (last_round || now >= keeper->next_probe);

	if (!keeper->in_memory && disk_error(keeper) < 0) {
		keeper->in_memory = true;
		fr_problem(disk_error(keeper),
			   "the disk cannot be written, so chunks stay in memory");
	}
	if (try_disk && (keeper->in_memory || keeper->shadow_in_use)) {
		keeper->next_probe =
			now + FR_MIN(RETRY_AFTER, fr_limit(keeper->recorder, FR_KEY_FLUSH));
		tend_shadow(keeper, true);
	} else if (keeper->shadow_in_use) {
		tend_shadow(keeper, false);
	}
	if (keeper->in_memory && !disk_error(keeper)) {
		keeper->in_memory = false;
		fr_problem(0, "the disk can be written again");
	}
}

static void write_dump(struct keeper *keeper)
{
	struct fr_recorder *recorder = keeper->recorder;
	const char *kind = atomic_load(&recorder->dump_kind);
	const struct fr_identity *identity = &keeper->site->identity;
	struct fr_folder folder;
	int dumps, err;

	if (!kind)
		return;
	dumps = fr_site_open(keeper->site, FR_DIR_DUMPS);
	folder = fr_site_folder(keeper->site);
	err = fr_dump_save(&folder, &recorder->dump, dumps,
			   fr_dump_name(kind, identity->id, recorder->dump.last).text,
			   fr_identity_steady_now(identity));
	fr_folder_close(&folder);
	fr_close(dumps);
	if (err)
		fr_problem(err, "a triggered dump could not be written");
	atomic_store(&recorder->dump_kind, NULL);
	fr_retention_forget(&keeper->retention);
	keeper->indexer.must_sync = true;
}

static void tidy(struct keeper *keeper)
{
	const struct fr_identity *identity = &keeper->site->identity;
	struct fr_recovery recovery = { .path = identity->repository, .arenas = identity->arenas };
	int repository = fr_site_open(keeper->site, FR_DIR_REPOSITORY);

	if (repository >= 0 || repository == -ENOENT)
		fr_recover(repository, &recovery);
	fr_close(repository);
	fr_retention_forget(&keeper->retention);
	keeper->indexer.must_sync = true;
	keeper->next_tidy = fr_now() + TIDY_EVERY;
}

static void apply_retention(struct keeper *keeper)
{
	struct fr_retention_run run = {
		.site = keeper->site,
		.max_size = (uint64_t)fr_limit(keeper->recorder, FR_KEY_MAX_SIZE),
		.max_age = fr_limit(keeper->recorder, FR_KEY_MAX_AGE),
		.stored = keeper->stored,
		.backlog = (uint64_t)FR_MAX(atomic_load(&keeper->spool->backlog), 0),
		.removed = fr_indexer_remove,
		.context = &keeper->indexer,
	};

	/* A backlog shrinks as it is compressed, and must not push all the history out first. */
	run.backlog = FR_MIN(run.backlog, run.max_size / 2);
	fr_retention_apply(&keeper->retention, &run);
}

static void update_index(struct keeper *keeper, bool urgent)
{
	int err;

	if (!urgent && fr_now() < keeper->next_index)
		return;
	err = fr_indexer_flush(&keeper->indexer);
	keeper->next_index = err ? fr_now() + RETRY_AFTER : 0;
	/* With the disk off there may be no repository yet. */
	atomic_store(&keeper->recorder->index_error, err == -ENOENT ? 0 : err);
}

/* Returns whether all is done. */
static bool do_round(struct keeper *keeper, bool last_round)
{
	struct fr_errand *settle = &keeper->recorder->settle;
	uint32_t ticket = atomic_load(&settle->asked);
	bool done;

	write_dump(keeper);
	done = store_backlog(keeper);
	follow_disk(keeper, last_round);
	fr_folder_close(&keeper->folder);
	if (fr_now() >= keeper->next_tidy && (done || fr_now() >= keeper->next_tidy + FR_SECOND))
		tidy(keeper);
	apply_retention(keeper);
	if (!last_round)
		update_index(keeper, done && ticket != atomic_load(&settle->done));
	if (done)
		fr_errand_finish(settle, ticket, atomic_load(&keeper->recorder->index_error));
	if (fr_now() - keeper->chunk_used >= KEEP_MEMORY_FOR)
		fr_bytes_free(&keeper->chunk);
	return done;
}

static int64_t next_deadline(struct keeper *keeper)
{
	int64_t now = fr_now(), age = fr_limit(keeper->recorder, FR_KEY_MAX_AGE);
	int64_t next = FR_MIN(keeper->next_tidy, now + FR_MAX(age / 8, 10 * FR_MILLISECOND));

	if (keeper->chunk.data)
		next = FR_MIN(next, keeper->chunk_used + KEEP_MEMORY_FOR);
	if (keeper->in_memory || (keeper->shadow_in_use && disk_error(keeper) != FR_DISK_OFF))
		next = FR_MIN(next, keeper->next_probe);
	if (atomic_load(&keeper->recorder->index_error) == -EBUSY)
		next = FR_MIN(next, keeper->next_index);
	return next;
}

/* What is not finished here stays marked for recovery. */
static void finish(struct keeper *keeper)
{
	struct fr_site *site = keeper->site;
	bool complete = false, disk_off = disk_error(keeper) == FR_DISK_OFF;
	struct fr_bytes left = { 0 };
	int home;

	do
		complete = !disk_off && do_round(keeper, true);
	while (!complete && !disk_off && !out_of_time(keeper));
	write_dump(keeper);
	home = fr_site_open(site, FR_DIR_HOME);
	if (!keeper->recorder->result && (disk_off || (complete && !keeper->shadow_in_use))) {
		fr_site_remove(site, FR_SHADOW);
		fr_chunk_numbers(&(struct fr_folder){ { -1, home } }, FR_OPEN, &left);
		if (left.size || left.failed)
			fr_identity_end(home, FR_STOPPED);
		else
			fr_site_remove(site, FR_HOME);
	}
	fr_close(home);
	fr_bytes_free(&left);
	keeper->indexer.must_sync = true;
	update_index(keeper, true);
}

/* Spares emitters a page fault for each 4 KiB of their first round; needs Linux 5.14. In slices,
 * since the host's mmap() waits meanwhile. */
static void populate(struct fr_recorder *recorder)
{
	const struct fr_arena *arena = &recorder->site.arena;

	for (size_t done = 0; done < arena->size && !atomic_load(&recorder->stop_by);
	     done += POPULATE_SLICE)
		madvise((char *)arena->header + done, FR_MIN(POPULATE_SLICE, arena->size - done),
			MADV_POPULATE_WRITE);
}

void *fr_keeper_run(void *argument)
{
	struct fr_recorder *recorder = argument;
	struct keeper keeper = {
		.recorder = recorder,
		.site = &recorder->site,
		.spool = &recorder->spool,
		.indexer = { .site = &recorder->site },
		.next_tidy = fr_now(),
	};

	fr_thread_introduce("frec-keeper");
	populate(recorder);
	while (!atomic_load(&recorder->keeper_must_end))
		if (do_round(&keeper, false))
			fr_postbox_take(&recorder->keeper_box, next_deadline(&keeper));
	finish(&keeper);
	fr_retention_free(&keeper.retention);
	fr_bytes_free(&keeper.chunk);
	return NULL;
}
