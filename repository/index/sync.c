/* repository/index/sync.c - see index.h. Compares the index with the files. */
#include "repository/index/index.h"

#include "repository/dump.h"
#include "repository/store.h"
#include "repository/survey.h"
#include "storage/error.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A directory's time moves in steps, so one this fresh may change again and look the same. */
#define TIME_STEP (20 * FR_MILLISECOND)
#define MAKE_SEEN "CREATE TEMP TABLE seen (id TEXT PRIMARY KEY)"

struct job {
	const struct fr_sync *sync;
	struct fr_database *index;
	struct fr_bytes chunk;
};

struct path {
	char text[2 * sizeof(struct fr_name)];
};

static struct path join(const char *dir, const char *name)
{
	struct path path;

	snprintf(path.text, sizeof(path.text), "%.79s/%.79s", dir, name);
	return path;
}

/* Returns whether the file can be counted as dealt with. */
static bool accept_result(struct job *job, int err, const char *path)
{
	if (err == -ENOMEM && !job->index->err)
		job->index->err = fr_fail_errno(err, "cannot read %s", path);
	else if (err && err != -ENOENT && job->sync->damaged)
		job->sync->damaged(job->sync->context, path);
	return !err;
}

static bool add_chunk(struct job *job, const struct fr_found *found, const struct fr_folder *folder,
		      uint64_t number)
{
	struct fr_summary summary;
	struct fr_chunk_file file;
	struct stat status;
	int err = fr_chunk_find(folder, number, FR_SEALED, &file);
	struct path path = join(found->path.text, fr_chunk_name(number, file.stage).text);

	if (!err)
		err = fstat(file.fd, &status) ? -errno : fr_chunk_load(&file, false, &job->chunk);
	if (!err)
		err = fr_summary_read(job->chunk.data, job->chunk.size, &summary);
	if (!err) {
		fr_index_put_chunk(job->index, found->identity.id, number, path.text,
				   status.st_size, &summary);
		fr_summary_free(&summary);
	}
	fr_close(file.fd);
	return accept_result(job, err, path.text);
}

static int by_number(const void *a, const void *b)
{
	return (*(const uint64_t *)a > *(const uint64_t *)b) -
	       (*(const uint64_t *)a < *(const uint64_t *)b);
}

/* Marks the chunks that have a good row, and lists the rows that have no chunk. */
static void match_rows(struct job *job, const char *id, int dir, const uint64_t *files,
		       size_t count, bool *indexed, struct fr_bytes *stale)
{
	sqlite3_stmt *row = fr_database_run(
		job->index,
		"SELECT substr(id, 33), path LIKE '%.lz4' FROM chunks WHERE recording_id = ?", "t",
		id);

	for (; row; row = fr_database_next(job->index, row)) {
		uint64_t number = (uint64_t)sqlite3_column_int64(row, 0);
		const uint64_t *file =
			count ? bsearch(&number, files, count, sizeof(number), by_number) : NULL;

		if (file && (sqlite3_column_int(row, 1) ||
			     fr_exists_at(dir, fr_chunk_name(number, FR_SEALED).text)))
			indexed[file - files] = true;
		else
			fr_bytes_append(stale, &number, sizeof(number));
	}
}

/* Returns whether every chunk now has its row. */
static bool sync_chunks(struct job *job, const struct fr_found *found, int dir)
{
	struct fr_folder folder = { { -1, dir } };
	struct fr_bytes numbers = { 0 }, stale = { 0 };
	bool *indexed, whole;
	size_t count;

	fr_chunk_numbers(&folder, FR_SEALED, &numbers);
	count = numbers.size / sizeof(uint64_t);
	indexed = calloc(count + 1, sizeof(*indexed));
	if (indexed)
		match_rows(job, found->identity.id, dir, (uint64_t *)numbers.data, count, indexed,
			   &stale);
	whole = accept_result(job, !indexed || numbers.failed || stale.failed ? -ENOMEM : 0,
			      found->path.text);
	for (size_t i = 0; i < stale.size / sizeof(uint64_t); i++)
		fr_index_drop_chunk(job->index, found->identity.id, ((uint64_t *)stale.data)[i]);
	for (size_t i = 0; indexed && i < count && !job->index->err; i++)
		if (!indexed[i])
			whole &= add_chunk(job, found, &folder, ((uint64_t *)numbers.data)[i]);
	free(indexed);
	fr_bytes_free(&numbers);
	fr_bytes_free(&stale);
	return whole;
}

static void visit_home(void *context, const struct fr_found *found, int parent, int dir)
{
	struct job *job = context;
	struct fr_database *index = job->index;
	const char *id = found->identity.id;
	int64_t changed, now = fr_clock_read(CLOCK_REALTIME);
	struct stat status;
	bool listed;

	(void)parent;
	fr_database_run(index, "INSERT OR IGNORE INTO seen VALUES (?)", "t", id);
	if (found->foreign || (found->alive && !found->known) || fstat(dir, &status) != 0)
		return;
	changed = fr_modified_ns(&status);
	listed = fr_database_run(index, "SELECT 1 FROM recordings WHERE id = ?", "t", id);
	fr_index_put_recording(index, &found->identity, fr_found_state(found));
	if (fr_database_run(index, "SELECT 1 FROM private_scans WHERE id = ? AND changed_ns = ?",
			    "ti", id, changed))
		return;
	if (!(listed && job->sync->is_current && job->sync->is_current(job->sync->context, id)) &&
	    sync_chunks(job, found, dir) && now - changed > TIME_STEP && !found->alive)
		fr_database_run(index, "INSERT OR REPLACE INTO private_scans VALUES (?, ?)", "ti",
				id, changed);
	fr_index_close_recording(index, id);
}

static void sync_dump(struct job *job, int dumps, const char *name, const char *recording)
{
	struct path path = join(FR_DUMPS_DIR, name);
	char id[sizeof(struct fr_name)];
	struct fr_summary summary;
	int fd;

	snprintf(id, sizeof(id), "%.*s", (int)(strlen(name) - strlen(".jfr")), name);
	fr_database_run(job->index, "INSERT OR IGNORE INTO seen VALUES (?)", "t", id);
	if (fr_database_run(job->index, "SELECT 1 FROM dumps WHERE id = ?", "t", id))
		return;
	fd = fr_open_file_at(dumps, name, O_RDONLY);
	if (accept_result(job, fd < 0 ? fd : fr_summary_of_dump(fd, name, &summary), path.text) &&
	    fd >= 0)
		fr_database_run(job->index, "INSERT INTO dumps VALUES (?, ?, ?, ?, ?)", "tttti", id,
				recording, path.text, summary.reason, summary.reason_ns);
	fr_close(fd);
}

static void sync_dumps(struct job *job)
{
	int dumps = fr_open_dir_at(job->sync->repository, FR_DUMPS_DIR);
	char recording[FR_ID_LENGTH + 1];
	struct fr_listing listing;
	const char *name;

	for (fr_listing_open(&listing, dumps); (name = fr_listing_next(&listing));)
		if (fr_dump_parse_name(name, recording))
			sync_dump(job, dumps, name, recording);
	fr_close(dumps);
}

void fr_index_add_dumps(struct fr_database *index, int repository)
{
	struct job job = { .sync = &(struct fr_sync){ .repository = repository }, .index = index };

	fr_database_script(index, MAKE_SEEN);
	sync_dumps(&job);
}

static int sync_once(const struct fr_sync *sync)
{
	struct fr_database index;
	struct job job = { .sync = sync, .index = &index };

	fr_index_begin(&index, sync->repository, sync->path, sync->busy_ms);
	if (sync->rebuild)
		fr_database_script(&index, "DELETE FROM recordings; DELETE FROM chunks;"
					   "DELETE FROM chunk_events; DELETE FROM dumps;"
					   "DELETE FROM private_scans; DELETE FROM private_uses;"
					   "DELETE FROM private_outlines");
	if (!fr_database_script(&index, MAKE_SEEN)) {
		fr_survey_homes(sync->repository, visit_home, &job);
		sync_dumps(&job);
	}
	fr_database_script(
		&index, "CREATE TEMP VIEW gone AS SELECT id FROM recordings WHERE id NOT IN seen;"
			"DELETE FROM chunk_events WHERE chunk_id IN"
			" (SELECT id FROM chunks WHERE recording_id IN gone);"
			"DELETE FROM chunks WHERE recording_id IN gone;"
			"DELETE FROM recordings WHERE id NOT IN seen;"
			"DELETE FROM private_scans WHERE id NOT IN seen;"
			"DELETE FROM private_uses WHERE recording_id NOT IN seen;"
			"DELETE FROM private_outlines"
			" WHERE id NOT IN (SELECT outline_id FROM private_uses);"
			"DELETE FROM dumps WHERE id NOT IN seen");
	if (sync->rebuild)
		fr_database_verify(&index);
	fr_bytes_free(&job.chunk);
	return fr_index_end(&index);
}

int fr_index_sync(const struct fr_sync *sync)
{
	struct fr_sync afresh = *sync;
	int err = sync_once(sync);

	if (err != -EBADMSG)
		return err;
	fr_index_remove(sync->repository);
	afresh.is_current = NULL;
	return sync_once(&afresh);
}
