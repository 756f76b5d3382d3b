/* recctl/sql/tables.c - see tables.h. */
#include "recctl/sql/tables.h"

#include "recctl/report.h"
#include "storage/clock.h"
#include "storage/error.h"

#include <errno.h>
#include <stdlib.h>

#define ABOVE_EVERY_ID "~"

/* Every statement gets the one recording that is meant or NULL, and the range. */
#define OF(column) "(?1 IS NULL OR " column " = ?1)"
#define CHOSEN_CHUNKS OF("recording_id") " AND chunks.end_ns >= ?2 AND chunks.start_ns < ?3"

const struct index_table index_tables[] = {
	{ "recordings",
	  "(id TEXT PRIMARY KEY, service TEXT, host TEXT, pid INTEGER, build_id TEXT,"
	  " start_ns INTEGER, end_ns INTEGER, state TEXT, parent_id TEXT)",
	  "SELECT * FROM recordings WHERE " OF("id") " AND ?2 <= ?3", 9 },
	{ "chunks",
	  "(id TEXT PRIMARY KEY, recording_id TEXT, path TEXT, start_ns INTEGER, end_ns INTEGER,"
	  " events INTEGER, lost INTEGER, bytes INTEGER, stored_bytes INTEGER)",
	  "SELECT * FROM chunks WHERE " CHOSEN_CHUNKS " ORDER BY id", 9 },
	{ "chunk_events",
	  "(chunk_id TEXT, type TEXT, count INTEGER, total_duration_ns INTEGER,"
	  " max_duration_ns INTEGER, PRIMARY KEY (chunk_id, type)) WITHOUT ROWID",
	  "SELECT chunk_events.* FROM chunks CROSS JOIN chunk_events ON id = chunk_id"
	  " WHERE " CHOSEN_CHUNKS " ORDER BY id",
	  5 },
	{ "dumps",
	  "(id TEXT PRIMARY KEY, recording_id TEXT, path TEXT, reason TEXT, time_ns INTEGER)",
	  "SELECT * FROM dumps WHERE " OF("recording_id") " AND time_ns >= ?2 AND time_ns < ?3",
	  5 },
};

struct update {
	const struct scope *scope;
	bool damaged;
};

static void note_damage(void *context, const char *path)
{
	struct update *update = context;

	report(0, "%s/%s cannot be read, and is left out", update->scope->path, path);
	update->damaged = true;
}

int tables_update(const struct scope *scope, bool rebuild, bool *damaged)
{
	struct update update = { scope, false };
	struct fr_sync sync = { .repository = scope->repository,
				.path = scope->path,
				.busy_ms = TABLES_BUSY_MS,
				.rebuild = rebuild,
				.damaged = note_damage,
				.context = &update };
	int err = fr_index_sync(&sync);

	*damaged |= update.damaged;
	return err;
}

static sqlite3_stmt *select_chosen(struct tables *tables, const char *sql)
{
	const struct range *range = &tables->catalog.range;

	return fr_database_run(&tables->index, sql, "tii",
			       *tables->scope.only ? tables->scope.only : NULL, range->since,
			       range->until);
}

static const char *text_at(sqlite3_stmt *row, int column)
{
	const char *text = (const char *)sqlite3_column_text(row, column);

	return text ? text : "";
}

static int by_id(const void *id, const void *recording)
{
	return strcmp(id, ((const struct fr_found *)recording)->identity.id);
}

static void catalog_chunk(struct tables *tables, sqlite3_stmt *chunk)
{
	const struct scope *scope = &tables->scope;
	const struct fr_found *recording =
		scope->count ? bsearch(text_at(chunk, 1), scope->recordings, scope->count,
				       sizeof(*recording), by_id)
			     : NULL;
	sqlite3_stmt *row;

	if (!recording) /* It has begun since we looked. */
		return;
	shelf_add_sealed(&tables->catalog.shelf, recording,
			 (uint64_t)sqlite3_column_int64(chunk, 2));
	catalog_add_chunk(&tables->catalog, sqlite3_column_int64(chunk, 3),
			  sqlite3_column_int64(chunk, 4), sqlite3_column_int64(chunk, 5),
			  sqlite3_column_int64(chunk, 6));
	for (row = fr_database_run(&tables->index,
				   "SELECT type, count, max_duration_ns FROM chunk_events"
				   " WHERE chunk_id = ?",
				   "t", text_at(chunk, 0));
	     row; row = fr_database_next(&tables->index, row))
		catalog_add_events(&tables->catalog, text_at(row, 0), sqlite3_column_int64(row, 1),
				   sqlite3_column_int64(row, 2));
}

static void catalog_outlines(struct tables *tables)
{
	sqlite3_stmt *row = select_chosen(
		tables, "SELECT outline FROM private_outlines JOIN (SELECT outline_id,"
			" min(recording_id) AS first FROM private_uses WHERE " OF(
				"recording_id") " AND ?2 <= ?3 GROUP BY 1) ON id = outline_id"
						" ORDER BY first, length(outline)");

	for (; row; row = fr_database_next(&tables->index, row)) {
		const char *outline = sqlite3_column_blob(row, 0);

		catalog_add_outline(&tables->catalog, outline,
				    (size_t)sqlite3_column_bytes(row, 0));
	}
}

/* Catalogs the indexed chunks whose ids lie between these two, and moves `after` on. */
static void catalog_indexed(struct tables *tables, struct fr_name *after, struct fr_name before)
{
	const struct range *range = &tables->catalog.range;
	sqlite3_stmt *row = fr_database_run(
		&tables->index,
		"SELECT chunks.id, recording_id, substr(chunks.id, length(recording_id) + 2),"
		" chunks.start_ns, chunks.end_ns, events, pid FROM chunks"
		" CROSS JOIN recordings ON recordings.id = recording_id"
		" WHERE " CHOSEN_CHUNKS " AND chunks.id > ?4 AND chunks.id < ?5 ORDER BY chunks.id",
		"tiitt", *tables->scope.only ? tables->scope.only : NULL, range->since,
		range->until, after->text, before.text);

	for (; row; row = fr_database_next(&tables->index, row))
		catalog_chunk(tables, row);
	if (strcmp(before.text, after->text) > 0)
		*after = before;
}

/* The copy can take the rows of open chunks, and holds no lock that a recorder would wait for. */
static bool copy_index(struct tables *tables)
{
	const struct scope *scope = &tables->scope;
	struct fr_database stored;
	sqlite3_backup *backup = NULL;
	bool copied;

	if (scope->is_file || scope->repository < 0 ||
	    tables_update(scope, false, &tables->damaged))
		return false;
	fr_database_open(&stored, scope->repository, scope->path, FR_INDEX_FILE, false,
			 TABLES_BUSY_MS);
	if (!fr_database_open(&tables->index, -1, NULL, NULL, true, 0) && !stored.err)
		backup = sqlite3_backup_init(tables->index.db, "main", stored.db, "main");
	copied = backup && sqlite3_backup_step(backup, -1) == SQLITE_DONE;
	sqlite3_backup_finish(backup);
	fr_database_close(&stored);
	if (!copied || fr_database_script(&tables->index, "BEGIN; SELECT 1 FROM chunks LIMIT 1")) {
		fr_database_close(&tables->index);
		return false;
	}
	return true;
}

/* With the chunk's file, if it has one in the repository. */
static void index_chunk(struct tables *tables, const struct fr_summary *summary, uint64_t position)
{
	const struct scope *scope = &tables->scope;
	const char *id = *summary->id ? summary->id : "unknown";
	struct fr_folder home = { { -1, fr_is_id(id) ? fr_home_open(scope->repository, id) : -1 } };
	uint64_t number = summary->number > 0 ? (uint64_t)summary->number : position;
	char path[2 * sizeof(struct fr_name)];
	struct fr_chunk_file file;
	struct stat status;
	bool stored = !fr_chunk_find(&home, number, FR_SEALED, &file) && !fstat(file.fd, &status);

	if (stored)
		snprintf(path, sizeof(path), "%s%s/%s",
			 fr_exists_at(scope->repository, id) ? "" : FR_WORKERS_DIR "/", id,
			 fr_chunk_name(number, file.stage).text);
	fr_index_put_chunk(&tables->index, id, number, stored ? path : NULL,
			   stored ? status.st_size : -1, summary);
	fr_index_close_recording(&tables->index, id);
	fr_close(file.fd);
	fr_folder_close(&home);
}

static int take_chunk(struct tables *tables, struct source *source, struct fr_jfr_chunk *chunk,
		      uint64_t position, struct fr_name *cataloged)
{
	struct catalog *catalog = &tables->catalog;
	struct fr_summary summary;
	bool wanted;
	int err;

	if (fr_summary_of(chunk, &summary))
		out_of_memory();
	if (cataloged)
		catalog_indexed(tables, cataloged,
				fr_index_chunk_id(summary.id, (uint64_t)summary.number));
	else if (position == 1 || chunk->header.start_ns < catalog->began_ns)
		catalog->began_ns = chunk->header.start_ns;
	index_chunk(tables, &summary, position);
	catalog_add_outline(catalog, summary.outline.bytes, summary.outline.size);
	wanted = summary.end_ns >= catalog->range.since && summary.start_ns < catalog->range.until;
	err = shelf_add_given(&catalog->shelf, source_origin(source), chunk, wanted);
	if (wanted)
		catalog_add_chunk(catalog, summary.start_ns, summary.end_ns, summary.events,
				  summary.pid);
	for (size_t i = 0; wanted && i < summary.type_count; i++)
		catalog_add_events(catalog, summary.types[i].name, summary.types[i].count,
				   summary.types[i].max_duration_ns);
	fr_summary_free(&summary);
	return err ? report(STATUS_FAILED, "%s", frec_error()) : STATUS_OK;
}

/* Reads the chunks that the index lacks: with `indexed` only the open ones and those in memory,
 * which go into the catalog in their order among the others. */
static int read_chunks(struct tables *tables, bool indexed)
{
	struct scope *scope = &tables->scope;
	struct fr_name cataloged = { "" };
	struct fr_jfr_chunk *chunk;
	struct source *source;
	uint64_t position = 0;
	int status = source_open_in(scope, &source), earned;

	if (status)
		return status;
	if (indexed) {
		source_skip_indexed(source, &tables->index);
		catalog_outlines(tables);
	}
	if (scope->is_file)
		source_limit(source, &tables->catalog.range);
	if (tables->catalog.progress)
		source_show_progress(source);
	for (size_t i = 0; i < scope->count; i++)
		if (!indexed || scope->recordings[i].place == FR_SHADOW)
			fr_index_put_recording(&tables->index, &scope->recordings[i].identity,
					       fr_found_state(&scope->recordings[i]));
	while (!status && (chunk = source_next(source)))
		status = take_chunk(tables, source, chunk, ++position, indexed ? &cataloged : NULL);
	earned = source_close(source);
	tables->damaged |= earned == STATUS_DAMAGED;
	owner_become(scope->owner);
	if (indexed)
		catalog_indexed(tables, &cataloged, (struct fr_name){ ABOVE_EVERY_ID });
	else
		fr_index_add_dumps(&tables->index, scope->repository);
	owner_leave();
	return earned == STATUS_FAILED ? earned : status;
}

int tables_open(struct tables *tables, const char *name, const struct range *range,
		const struct style *style, bool progress)
{
	bool indexed;
	int status;

	*tables = (struct tables){ .has_index = true };
	status = scope_open(name, &tables->scope, source_note_recovery, &tables->damaged);
	if (status)
		return status;
	catalog_open(&tables->catalog, &tables->scope, range, style);
	tables->catalog.progress = progress;
	owner_become(tables->scope.owner);
	indexed = copy_index(tables);
	owner_leave();
	if (!indexed)
		fr_index_begin(&tables->index, -1, NULL, 0);
	status = read_chunks(tables, indexed);
	if (status)
		tables_close(tables);
	return status;
}

static struct cell cell_at(sqlite3_stmt *row, int column)
{
	const char *text;

	if (sqlite3_column_type(row, column) == SQLITE_INTEGER)
		return integer_cell(sqlite3_column_int64(row, column));
	text = (const char *)sqlite3_column_text(row, column);
	return text_cell(text, (size_t)sqlite3_column_bytes(row, column));
}

void tables_each_row(struct tables *tables, const struct index_table *table,
		     void (*take)(void *context, const struct cell *row), void *context)
{
	struct cell cells[INDEX_COLUMNS_MAX];

	for (sqlite3_stmt *row = select_chosen(tables, table->select); row;
	     row = fr_database_next(&tables->index, row)) {
		for (size_t i = 0; i < table->column_count; i++)
			cells[i] = cell_at(row, (int)i);
		take(context, cells);
	}
}

int tables_release_index(struct tables *tables)
{
	if (!tables->has_index)
		return STATUS_OK;
	tables->has_index = false;
	fr_database_close(&tables->index);
	if (!tables->index.err)
		return STATUS_OK;
	report(0, "cannot read the index of %s: %s", source_title(tables->scope.name),
	       frec_error());
	return tables->scope.is_file
		       ? STATUS_FAILED
		       : hint(STATUS_FAILED, "'recctl index --rebuild' makes it anew");
}

int tables_close(struct tables *tables)
{
	bool damaged = tables->damaged || tables->catalog.shelf.damaged;

	tables_release_index(tables);
	catalog_close(&tables->catalog);
	scope_close(&tables->scope);
	return damaged ? STATUS_DAMAGED : STATUS_OK;
}
