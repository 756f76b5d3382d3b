/* recctl/source/shelf.c - see shelf.h. */
#include "recctl/source/shelf.h"

#include "recctl/output/put.h"
#include "recctl/source/reading.h"
#include "repository/store.h"
#include "storage/error.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

struct place {
	const struct fr_found *recording; /* or else in memory, the file or the spool */
	uint64_t number;		  /* in the recording or the file */
	uint64_t offset;
	struct fr_jfr_header header; /* as it was: a file may still be growing */
	enum chunk_kind kind;
	bool spooled;
	bool unreadable;
	bool reported;
};

/* Holds one open chunk, also after it has been returned. */
struct desk {
	struct fr_jfr_chunk chunk; /* first, to lead back to the desk */
	struct fr_bytes data;
	size_t number;
	size_t borrowers;
	struct desk *next;
};

static struct place *place_of(const struct shelf *shelf, size_t number)
{
	return (struct place *)shelf->places.data + number;
}

static void add(struct shelf *shelf, const struct place *place)
{
	put_bytes(&shelf->places, place, sizeof(*place));
	shelf->count++;
}

void shelf_add_sealed(struct shelf *shelf, const struct fr_found *recording, uint64_t number)
{
	add(shelf, &(struct place){ .recording = recording, .number = number });
}

/* What is only in a shadow is soon moved or dropped. */
static bool is_at_home(const struct scope *scope, struct chunk_origin origin)
{
	struct fr_folder home = { { -1, -1 } };
	bool found;

	if (!origin.recording)
		return false;
	owner_become(scope->owner);
	home.dirs[FR_HOME] = fr_home_open(scope->repository, origin.recording->identity.id);
	found = fr_chunk_exists(&home, origin.number, FR_OPEN);
	fr_folder_close(&home);
	owner_leave();
	return found;
}

static bool is_in_file(struct shelf *shelf, int fd, const struct fr_jfr_chunk *chunk,
		       uint64_t offset)
{
	uint8_t header[FR_JFR_HEADER_SIZE];

	if (fd < 0 || fr_read_at(fd, header, sizeof(header), offset) != sizeof(header) ||
	    memcmp(header, chunk->data, sizeof(header)) != 0)
		return false;
	if (!shelf->has_file)
		shelf->file = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	shelf->has_file = shelf->file >= 0;
	return shelf->has_file;
}

int shelf_add_given(struct shelf *shelf, struct chunk_origin origin,
		    const struct fr_jfr_chunk *chunk, bool wanted)
{
	struct place place = { .number = origin.number,
			       .offset = shelf->file_at,
			       .header = chunk->header,
			       .kind = origin.kind };

	shelf->file_at += chunk->header.size;
	if (!wanted)
		return 0;
	if (origin.kind == CHUNK_SALVAGED) {
		place.offset = shelf->salvaged.size;
		put_bytes(&shelf->salvaged, chunk->data, chunk->header.size);
	} else if (is_at_home(shelf->scope, origin)) {
		place.recording = origin.recording;
	} else if (!is_in_file(shelf, origin.fd, chunk, place.offset)) {
		place.spooled = true;
		place.offset = shelf->spool.size;
	}
	place.reported = chunk->err; /* by the source */
	add(shelf, &place);
	return place.spooled ? scratch_append(&shelf->spool, chunk->data, chunk->header.size) : 0;
}

static int load_from_recording(const struct scope *scope, const struct place *place,
			       struct fr_bytes *data)
{
	struct fr_chunk_file file = { .fd = -1 };
	struct fr_folder folder;
	int err;

	owner_become(scope->owner);
	folder = scope_folder(scope, place->recording);
	if (place->kind == CHUNK_CUT)
		err = reading_load_cut(&folder, place->number, &place->header, data);
	else if (!(err = fr_chunk_find(&folder, place->number, FR_SEALED, &file)))
		err = fr_chunk_load(&file, !place->recording->alive, data);
	fr_close(file.fd);
	fr_folder_close(&folder);
	owner_leave();
	return err;
}

static int load(const struct shelf *shelf, const struct place *place, struct fr_bytes *data)
{
	size_t size = place->header.size;
	ssize_t got;

	if (place->recording)
		return load_from_recording(shelf->scope, place, data);
	fr_bytes_clear(data);
	if (place->kind == CHUNK_SALVAGED) {
		put_bytes(data, shelf->salvaged.data + place->offset, size);
		return 0;
	}
	got = fr_read_at(place->spooled ? shelf->spool.fd : shelf->file,
			 must(fr_bytes_room(data, size)), size, place->offset);
	if (got != (ssize_t)size)
		return got < 0 ? (int)got : -EBADMSG;
	fr_jfr_header_encode(&place->header, data->data);
	data->size = size;
	return 0;
}

static void note_trouble(struct shelf *shelf, struct place *place, int err, const char *why)
{
	const char *where = place->recording ? place->recording->identity.id : shelf->scope->name;

	if (err == -ENOMEM)
		out_of_memory();
	if (err == -ENOENT && !shelf->any_gone)
		report(0, "%s: chunks from %" PRIu64 " on were removed before they could be read",
		       where, place->number);
	else if (err != -ENOENT && !place->reported)
		report(0, "%s: chunk %" PRIu64 " is damaged: %s", where, place->number, why);
	shelf->any_gone |= err == -ENOENT;
	shelf->damaged |= err != -ENOENT;
	place->reported = true;
}

static struct desk *desk_for(struct shelf *shelf, size_t number)
{
	struct desk *idle = NULL;

	for (struct desk *desk = shelf->desks; desk; desk = desk->next) {
		if (desk->chunk.data && desk->number == number)
			return desk;
		if (!desk->borrowers)
			idle = desk;
	}
	if (!idle) {
		idle = must(calloc(1, sizeof(*idle)));
		idle->next = shelf->desks;
		shelf->desks = idle;
	}
	fr_jfr_close(&idle->chunk);
	idle->number = number;
	return idle;
}

struct fr_jfr_chunk *shelf_borrow(struct shelf *shelf, size_t number)
{
	struct place *place = place_of(shelf, number);
	struct desk *desk = place->unreadable ? NULL : desk_for(shelf, number);
	int err;

	if (desk && !desk->chunk.data) {
		err = load(shelf, place, &desk->data);
		if (err)
			fr_fail(err, "%s",
				err == -EBADMSG ? "it cannot be read to its end" : strerror(-err));
		else
			err = fr_jfr_open(&desk->chunk, desk->data.data, desk->data.size);
		if (err) {
			note_trouble(shelf, place, err, frec_error());
			desk->chunk = (struct fr_jfr_chunk){ 0 };
			place->unreadable = true;
		}
	}
	if (!desk || place->unreadable)
		return NULL;
	desk->borrowers++;
	return &desk->chunk;
}

void shelf_return(struct shelf *shelf, struct fr_jfr_chunk *chunk)
{
	struct desk *desk = (struct desk *)chunk;

	if (chunk->err)
		note_trouble(shelf, place_of(shelf, desk->number), chunk->err, chunk->damage);
	desk->borrowers--;
}

void shelf_close(struct shelf *shelf)
{
	for (struct desk *desk = shelf->desks, *next; desk; desk = next) {
		next = desk->next;
		fr_jfr_close(&desk->chunk);
		fr_bytes_free(&desk->data);
		free(desk);
	}
	if (shelf->has_file)
		fr_close(shelf->file);
	scratch_close(&shelf->spool);
	fr_bytes_free(&shelf->salvaged);
	fr_bytes_free(&shelf->places);
}
