/* recctl/agent/ledger.c - see ledger.h. */
#include "recctl/agent/ledger.h"

#include "recctl/output/put.h"
#include "recctl/report.h"
#include "repository/io.h"
#include "storage/error.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#define LEDGER_VERSION 1
/* Enough for the jobs of an agent that was just killed to be gone. */
#define BUSY_MS 1000

static const char schema[] =
	"CREATE TABLE ledger (id TEXT NOT NULL, destination TEXT);"
	"CREATE TABLE places (source TEXT, path TEXT, uid INTEGER, gid INTEGER, arenas TEXT,"
	" PRIMARY KEY (source, path, uid)) WITHOUT ROWID;"
	"CREATE TABLE progress (id TEXT PRIMARY KEY, place TEXT, sent INTEGER, known INTEGER,"
	" end_ns INTEGER, told INTEGER, gone_ns INTEGER) WITHOUT ROWID;"
	"CREATE INDEX progress_by_place ON progress (place, gone_ns);"
	"CREATE TABLE outbox (id INTEGER PRIMARY KEY, name TEXT, start_ns INTEGER, end_ns INTEGER,"
	" refusals INTEGER, profile BLOB);"
	"PRAGMA user_version = 1";

static int begin(struct ledger *ledger, int dir, const char *state, const char *name,
		 const char *destination)
{
	struct fr_database *database = &ledger->database;
	sqlite3_stmt *row;
	int version;

	fr_database_open(database, dir, state, name, true, BUSY_MS);
	database->schema = schema;
	fr_database_script(database, "PRAGMA locking_mode = EXCLUSIVE; PRAGMA temp_store = MEMORY;"
				     "PRAGMA journal_size_limit = 65536; BEGIN EXCLUSIVE");
	row = fr_database_run(database, "PRAGMA user_version", "");
	version = row ? sqlite3_column_int(row, 0) : LEDGER_VERSION;
	if (version > LEDGER_VERSION)
		database->err = fr_fail(-EPROTONOSUPPORT, "a later version of flightrec wrote it");
	if (!version && !fr_database_script(database, schema))
		fr_database_run(database, "INSERT INTO ledger VALUES (hex(randomblob(16)), ?)", "t",
				destination);
	fr_database_verify(database);
	row = fr_database_run(database, "SELECT id FROM ledger", "");
	if (row)
		snprintf(ledger->id, sizeof(ledger->id), "%s", sqlite3_column_text(row, 0));
	else if (!database->err)
		database->err = fr_fail(-EBADMSG, "it has lost its id");
	return fr_database_script(database, "COMMIT");
}

int ledger_open(struct ledger *ledger, const char *state, const char *kind, const char *destination)
{
	int dir = fr_make_path(state), err;
	const char *name;

	if (dir < 0) {
		report(0, "cannot make %s: %s", state, strerror(-dir));
		return hint(STATUS_FAILED, "--state names the directory for the agent's progress");
	}
	/* The name must never change, so this is no hash of our own. */
	ledger->path = new_text("%s/%s-%08lx.db", state, kind,
				crc32_z(0, (const Bytef *)destination, strlen(destination)));
	name = strrchr(ledger->path, '/') + 1;
	err = begin(ledger, dir, state, name, destination);
	if (err == -EBADMSG) {
		report(0, "%s is damaged, and is begun anew: %s", ledger->path, frec_error());
		fr_database_close(&ledger->database);
		unlinkat(dir, name, 0);
		err = begin(ledger, dir, state, name, destination);
	}
	close(dir);
	return err ? ledger_close(ledger, STATUS_FAILED) : STATUS_OK;
}

int ledger_close(struct ledger *ledger, int status)
{
	if (ledger->database.err == -EBUSY) {
		report(0, "another agent sends to the same destination: it holds %s", ledger->path);
		status =
			hint(STATUS_FAILED, "give that one all the sources, or this one a --state");
	} else if (ledger->database.err) {
		status = report(STATUS_FAILED, "cannot keep the progress in %s: %s", ledger->path,
				frec_error());
	}
	fr_database_close(&ledger->database);
	free(ledger->path);
	return status;
}
