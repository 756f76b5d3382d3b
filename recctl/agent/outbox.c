/* recctl/agent/outbox.c - see outbox.h. */
#include "recctl/agent/outbox.h"

#include "recctl/agent/journal.h"
#include "recctl/output/human.h"
#include "storage/error.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

/* The server takes nothing that is an hour old. */
#define AGE_MAX (55 * 60 * FR_SECOND)
#define BYTES_MAX ((int64_t)(32 * FR_MIB))
/* 422 means a bad profile, but also any trouble behind the server. */
#define REFUSALS_MAX 3

int outbox_open(struct outbox *outbox, const struct plan *plan)
{
	*outbox = (struct outbox){ .url = plan->pyroscope };
	return ledger_open(&outbox->ledger, plan->state, "pyroscope", plan->pyroscope);
}

int outbox_close(struct outbox *outbox, int status)
{
	return ledger_close(&outbox->ledger, status);
}

/* With the total, which also keeps the line from passing for a repetition. */
static void note_dropped(struct outbox *outbox, int count, const char *why)
{
	if (count <= 0 || outbox->ledger.database.err)
		return;
	outbox->dropped += (uint64_t)count;
	report(0, "gap at %s: %d profile%s dropped, %" PRIu64 " since the start: %s", outbox->url,
	       count, count == 1 ? " is" : "s are", outbox->dropped, why);
}

static void trim(struct outbox *outbox)
{
	struct fr_database *database = &outbox->ledger.database;

	fr_database_run(database, "DELETE FROM outbox WHERE start_ns < ?", "i",
			(int64_t)(fr_clock_read(CLOCK_REALTIME) - AGE_MAX));
	note_dropped(outbox, sqlite3_changes(database->db), "too old for the server to take");
	fr_database_run(database,
			"DELETE FROM outbox WHERE id IN (SELECT id FROM (SELECT id,"
			" sum(length(profile)) OVER (ORDER BY id DESC) AS later FROM outbox)"
			" WHERE later > ?)",
			"i", BYTES_MAX);
	note_dropped(outbox, sqlite3_changes(database->db), "the backlog is full");
}

void outbox_add(struct outbox *outbox, const struct upload *upload)
{
	fr_database_run(&outbox->ledger.database, "INSERT INTO outbox VALUES (NULL, ?, ?, ?, 0, ?)",
			"tiib", upload->name, upload->start_ns, upload->end_ns,
			upload->profile.data, upload->profile.size);
	trim(outbox);
}

struct letter {
	int64_t id;
	int refusals;
	char *name;
	struct upload upload;
};

static bool take_oldest(struct outbox *outbox, struct letter *letter)
{
	struct fr_database *database = &outbox->ledger.database;
	sqlite3_stmt *row = fr_database_run(
		database,
		"SELECT id, refusals, ifnull(name, ''), start_ns, end_ns, profile FROM outbox"
		" ORDER BY id LIMIT 1",
		"");
	const void *profile;

	if (!row)
		return false;
	*letter =
		(struct letter){ sqlite3_column_int64(row, 0), sqlite3_column_int(row, 1),
				 .name = must(strdup((const char *)sqlite3_column_text(row, 2))) };
	letter->upload = (struct upload){ letter->name, sqlite3_column_int64(row, 3),
					  .end_ns = sqlite3_column_int64(row, 4) };
	profile = sqlite3_column_blob(row, 5);
	put_bytes(&letter->upload.profile, profile, (size_t)sqlite3_column_bytes(row, 5));
	sqlite3_reset(row);
	return true;
}

/* Returns 1 if it was taken, 0 if it is dropped, or a negative errno if it stays. */
static int send_letter(struct outbox *outbox, struct letter *letter, struct http_reply *reply)
{
	struct fr_database *database = &outbox->ledger.database;
	int err = pyroscope_send(outbox->url, &letter->upload, reply);
	bool hopeless = reply->status == 400 || reply->status == 413 ||
			(reply->status == 422 && letter->refusals + 1 >= REFUSALS_MAX);

	if (hopeless)
		note_dropped(outbox, 1, frec_error());
	if (!err || hopeless)
		fr_database_run(database, "DELETE FROM outbox WHERE id = ?", "i", letter->id);
	else if (reply->status == 422)
		fr_database_run(database, "UPDATE outbox SET refusals = refusals + 1 WHERE id = ?",
				"i", letter->id);
	free(letter->name);
	fr_bytes_free(&letter->upload.profile);
	return !err ? 1 : hopeless ? 0 : err;
}

int64_t outbox_send(struct outbox *outbox, bool may_give_up)
{
	struct http_reply reply;
	struct letter letter;
	uint64_t sent = 0;
	int result = 0;

	if (fr_now() < outbox->backoff.until)
		return outbox->backoff.until;
	trim(outbox);
	while (result >= 0 && !is_stopping() && take_oldest(outbox, &letter)) {
		result = send_letter(outbox, &letter, &reply);
		if (result > 0)
			outbox->backoff = (struct backoff){ 0 };
		sent += result > 0;
	}
	if (sent)
		tell("Sent %" PRIu64 " profile%s to %s", sent, sent == 1 ? "" : "s", outbox->url);
	if (result >= 0 || result == -ECANCELED)
		return INT64_MAX;
	if (!backoff_fail(&outbox->backoff, outbox->url, reply.retry_after, may_give_up))
		return -1;
	if (reply.status == 429 || reply.retry_after)
		outbox->slow_until = outbox->backoff.until;
	return outbox->backoff.until;
}
