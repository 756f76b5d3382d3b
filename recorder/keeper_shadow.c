/* recorder/keeper_shadow.c - see keeper.h. Chunks that cannot or should not go to disk. */
#include "recorder/keeper.h"

#include "checkpoint/registry.h"
#include "repository/shadows.h"
#include "repository/store.h"

#include <errno.h>
#include <unistd.h>

#define RETRY_AFTER FR_SECOND
#define RETRY_AFTER_MIN (100 * FR_MILLISECOND)
#define PROBE_SIZE (256 * FR_KIB)
#define PROBE_FILE "probe.tmp"

/* As in a record. False for what no thread emitted. */
static bool find_type(const char *name, uint32_t *type)
{
	for (*type = 0; fr_registry_event(*type); ++*type)
		if (!strcmp(fr_registry_event(*type)->type->names, name))
			return true;
	for (enum fr_type_id id = FR_ID_RECORDING; id <= FR_ID_LAST_EMITTED; id++) {
		*type = id | FR_RECORD_BUILT_IN;
		if (!strcmp(fr_declaration_of(id)->name, name))
			return id >= FR_ID_CPU_SAMPLE;
	}
	*type = FR_TYPE_UNKNOWN;
	return true;
}

static void count_summary(struct fr_recorder *recorder, const struct fr_summary *summary)
{
	struct fr_loss *losses = recorder->site.arena.header->losses;
	int64_t offset = fr_clock_wall_offset();
	uint64_t from = fr_ticks_at(FR_MAX(summary->start_ns - offset, 1));
	uint64_t to = fr_ticks_at(FR_MAX(summary->end_ns - offset, 1));
	struct fr_loss_kind kind = FR_LOSS_OF_ANY_TYPE(FR_LOSS_NO_SPACE);

	/* What the chunk said was lost would otherwise be forgotten with it. */
	if (summary->lost > 0)
		fr_loss_add(losses, NULL, kind, (uint64_t)summary->lost, from, to);
	for (size_t i = 0; i < summary->type_count; i++)
		if (find_type(summary->types[i].name, &kind.type))
			fr_loss_add(losses, NULL, kind, (uint64_t)summary->types[i].count, from,
				    to);
}

void fr_count_dropped(void *recorder, const struct fr_folder *folder, uint64_t number)
{
	struct fr_chunk_file file = { .fd = -1 };
	struct fr_bytes chunk = { 0 };
	struct fr_summary summary;

	if (!fr_chunk_find(folder, number, FR_OPEN, &file) && !fr_chunk_load(&file, true, &chunk) &&
	    !fr_summary_read(chunk.data, chunk.size, &summary)) {
		count_summary(recorder, &summary);
		fr_summary_free(&summary);
	}
	fr_close(file.fd);
	fr_bytes_free(&chunk);
}

static int probe_disk(const struct fr_keeper *keeper)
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
static bool bring_home(struct fr_keeper *keeper)
{
	uint64_t *numbers = (uint64_t *)keeper->homeless.data;
	size_t count = keeper->homeless.size / sizeof(*numbers);
	int err = probe_disk(keeper);

	for (size_t i = 0; i < count && !err; i++) {
		struct fr_chunk_file file;

		err = fr_chunk_find(&keeper->folder, numbers[i], FR_OPEN, &file);
		if (!err && file.place == FR_HOME)
			fr_retention_forget(&keeper->retention); /* It has counted the old file. */
		err = err == -ENOENT ? 0
		      : err	     ? err
				     : fr_keeper_store(keeper, numbers[i], &file, true);
		fr_close(file.fd);
		if (!err)
			numbers[i] = 0;
	}
	return !err;
}

/* With the disk off, that is how history ends. With a failing one, it leaves a gap. */
static void drop(struct fr_keeper *keeper, uint64_t number)
{
	if (fr_keeper_disk_error(keeper) != FR_DISK_OFF)
		fr_count_dropped(keeper->recorder, &keeper->folder, number);
	fr_chunk_remove(&keeper->folder, number);
}

/* Keeps our share of `history` of those in the shadow, and forgets the ones that are gone. While a
 * reader has pinned them it keeps half as much again, or a dump would get a gap. */
static void trim_homeless(struct fr_keeper *keeper)
{
	uint64_t *numbers = (uint64_t *)keeper->homeless.data;
	size_t count = keeper->homeless.size / sizeof(*numbers), first = count;
	int64_t history =
		fr_limit(keeper->recorder, FR_KEY_HISTORY) / (int64_t)atomic_load(&keeper->sharers);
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
			drop(keeper, numbers[i]);
		else if (err != -ENOENT)
			numbers[--first] = numbers[i];
	}
	if (over)
		fr_admit_readers(shadow);
	keeper->homeless.size = (count - first) * sizeof(*numbers);
	if (first)
		memmove(numbers, numbers + first, keeper->homeless.size);
}

static bool wants_disk(const struct fr_keeper *keeper)
{
	return fr_keeper_disk_error(keeper) != FR_DISK_OFF &&
	       (keeper->in_memory || keeper->homeless.size);
}

static void share_history(struct fr_keeper *keeper)
{
	struct fr_shadows_run run = { keeper->site,
				      (uint64_t)fr_limit(keeper->recorder, FR_KEY_HISTORY),
				      fr_count_dropped, keeper->recorder };

	atomic_store(&keeper->sharers, fr_shadows_trim(&run));
}

int64_t fr_keeper_follow_disk(struct fr_keeper *keeper, bool last_round)
{
	int64_t now = fr_now(), flush = fr_limit(keeper->recorder, FR_KEY_FLUSH);
	int failed = fr_keeper_disk_error(keeper);

	if (!keeper->in_memory && failed < 0) {
		keeper->in_memory = true;
		fr_problem(failed, "the disk cannot be written, so chunks stay in memory");
	}
	if (wants_disk(keeper) && (last_round || now >= keeper->next_probe)) {
		keeper->next_probe = now + FR_MIN(RETRY_AFTER, FR_MAX(flush, RETRY_AFTER_MIN));
		if (bring_home(keeper) && failed < 0) {
			atomic_store(&keeper->spool->disk_error, 0);
			keeper->in_memory = false;
			fr_problem(0, "the disk can be written again");
		}
	}
	if (fr_keeper_disk_error(keeper) || keeper->homeless.size)
		share_history(keeper);
	trim_homeless(keeper);
	return FR_MIN(wants_disk(keeper) ? keeper->next_probe : INT64_MAX,
		      keeper->sparing ? now + RETRY_AFTER_MIN : INT64_MAX);
}
