/* recctl/sql/tables.c - see tables.h. */
#include "recctl/sql/tables.h"

#include "recctl/report.h"
#include "recctl/source/source.h"
#include "repository/dump.h"
#include "storage/error.h"

#include <errno.h>
#include <stdlib.h>

/* A process waits a second for its recorder thread, and two for its keeper. */
#define PATIENCE (3500 * FR_MILLISECOND)

struct update {
	const struct scope *scope;
	bool *current; /* by recording: its process has put all that it has into the index */
	bool damaged;
};

static bool is_current(void *context, const char *id)
{
	const struct update *update = context;

	for (size_t i = 0; i < update->scope->count; i++)
		if (!strcmp(update->scope->recordings[i].identity.id, id))
			return update->current[i];
	return false;
}

static void note_damage(void *context, const char *path)
{
	struct update *update = context;

	report(0, "%s/%s cannot be read, and is left out", update->scope->path, path);
	update->damaged = true;
}

/* Whether all of its events are now in sealed chunks in its home. */
static bool settle(const struct scope *scope, const struct fr_found *recording, bool *current)
{
	struct fr_bytes numbers = { 0 };
	struct fr_folder folder;
	const char *text = NULL;
	bool whole;

	if (!recording->alive || !recording->known)
		return recording->state >= FR_STOPPED || recording->alive;
	*current = !scope_ask(scope, recording, FR_VERB_INDEX, "", PATIENCE, &text);
	/* One that cannot reach the index, as after dropping privileges, leaves it to us. */
	if (!*current && (!text || scope_ask(scope, recording, FR_VERB_SEAL, "", PATIENCE, &text)))
		return false;
	folder = scope_folder(scope, recording);
	fr_chunk_numbers(&(struct fr_folder){ { folder.dirs[FR_SHADOW], -1 } }, FR_SEALED,
			 &numbers);
	whole = !numbers.size;
	fr_bytes_free(&numbers);
	fr_folder_close(&folder);
	return whole;
}

static int update_index(const struct scope *scope, bool rebuild, bool *damaged, bool *whole)
{
	struct update update = { scope, must(calloc(scope->count + 1, sizeof(bool))), false };
	struct fr_sync sync = { scope->repository, scope->path, TABLES_BUSY_MS, rebuild,
				is_current,	   note_damage, &update };
	int err;

	*whole = true;
	for (size_t i = 0; i < scope->count; i++)
		*whole &= settle(scope, &scope->recordings[i], &update.current[i]);
	err = fr_index_sync(&sync);
	*damaged |= update.damaged;
	free(update.current);
	return err;
}

int tables_update(const struct scope *scope, bool rebuild, bool *damaged)
{
	bool whole;

	return update_index(scope, rebuild, damaged, &whole);
}

/* Views of the same names hide the rest of the repository. An id holds no quote. */
static void narrow(struct fr_database *database, const char *id)
{
	char *sql = must(sqlite3_mprintf(
		"PRAGMA temp_store = MEMORY;"
		"CREATE TEMP VIEW recordings AS SELECT * FROM main.recordings WHERE id = %Q;"
		"CREATE TEMP VIEW chunks AS SELECT * FROM main.chunks WHERE recording_id = %Q;"
		"CREATE TEMP VIEW dumps AS SELECT * FROM main.dumps WHERE recording_id = %Q;"
		"CREATE TEMP VIEW chunk_events AS SELECT * FROM main.chunk_events"
		" WHERE chunk_id > '%q/' AND chunk_id < '%q0'",
		id, id, id, id, id));

	fr_database_script(database, sql);
	sqlite3_free(sql);
}

static bool use_index(struct tables *tables)
{
	const struct scope *scope = &tables->scope;
	bool whole = false;

	if (scope->is_file || scope->repository < 0 ||
	    update_index(scope, false, &tables->damaged, &whole) || !whole)
		return false;
	if (!fr_database_open(&tables->database, scope->repository, scope->path, FR_INDEX_FILE,
			      false, TABLES_BUSY_MS))
		return true;
	fr_database_close(&tables->database);
	return false;
}

/* The chunk's file, if it has one in the repository. */
static void add_chunk(struct tables *tables, const struct fr_summary *summary, uint64_t position)
{
	const struct scope *scope = &tables->scope;
	struct fr_folder home = {
		{ -1, fr_is_id(summary->id) ? fr_home_open(scope->repository, summary->id) : -1 }
	};
	uint64_t number = summary->number > 0 ? (uint64_t)summary->number : position;
	char path[2 * sizeof(struct fr_name)];
	struct fr_chunk_file file;
	struct stat status;
	bool stored = !fr_chunk_find(&home, number, FR_SEALED, &file) && !fstat(file.fd, &status);

	if (stored)
		snprintf(path, sizeof(path), "%s%s/%s",
			 fr_exists_at(scope->repository, summary->id) ? "" : FR_WORKERS_DIR "/",
			 summary->id, fr_chunk_name(number, file.stage).text);
	fr_index_put_chunk(&tables->database, *summary->id ? summary->id : "unknown", number,
			   stored ? path : NULL, stored ? status.st_size : -1, summary);
	fr_close(file.fd);
	fr_folder_close(&home);
}

static int build_in_memory(struct tables *tables)
{
	const struct scope *scope = &tables->scope;
	struct fr_database *database = &tables->database;
	struct fr_summary summary;
	struct fr_jfr_chunk *chunk;
	struct source *source;
	uint64_t position = 0;
	int status = source_open(scope->name, &source);

	if (status)
		return status;
	fr_index_begin(database, -1, NULL, 0);
	for (const struct fr_found *found = scope->recordings;
	     found < scope->recordings + scope->count; found++)
		fr_index_put_recording(database, &found->identity, fr_found_state(found));
	while ((chunk = source_next(source))) {
		if (fr_summary_of(chunk, &summary))
			out_of_memory();
		add_chunk(tables, &summary, ++position);
		fr_index_close_recording(database, *summary.id ? summary.id : "unknown");
		fr_summary_free(&summary);
	}
	status = source_close(source);
	tables->damaged |= status == STATUS_DAMAGED;
	owner_become(scope->owner);
	fr_index_add_dumps(database, scope->repository);
	if (fr_database_script(database, "COMMIT"))
		status = report(STATUS_FAILED, "cannot build the tables: %s", frec_error());
	if (status != STATUS_FAILED)
		return STATUS_OK;
	fr_database_close(database);
	return status;
}

int tables_open(struct tables *tables, const char *name)
{
	int status = scope_open(name, &tables->scope, NULL, NULL);

	if (status)
		return status;
	tables->damaged = false;
	owner_become(tables->scope.owner);
	if (!use_index(tables)) {
		owner_leave();
		status = build_in_memory(tables);
	}
	if (status) {
		owner_leave();
		scope_close(&tables->scope);
	} else if (*tables->scope.only) {
		narrow(&tables->database, tables->scope.only);
	}
	return status;
}

void tables_close(struct tables *tables)
{
	fr_database_close(&tables->database);
	owner_leave();
	scope_close(&tables->scope);
}
