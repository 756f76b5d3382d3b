/* recorder/keeper.c - see recorder.h. The keeper thread: all that may be slow.
 *
 * It compresses sealed chunks, writes triggered dumps, applies retention and updates the index.
 * While the disk is off or failing it keeps the newest chunks in the shadow, and it moves them
 * home when the disk works again. Now and then it recovers the service's dead recordings.
 */
#include "recorder/indexer.h"
#include "recorder/park.h"
#include "recorder/threads.h"
#include "repository/recover.h"
#include "repository/retention.h"
#include "repository/store.h"
#include "storage/hook.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#define ROUND_LENGTH (100 * FR_MILLISECOND)
#define RETRY_AFTER FR_SECOND
#define TIDY_EVERY (60 * FR_SECOND)
#define KEEP_MEMORY_FOR FR_SECOND
/* A larger backlog of sealed chunks is packed loosely, or it would grow until some are dropped. */
#define HURRY_ABOVE ((int64_t)(32 * FR_MIB))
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
	bool in_memory;		  /* as last reported */
	bool sparing;		  /* some history, for a reader */
	struct fr_bytes homeless; /* numbers of the chunks that are not yet stored at home */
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

void fr_keeper_order_dump(struct fr_recorder *recorder, const char *kind, struct fr_history history)
{
	recorder->dump = history;
	atomic_store(&recorder->dump_kind, kind);
	fr_post(&recorder->keeper_box, FR_POST_WAKE);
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

static void note_at_home(struct keeper *keeper, uint64_t number, int64_t size)
{
	struct fr_summary summary;

	fr_retention_add(&keeper->retention, number, (uint64_t)size);
	if (fr_summary_read(keeper->chunk.data, keeper->chunk.size, &summary) == 0)
		fr_indexer_add(&keeper->indexer, number, size, &summary);
	else
		keeper->indexer.current = false;
}

/* Compresses a chunk into the home if `homeward`, and else or failing that where it is. Returns 0
 * if there is no more to do for it. */
static int store(struct keeper *keeper, uint64_t number, const struct fr_chunk_file *file,
		 bool homeward)
{
	mode_t mode = fr_site_file_mode(keeper->site);
	bool hurry = atomic_load(&keeper->spool->backlog) > HURRY_ABOVE;
	int err = fr_chunk_load(file, false, &keeper->chunk);
	int64_t size = err;

	keeper->chunk_used = fr_now();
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

/* The recorder thread has dropped those that were taken in between. */
static void note_gap(uint64_t before, uint64_t after)
{
	char text[128];

	if (after == before + 1)
		return;
	snprintf(text, sizeof(text),
		 "compression fell behind, so chunks %" PRIu64 " to %" PRIu64 " were removed",
		 before + 1, after - 1);
	fr_problem(0, text);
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
		note_gap(keeper->stored, number);
		keeper->stored = number;
		FR_HOOK("keeper.storing");
		if (fr_chunk_find(&keeper->folder, number, FR_OPEN, &file) ||
		    store(keeper, number, &file, !disk_error(keeper)))
			fr_bytes_append(&keeper->homeless, &number, sizeof(number));
		if (file.fd >= 0 && fstat(file.fd, &status) == 0)
			atomic_fetch_sub(&keeper->spool->backlog, status.st_size);
		fr_close(file.fd);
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

/* Stores the homeless chunks if the disk takes them. Returns whether none is left. */
static bool bring_home(struct keeper *keeper)
{
	uint64_t *numbers = (uint64_t *)keeper->homeless.data;
	size_t count = keeper->homeless.size / sizeof(*numbers);
	int err = probe_disk(keeper);

	for (size_t i = 0; i < count && !err; i++) {
		struct fr_chunk_file file;

		err = fr_chunk_find(&keeper->folder, numbers[i], FR_OPEN, &file);
		if (!err && file.place == FR_HOME)
			fr_retention_forget(&keeper->retention); /* It has counted the old file. */
		err = err == -ENOENT ? 0 : err ? err : store(keeper, numbers[i], &file, true);
		fr_close(file.fd);
		if (!err)
			numbers[i] = 0;
	}
	return !err;
}

/* Keeps the newest `history` of those in the shadow, and forgets the ones that are gone. While a
 * reader has pinned them it keeps half as much again, or a dump would get a gap. */
static void trim_homeless(struct keeper *keeper)
{
	uint64_t *numbers = (uint64_t *)keeper->homeless.data;
	size_t count = keeper->homeless.size / sizeof(*numbers), first = count;
	int64_t history = fr_limit(keeper->recorder, FR_KEY_HISTORY);
	/* A quarter is the open chunk's. */
	int64_t room = history / 4 * 3 - atomic_load(&keeper->spool->backlog);
	int shadow = keeper->folder.dirs[FR_SHADOW];
	bool over = false;

	keeper->sparing = false;
	for (size_t i = count; i-- > 0;) {
		struct fr_chunk_file file = { .fd = -1 };
		int err = numbers[i] ? fr_chunk_find(&keeper->folder, numbers[i], FR_OPEN, &file)
				     : -ENOENT;
		bool in_shadow = !err && file.place == FR_SHADOW;
		struct stat status;

		if (in_shadow && fstat(file.fd, &status) == 0)
			room -= status.st_size;
		fr_close(file.fd);
		if (room < 0 && !over) {
			over = true;
			keeper->sparing = !fr_bar_readers(shadow);
			room += keeper->sparing ? history / 2 : 0;
		}
		if (in_shadow && room < 0 && first < count)
			fr_chunk_remove(&keeper->folder, numbers[i]);
		else if (err != -ENOENT)
			numbers[--first] = numbers[i];
	}
	if (over)
		fr_admit_readers(shadow);
	keeper->homeless.size = (count - first) * sizeof(*numbers);
	if (first)
		memmove(numbers, numbers + first, keeper->homeless.size);
}

static bool wants_disk(const struct keeper *keeper)
{
	return disk_error(keeper) != FR_DISK_OFF && (keeper->in_memory || keeper->homeless.size);
}

static void follow_disk(struct keeper *keeper, bool last_round)
{
	int failed = disk_error(keeper);
	int64_t now = fr_now();

	if (!keeper->in_memory && failed < 0) {
		keeper->in_memory = true;
		fr_problem(failed, "the disk cannot be written, so chunks stay in memory");
	}
	if (wants_disk(keeper) && (last_round || now >= keeper->next_probe)) {
		keeper->next_probe =
			now + FR_MIN(RETRY_AFTER, FR_MAX(fr_limit(keeper->recorder, FR_KEY_FLUSH),
							 ROUND_LENGTH));
		if (bring_home(keeper) && failed < 0) {
			atomic_store(&keeper->spool->disk_error, 0);
			keeper->in_memory = false;
			fr_problem(0, "the disk can be written again");
		}
	}
	trim_homeless(keeper);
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
	if (wants_disk(keeper))
		next = FR_MIN(next, keeper->next_probe);
	if (keeper->sparing)
		next = FR_MIN(next, now + ROUND_LENGTH);
	if (atomic_load(&keeper->recorder->index_error) == -EBUSY)
		next = FR_MIN(next, keeper->next_index);
	return next;
}

/* Whether every chunk is compressed and at home. In doubt, no. */
static bool all_stored(const struct fr_site *site)
{
	struct fr_folder folder = fr_site_folder(site);
	struct fr_listing listing;
	bool stored = true;
	const char *name;
	uint64_t number;

	for (int place = 0; place < FR_PLACES; place++) {
		fr_listing_open(&listing, folder.dirs[place]);
		stored &= listing.fd >= 0 || listing.fd == -ENOENT;
		while ((name = fr_listing_next(&listing))) {
			int stage = fr_chunk_parse_name(name, &number);

			stored &= stage < 0 || (place == FR_HOME && stage == FR_STORED);
		}
	}
	fr_folder_close(&folder);
	return stored;
}

/* What is not finished here stays marked for recovery. */
static void finish(struct keeper *keeper)
{
	struct fr_site *site = keeper->site;
	bool complete = false,
	     unkept = disk_error(keeper) == FR_DISK_OFF || atomic_load(&keeper->recorder->unwanted);
	int home;

	do
		complete = !unkept && do_round(keeper, true);
	while (!complete && !unkept && !out_of_time(keeper));
	write_dump(keeper);
	home = fr_site_open(site, FR_DIR_HOME);
	if (!keeper->recorder->result && (unkept || (complete && all_stored(site)))) {
		fr_site_remove(site, FR_SHADOW);
		if (atomic_load(&keeper->spool->sealed) && !unkept)
			fr_identity_end(home, FR_STOPPED);
		else
			fr_site_remove(site, FR_HOME);
	}
	fr_close(home);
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

	atomic_store(&recorder->tids[FR_KEEPER_THREAD], gettid());
	fr_thread_introduce("frec-keeper");
	populate(recorder);
	while (!atomic_load(&recorder->keeper_must_end)) {
		if (do_round(&keeper, false))
			fr_postbox_take(&recorder->keeper_box, next_deadline(&keeper));
		fr_park_point();
	}
	finish(&keeper);
	fr_retention_free(&keeper.retention);
	fr_bytes_free(&keeper.chunk);
	fr_bytes_free(&keeper.homeless);
	return NULL;
}
