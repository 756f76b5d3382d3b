/* recctl/agent/progress.c - see progress.h. */
#include "recctl/agent/progress.h"

#include "recctl/output/put.h"
#include "repository/folder.h"
#include "storage/clock.h"

#include <inttypes.h>

/* What is gone may come back, with a file system that was not mounted. */
#define GONE_KEPT (FR_SECOND * 86400 * 7)

static void read_row(sqlite3_stmt *row, struct progress *progress)
{
	progress->sent = sqlite3_column_int64(row, 0);
	progress->known = sqlite3_column_int64(row, 1);
	progress->end_ns = sqlite3_column_int64(row, 2);
	progress->told = (enum telling)sqlite3_column_int(row, 3);
}

bool progress_load(struct ledger *ledger, const char *id, const char *place,
		   struct progress *progress)
{
	sqlite3_stmt *row = fr_database_run(
		&ledger->database,
		"SELECT sent, known, end_ns, told, place = ? AND gone_ns IS NULL FROM progress"
		" WHERE id = ?",
		"tt", place, id);
	bool is_there = row && sqlite3_column_int(row, 4);

	*progress = (struct progress){ .id = id, .place = place };
	if (row) {
		read_row(row, progress);
		sqlite3_reset(row);
	}
	return is_there;
}

void progress_save(struct ledger *ledger, const struct progress *progress)
{
	fr_database_run(&ledger->database,
			"INSERT OR REPLACE INTO progress VALUES (?, ?, ?, ?, ?, ?, NULL)", "ttiiii",
			progress->id, progress->place, progress->sent, progress->known,
			progress->end_ns, (int64_t)progress->told);
}

void progress_report_gap(const struct carrier *carrier, const struct progress *progress,
			 int64_t last)
{
	int64_t first = progress->sent + 1;
	char which[80];

	if (!fr_is_id(progress->id))
		snprintf(which, sizeof(which), "the dump");
	else if (last < first)
		snprintf(which, sizeof(which), "what followed chunk %" PRId64 " of", last);
	else if (last == first)
		snprintf(which, sizeof(which), "chunk %" PRId64 " of", first);
	else
		snprintf(which, sizeof(which), "chunks %" PRId64 " to %" PRId64 " of", first, last);
	report(0, "gap at %s: %s %s, in %s, %s removed before %s sent", carrier->title, which,
	       progress->id, progress->place, last > first ? "were" : "was",
	       last > first ? "they were" : "it was");
}

bool progress_sweep(struct carrier *carrier, const char *place, struct names *seen, size_t count)
{
	struct fr_database *database = &carrier->ledger.database;
	int64_t now = fr_clock_read(CLOCK_REALTIME);
	sqlite3_stmt *row = fr_database_run(database,
					    "SELECT sent, known, end_ns, told, id FROM progress"
					    " WHERE place = ? AND gone_ns IS NULL",
					    "t", place);
	struct fr_bytes gone = { 0 };
	bool any = false;

	for (; row; row = fr_database_next(database, row)) {
		struct progress progress = { .id = must((void *)sqlite3_column_text(row, 4)),
					     .place = place };

		if (names_number(seen, progress.id, strlen(progress.id)) < count)
			continue;
		read_row(row, &progress);
		put_bytes(&gone, progress.id, strlen(progress.id) + 1);
		if (progress.told != TOLD_ALL) {
			progress_report_gap(carrier, &progress, progress.known);
			any = true;
		}
	}
	for (size_t at = 0; at < gone.size; at += strlen((char *)gone.data + at) + 1)
		fr_database_run(database, "UPDATE progress SET gone_ns = ? WHERE id = ?", "it", now,
				(char *)gone.data + at);
	if (gone.size)
		fr_database_run(database, "DELETE FROM progress WHERE gone_ns < ?", "i",
				now - GONE_KEPT);
	fr_bytes_free(&gone);
	return any;
}
