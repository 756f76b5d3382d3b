/* recctl/agent/courier.c - brings each sealed chunk and each dump to one carrier, in order.
 *
 * A pass surveys every place, which is all that it does while the destination is failing, and then
 * delivers. The backlog is the repositories themselves. Progress is committed only after the
 * carrier has flushed, so what is in doubt is sent again.
 *
 * Threads: one.
 * Signals: not safe.
 */
#include "recctl/agent/journal.h"
#include "recctl/agent/places.h"
#include "recctl/agent/progress.h"
#include "recctl/agent/waiting.h"
#include "recctl/output/human.h"
#include "repository/dump.h"
#include "repository/index/summary.h"
#include "storage/error.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#define PASS_LONGEST (60 * FR_SECOND)

struct count {
	uint64_t chunks;
	uint64_t dumps;
};

struct courier {
	struct carrier *carrier;
	struct ledger *ledger;
	struct places places;
	struct names seen;	 /* in this walk over the places */
	struct fr_bytes numbers; /* of the chunks of the recording in hand */
	bool delivering;	 /* or only surveying */
	bool pending;
	bool incomplete; /* there was a gap, or a file that could not be read */
	struct count loaded, sent;
};

static bool is_first_sight(struct courier *courier, const char *id)
{
	size_t before = courier->seen.count;

	return names_number(&courier->seen, id, strlen(id)) == before;
}

static int settle(struct courier *courier)
{
	struct carrier *carrier = courier->carrier;
	int err = carrier->flush ? carrier->flush(carrier) : 0;

	if (!err && !(err = fr_database_script(&courier->ledger->database, "COMMIT; BEGIN"))) {
		courier->sent.chunks += courier->loaded.chunks;
		courier->sent.dumps += courier->loaded.dumps;
		courier->loaded = (struct count){ 0 };
	}
	return err;
}

/* Closes the parcel's file, and makes the progress one further. */
static int hand_over(struct courier *courier, struct parcel *parcel, struct progress *progress)
{
	struct carrier *carrier = courier->carrier;
	struct stat status;
	int err = fstat(parcel->fd, &status) ? fr_fail_errno(-errno, "%s", parcel->path) : 0;

	parcel->size = err ? 0 : status.st_size;
	err = err ? err : is_stopping() ? -ECANCELED : carrier->send(carrier, parcel);
	close(parcel->fd);
	if (err == -EBADMSG)
		courier->incomplete =
			report(true, "gap at %s: %s/%s is damaged: %s", carrier->title,
			       progress->place, parcel->path, frec_error());
	else if (err)
		return err;
	else
		++*(parcel->is_dump ? &courier->loaded.dumps : &courier->loaded.chunks);
	progress->sent++;
	progress->end_ns = parcel->time_ns ? parcel->time_ns : progress->end_ns;
	progress->told = parcel->is_dump ? TOLD_ALL : progress->told;
	progress_save(courier->ledger, progress);
	return !carrier->is_loaded || carrier->is_loaded(carrier) ? settle(courier) : 0;
}

/* It is left for later, and holds up nothing else. */
static int cannot_read(struct courier *courier, const char *place, const char *path, int err)
{
	if (err != -ENOENT)
		courier->incomplete =
			report(true, "cannot read %s/%s: %s", place, path, strerror(-err));
	return 0;
}

/* A dump may outlast its recording, so it says itself whose it is. */
static int send_dump(struct courier *courier, const struct scope *scope, int dumps,
		     struct progress *progress, struct fr_identity *identity)
{
	char path[sizeof(FR_DUMPS_DIR) + NAME_MAX + 1], id[NAME_MAX + 1];
	struct parcel parcel = { identity, id, path, .is_dump = true };
	struct fr_summary summary;

	snprintf(path, sizeof(path), FR_DUMPS_DIR "/%s", progress->id);
	snprintf(id, sizeof(id), "%.*s", (int)(strrchr(progress->id, '.') - progress->id),
		 progress->id);
	owner_become(scope->owner);
	parcel.fd = fr_open_file_at(dumps, progress->id, O_RDONLY);
	owner_leave();
	if (parcel.fd < 0)
		return cannot_read(courier, scope->path, path, parcel.fd);
	/* What can be read of a damaged one is still worth having. */
	fr_summary_of_dump(parcel.fd, progress->id, &summary);
	memcpy(identity->service, summary.service, sizeof(identity->service));
	memcpy(identity->host, summary.host, sizeof(identity->host));
	memcpy(identity->build_id, summary.build_id, sizeof(identity->build_id));
	parcel.reason = summary.reason;
	parcel.time_ns = summary.reason_ns;
	return hand_over(courier, &parcel, progress);
}

static int visit_dumps(struct courier *courier, const struct scope *scope)
{
	struct fr_identity identity = { 0 };
	struct progress progress;
	struct fr_listing listing;
	const char *name;
	int dumps, err = 0;

	owner_become(scope->owner);
	dumps = fr_open_dir_at(scope->repository, FR_DUMPS_DIR);
	fr_listing_open(&listing, dumps);
	owner_leave();
	while (!err && (name = fr_listing_next(&listing))) {
		if (!fr_dump_parse_name(name, identity.id) ||
		    (*scope->only && strcmp(scope->only, identity.id) != 0) ||
		    !is_first_sight(courier, name))
			continue;
		if (!progress_load(courier->ledger, name, scope->path, &progress)) {
			progress.known = 1;
			progress_save(courier->ledger, &progress);
		}
		courier->pending |= !progress.sent;
		if (!progress.sent && courier->delivering)
			err = send_dump(courier, scope, dumps, &progress, &identity);
	}
	fr_listing_close(&listing);
	fr_close(dumps);
	return err;
}

/* The recording in hand. */
struct visit {
	const struct scope *scope;
	const struct fr_found *recording;
	struct fr_folder folder;
	struct progress progress;
};

/* Passes over the next chunks if they are gone. A listing may miss one that is being renamed. */
static void pass_gap(struct courier *courier, struct visit *visit)
{
	const uint64_t *numbers = (const uint64_t *)courier->numbers.data;
	struct progress *progress = &visit->progress;
	int64_t last = progress->known;
	bool gone;

	for (size_t i = courier->numbers.size / sizeof(*numbers);
	     i-- && (int64_t)numbers[i] > progress->sent;)
		last = (int64_t)numbers[i] - 1;
	if (last <= progress->sent)
		return;
	owner_become(visit->scope->owner);
	gone = !fr_chunk_exists(&visit->folder, (uint64_t)progress->sent + 1, FR_OPEN);
	while (gone && fr_chunk_exists(&visit->folder, (uint64_t)last, FR_OPEN))
		last--;
	owner_leave();
	if (!gone || last <= progress->sent)
		return;
	progress_report_gap(courier->carrier, progress, last);
	courier->incomplete = true;
	progress->sent = last;
	progress_save(courier->ledger, progress);
}

/* Sets `later` if it cannot be sent now. */
static int send_chunk(struct courier *courier, struct visit *visit, bool *later)
{
	const struct fr_found *recording = visit->recording;
	uint64_t number = (uint64_t)visit->progress.sent + 1;
	char id[sizeof(struct fr_name)], path[2 * sizeof(struct fr_name)];
	struct parcel parcel = { &recording->identity, id, path, .is_dump = false };
	struct fr_chunk_file file;
	int err;

	/* One that is only sealed will be compressed, and would then get a second key. */
	owner_become(visit->scope->owner);
	err = fr_chunk_find(&visit->folder, number, FR_STORED, &file);
	owner_leave();
	snprintf(id, sizeof(id), "%s/%08" PRIu64, recording->identity.id, number);
	snprintf(path, sizeof(path), "%.79s/%.79s", recording->path.text,
		 fr_chunk_name(number, FR_STORED).text);
	*later = err != 0;
	parcel.fd = file.fd;
	return err ? cannot_read(courier, visit->scope->path, path, err)
		   : hand_over(courier, &parcel, &visit->progress);
}

static enum telling telling_due(const struct visit *visit)
{
	const struct fr_found *recording = visit->recording;

	if (recording->state >= FR_STOPPED && visit->progress.sent >= visit->progress.known)
		return TOLD_ALL;
	return fr_found_state(recording) == FR_LIVE ? TOLD_LIVE : TOLD_DEAD;
}

static int send_recording(struct courier *courier, struct visit *visit)
{
	struct carrier *carrier = courier->carrier;
	struct progress *progress = &visit->progress;
	bool later = false, ended;
	int err = 0;

	while (!err && !later && progress->sent < progress->known) {
		err = send_chunk(courier, visit, &later);
		if (!err)
			pass_gap(courier, visit);
	}
	if (err || telling_due(visit) <= progress->told)
		return err;
	progress->told = telling_due(visit);
	progress_save(courier->ledger, progress);
	if (!carrier->describe)
		return 0;
	ended = progress->told == TOLD_ALL;
	return carrier->describe(carrier, &visit->recording->identity,
				 fr_found_state(visit->recording), ended ? progress->end_ns : 0,
				 (uint32_t)(progress->told + (ended ? progress->sent : 0)));
}

/* One that was salvaged without its arena grows if somebody who can see the arena does it again. */
static bool list_chunks(struct courier *courier, struct visit *visit, bool noted)
{
	struct progress *progress = &visit->progress;
	bool done = noted && progress->told == TOLD_ALL;

	if (done && visit->recording->state == FR_STOPPED)
		return false;
	owner_become(visit->scope->owner);
	visit->folder = scope_folder(visit->scope, visit->recording);
	done = done && !fr_chunk_exists(&visit->folder, (uint64_t)progress->known + 1, FR_SEALED);
	if (!done)
		fr_chunk_numbers(&visit->folder, FR_SEALED, &courier->numbers);
	owner_leave();
	return !done && !courier->numbers.failed;
}

static int visit_recording(struct courier *courier, const struct scope *scope,
			   const struct fr_found *recording)
{
	struct visit visit = { scope, recording, .folder = { { -1, -1 } } };
	struct progress *progress = &visit.progress;
	bool noted = progress_load(courier->ledger, recording->identity.id, scope->path, progress);
	bool listed = list_chunks(courier, &visit, noted);
	int64_t last = 0;
	int err = 0;

	if (listed && courier->numbers.size)
		last = (int64_t)((const uint64_t *)(courier->numbers.data +
						    courier->numbers.size))[-1];
	/* One that never seals a chunk leaves nothing behind, and so is no gap when it goes. */
	if (listed && (last || progress->known)) {
		if (last > progress->known) {
			progress->known = last;
			progress->told = FR_MIN(progress->told, TOLD_DEAD);
			noted = false;
		}
		if (!noted)
			progress_save(courier->ledger, progress);
		pass_gap(courier, &visit);
		courier->pending |=
			progress->sent < progress->known || progress->told < telling_due(&visit);
		if (courier->delivering)
			err = send_recording(courier, &visit);
	}
	fr_folder_close(&visit.folder);
	return err;
}

/* Dumps first, since somebody may be waiting for one. */
static int walk(struct courier *courier, bool delivering)
{
	const struct place *place;
	int err = 0;

	names_free(&courier->seen);
	courier->delivering = delivering;
	for (place = courier->places.first; place && !err; place = place->next)
		err = visit_dumps(courier, &place->scope);
	for (place = courier->places.first; place && !err; place = place->next) {
		const struct scope *scope = &place->scope;

		for (size_t i = 0; i < scope->count && !err; i++)
			if (is_first_sight(courier, scope->recordings[i].identity.id) &&
			    (scope->recordings[i].known || !scope->recordings[i].alive))
				err = visit_recording(courier, scope, &scope->recordings[i]);
	}
	return err;
}

static void survey(struct courier *courier)
{
	size_t count;

	fr_database_script(&courier->ledger->database, "BEGIN");
	places_refresh(&courier->places);
	courier->pending = false;
	walk(courier, false);
	count = courier->seen.count;
	for (const struct place *place = courier->places.first; place; place = place->next)
		if (!*place->scope.only)
			courier->incomplete |= progress_sweep(courier->carrier, place->scope.path,
							      &courier->seen, count);
	fr_database_script(&courier->ledger->database, "COMMIT");
}

static void tell_sent(const struct courier *courier)
{
	struct fr_bytes text = { 0 };

	if (courier->sent.chunks)
		put_count(&text, courier->sent.chunks, "chunk");
	if (courier->sent.dumps) {
		put(&text, text.size ? " and " : "");
		put_count(&text, courier->sent.dumps, "dump");
	}
	if (text.size)
		tell("Sent %.*s to %s", (int)text.size, text.data, courier->carrier->title);
	fr_bytes_free(&text);
}

static int deliver(struct courier *courier)
{
	struct carrier *carrier = courier->carrier;
	int err = fr_database_script(&courier->ledger->database, "BEGIN");

	courier->sent = courier->loaded = (struct count){ 0 };
	err = err ? err : walk(courier, true);
	err = err ? err : settle(courier);
	fr_database_script(&courier->ledger->database, "ROLLBACK");
	if (err && carrier->discard)
		carrier->discard(carrier);
	if (!err && courier->sent.chunks && carrier->delivered)
		carrier->delivered(carrier);
	tell_sent(courier);
	return err;
}

/* Returns whether all was delivered. */
static bool make_passes(struct courier *courier, bool once)
{
	struct carrier *carrier = courier->carrier;
	struct backoff backoff = { 0 };
	int64_t due = 0;

	while (!is_stopping() && !carrier->ledger.database.err) {
		int64_t began = fr_clock_read(CLOCK_PROCESS_CPUTIME_ID), next;
		bool ending;
		int err;

		survey(courier);
		next = fr_now() + rest_after(began, PASS_LONGEST);
		ending = once || places_are_over(&courier->places);
		if (courier->pending && fr_now() >= (ending ? backoff.until : due)) {
			err = deliver(courier);
			if (!err || courier->sent.chunks || courier->sent.dumps)
				backoff = (struct backoff){ 0 };
			if (err == -ECANCELED || carrier->ledger.database.err)
				break;
			if (err && !backoff_fail(&backoff, carrier->title,
						 carrier->reply->retry_after, ending))
				return false;
			due = err ? backoff.until : fr_now() + carrier->linger;
			courier->pending = err != 0;
		}
		if (ending && !courier->pending)
			break;
		places_release(&courier->places, courier->pending);
		wait_until(courier->pending ? FR_MIN(next, due) : next);
	}
	return true;
}

int courier_run(const struct plan *plan, struct carrier *carrier)
{
	struct courier courier = { .carrier = carrier, .ledger = &carrier->ledger };
	int status = STATUS_OK;

	places_open(&courier.places, plan, courier.ledger);
	if (!make_passes(&courier, plan->once) || (plan->once && courier.places.missing))
		status = STATUS_FAILED;
	else if ((courier.incomplete || courier.places.damaged) && !is_stopping())
		status = STATUS_DAMAGED;
	places_close(&courier.places);
	names_free(&courier.seen);
	fr_bytes_free(&courier.numbers);
	return ledger_close(courier.ledger, status);
}
