/* repository/index/index.c - see index.h. The tables and their rows. */
#include "repository/index/index.h"

#include "storage/error.h"
#include "storage/hash.h"
#include "storage/hook.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#define TEXT(x) #x
#define NUMBER_TEXT(x) TEXT(x)

static const char schema[] =
	"CREATE TABLE recordings (id TEXT PRIMARY KEY, service TEXT, host TEXT, pid INTEGER,"
	" build_id TEXT, start_ns INTEGER, end_ns INTEGER, state TEXT, parent_id TEXT);"
	"CREATE TABLE chunks (id TEXT PRIMARY KEY, recording_id TEXT NOT NULL, path TEXT,"
	" start_ns INTEGER, end_ns INTEGER, events INTEGER, lost INTEGER, bytes INTEGER,"
	" stored_bytes INTEGER);"
	"CREATE INDEX chunks_by_recording ON chunks (recording_id, end_ns);"
	"CREATE INDEX chunks_by_end ON chunks (end_ns);"
	"CREATE TABLE chunk_events (chunk_id TEXT NOT NULL, type TEXT NOT NULL, count INTEGER,"
	" total_duration_ns INTEGER, max_duration_ns INTEGER, PRIMARY KEY (chunk_id, type))"
	" WITHOUT ROWID;"
	"CREATE TABLE dumps (id TEXT PRIMARY KEY, recording_id TEXT, path TEXT, reason TEXT,"
	" time_ns INTEGER);"
	/* Not public: when each recording's directory had last changed as it was read. */
	"CREATE TABLE private_scans (id TEXT PRIMARY KEY, changed_ns INTEGER) WITHOUT ROWID;"
	/* Nor these: each distinct outline, under its hash, and the recordings that have it. */
	"CREATE TABLE private_outlines (id INTEGER PRIMARY KEY, outline BLOB);"
	"CREATE TABLE private_uses (recording_id TEXT, outline_id INTEGER,"
	" PRIMARY KEY (recording_id, outline_id)) WITHOUT ROWID;"
	"PRAGMA user_version = " NUMBER_TEXT(FR_INDEX_VERSION) ";";

void fr_index_begin(struct fr_database *index, int repository, const char *path, int busy_ms)
{
	sqlite3_stmt *row;
	int version;

	fr_database_open(index, repository, path, FR_INDEX_FILE, true, busy_ms);
	index->schema = schema;
	/* Not synced: that keeps the lock short, and recovery replaces it after a power loss. */
	fr_database_script(index, "PRAGMA synchronous = OFF; PRAGMA temp_store = MEMORY;"
				  "PRAGMA cache_size = -1024; BEGIN IMMEDIATE");
	row = fr_database_run(index, "PRAGMA user_version", "");
	version = row ? sqlite3_column_int(row, 0) : FR_INDEX_VERSION;
	if (version == 0)
		fr_database_script(index, schema);
	else if (version != FR_INDEX_VERSION)
		index->err = fr_fail(-EPROTONOSUPPORT,
				     "it has version %d, and this flightrec knows version %d",
				     version, FR_INDEX_VERSION);
}

int fr_index_end(struct fr_database *index)
{
	FR_HOOK("index.committing");
	fr_database_script(index, "COMMIT");
	fr_database_close(index);
	return index->err;
}

void fr_index_remove(int repository)
{
	unlinkat(repository, FR_INDEX_FILE, 0);
	unlinkat(repository, FR_INDEX_FILE "-journal", 0);
}

static const char *or_null(const char *text)
{
	return *text ? text : NULL;
}

void fr_index_put_recording(struct fr_database *index, const struct fr_identity *identity,
			    enum fr_state state)
{
	fr_database_run(
		index,
		"INSERT INTO recordings VALUES (?1, ?2, ?3, nullif(?4, 0), ?5, nullif(?6, 0),"
		" NULL, ?7, ?8) ON CONFLICT (id) DO UPDATE SET state = ?7 WHERE state IS NOT ?7",
		"tttititt", identity->id, or_null(identity->service), or_null(identity->host),
		(int64_t)identity->pid, or_null(identity->build_id), identity->start_ns,
		fr_state_names[state], or_null(identity->parent));
}

struct fr_name fr_index_chunk_id(const char *id, uint64_t number)
{
	struct fr_name name;

	snprintf(name.text, sizeof(name.text), "%s/%08" PRIu64, id, number);
	return name;
}

void fr_index_drop_chunk(struct fr_database *index, const char *id, uint64_t number)
{
	struct fr_name name = fr_index_chunk_id(id, number);

	fr_database_run(index, "DELETE FROM chunk_events WHERE chunk_id = ?", "t", name.text);
	fr_database_run(index, "DELETE FROM chunks WHERE id = ?", "t", name.text);
}

static void put_outline(struct fr_database *index, const char *id, const struct fr_outline *outline)
{
	int64_t hash = (int64_t)fr_hash(outline->bytes, outline->size);

	fr_database_run(index, "INSERT OR IGNORE INTO private_outlines VALUES (?, ?)", "ib", hash,
			outline->bytes, outline->size);
	fr_database_run(index, "INSERT OR IGNORE INTO private_uses VALUES (?, ?)", "ti", id, hash);
}

void fr_index_put_chunk(struct fr_database *index, const char *id, uint64_t number,
			const char *path, int64_t stored_bytes, const struct fr_summary *summary)
{
	struct fr_name name = fr_index_chunk_id(id, number);

	fr_index_drop_chunk(index, id, number);
	fr_database_run(
		index,
		"INSERT INTO recordings VALUES (?1, ?2, ?3, nullif(?4, 0), ?5, nullif(?6, 0),"
		" NULL, NULL, ?7) ON CONFLICT (id) DO UPDATE SET service = ?2, host = ?3,"
		" pid = ?4, build_id = ?5, start_ns = ?6, parent_id = ?7 WHERE pid IS NULL AND ?4",
		"tttitit", id, or_null(summary->service), or_null(summary->host), summary->pid,
		or_null(summary->build_id), summary->began_ns, or_null(summary->parent));
	fr_database_run(index, "INSERT INTO chunks VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", "tttiiiiin",
			name.text, id, path, summary->start_ns, summary->end_ns, summary->events,
			summary->lost, summary->bytes, stored_bytes);
	put_outline(index, id, &summary->outline);
	for (size_t i = 0; i < summary->type_count; i++) {
		const struct fr_type_summary *type = &summary->types[i];

		fr_database_run(index, "INSERT OR REPLACE INTO chunk_events VALUES (?, ?, ?, ?, ?)",
				"ttiii", name.text, type->name, type->count,
				type->total_duration_ns, type->max_duration_ns);
	}
}

void fr_index_close_recording(struct fr_database *index, const char *id)
{
	fr_database_run(
		index,
		"UPDATE recordings SET end_ns = (SELECT end_ns FROM chunks WHERE id > ?1 || '/'"
		" AND id < ?1 || '0' ORDER BY id DESC LIMIT 1)"
		" WHERE id = ?1 AND state IS NOT 'live'",
		"t", id);
}
