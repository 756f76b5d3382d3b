/* recctl/source/source.c - see source.h. */
#include "recctl/source/source.h"

#include "recctl/gzip.h"
#include "recctl/net/s3.h"
#include "recctl/output/human.h"
#include "recctl/output/terminal.h"
#include "recctl/report.h"
#include "recctl/source/objects.h"
#include "recctl/source/reading.h"
#include "repository/index/index.h"
#include "repository/jfr/stream.h"
#include "storage/clock.h"
#include "storage/error.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#define INDEX_BUSY_MS 200
#define FOLLOW_EVERY (100 * FR_MILLISECOND)

struct source {
	struct scope *scope; /* `own`, or the caller's */
	struct scope own;
	int fd; /* of a file */
	struct objects *objects;
	struct fr_jfr_stream *stream; /* of the file, or of the current object */

	struct fr_bytes readings;
	size_t current;
	struct fr_bytes loaded;
	int64_t previous_end; /* of the current recording's previous chunk */

	struct fr_jfr_chunk chunk;
	const char *where; /* that chunk's file or recording, and its place in that */
	uint64_t position;
	bool progress;
	bool gave_any;
	bool damaged;
	bool failed;
};

static struct reading *readings(const struct source *source)
{
	return (struct reading *)source->readings.data;
}

static size_t reading_count(const struct source *source)
{
	return source->readings.size / sizeof(struct reading);
}

void source_note_recovery(void *context, const struct fr_recovered *recovered)
{
	bool *damaged = context;

	if (recovered->damaged)
		report(0, "part of recording %s was damaged, and is lost", recovered->identity->id);
	*damaged |= recovered->damaged;
}

/* All at once, so that every live process is read up to the same moment. */
static void open_readings(struct source *source)
{
	int64_t patience = READING_PATIENCE;
	struct reading reading;

	owner_become(source->scope->owner);
	for (size_t i = 0; i < source->scope->count; i++) {
		reading_open(&reading, source->scope, &source->scope->recordings[i], &patience);
		source->damaged |= reading.trouble;
		put_bytes(&source->readings, &reading, sizeof(reading));
	}
	owner_leave();
}

static void open_stream(struct source *source, int fd)
{
	if (fr_jfr_stream_open(fd, &source->stream))
		out_of_memory();
	fr_jfr_stream_accept(source->stream, &gzip_packing);
}

static int open_file(struct source *source, const char *name)
{
	if (is_s3_name(name))
		return objects_open(name, &source->objects);
	source->fd = open(strcmp(name, "-") ? name : "/dev/stdin", O_RDONLY | O_CLOEXEC | O_NOCTTY);
	if (source->fd < 0)
		return report(STATUS_FAILED, "cannot open '%s': %s", name, strerror(errno));
	open_stream(source, source->fd);
	return STATUS_OK;
}

static int begin(struct source *source, struct source **out)
{
	source->where = source_title(source->scope->name);
	source->fd = -1;
	if (source->scope->is_file && open_file(source, source->scope->name)) {
		free(source);
		return STATUS_FAILED;
	}
	open_readings(source);
	*out = source;
	return STATUS_OK;
}

int source_open(const char *name, struct source **out)
{
	struct source *source = must(calloc(1, sizeof(*source)));
	int status = scope_open(name, &source->own, source_note_recovery, &source->damaged);

	source->scope = &source->own;
	if (!status)
		return begin(source, out);
	free(source);
	return status;
}

int source_open_in(struct scope *scope, struct source **out)
{
	struct source *source = must(calloc(1, sizeof(*source)));

	source->scope = scope;
	return begin(source, out);
}

struct chunk_origin source_origin(const struct source *source)
{
	const struct reading *reading;

	if (source->scope->is_file)
		return (struct chunk_origin){ source->fd, NULL, source->position, CHUNK_SEALED };
	reading = &readings(source)[source->current];
	return (struct chunk_origin){ -1, &source->scope->recordings[source->current],
				      reading->number, reading->kind };
}

/* Passes over the chunks whose rows lie outside the range, or with `all` those that have one. */
static void pass_over(struct reading *reading, struct fr_database *index, const struct range *range,
		      bool all)
{
	sqlite3_stmt *row = fr_database_run(
		index,
		"SELECT substr(id, length(?1) + 2) FROM chunks WHERE recording_id = ?1"
		" AND (end_ns < ?2 OR start_ns >= ?3 OR ?4) ORDER BY id",
		"tiii", reading->recording.identity.id, range->since, range->until, (int64_t)all);

	for (; row; row = fr_database_next(index, row)) {
		uint64_t number = (uint64_t)sqlite3_column_int64(row, 0);

		put_bytes(&reading->unwanted, &number, sizeof(number));
	}
}

/* A row never changes, so an index that is behind, busy or broken only makes us read more. */
void source_limit(struct source *source, const struct range *range)
{
	const struct scope *scope = source->scope;
	struct fr_database index;

	if (source->objects)
		objects_limit(source->objects, range);
	if (range_is_all(range) || scope->is_file || scope->repository < 0)
		return;
	owner_become(scope->owner);
	fr_database_open(&index, scope->repository, scope->path, FR_INDEX_FILE, false,
			 INDEX_BUSY_MS);
	for (size_t i = 0; i < reading_count(source); i++)
		pass_over(&readings(source)[i], &index, range, false);
	fr_database_close(&index);
	owner_leave();
}

void source_skip_indexed(struct source *source, struct fr_database *index)
{
	source->gave_any = true; /* through the index */
	for (size_t i = 0; i < reading_count(source); i++) {
		struct reading *reading = &readings(source)[i];
		const struct fr_found *recording = &reading->recording;

		reading->skipped = recording->state >= FR_STOPPED && recording->place == FR_HOME;
		if (!reading->skipped)
			pass_over(reading, index, &RANGE_ALL, true);
	}
}

void source_will_follow(struct source *source)
{
	for (size_t i = 0; i < reading_count(source); i++)
		reading_will_follow(&readings(source)[i]);
}

void source_show_progress(struct source *source)
{
	source->progress = true;
}

static void show_progress(const struct source *source)
{
	const uint64_t steps = 1000; /* for each recording */
	struct stat status;

	if (source->current < reading_count(source)) {
		const struct reading *reading = &readings(source)[source->current];
		size_t chunks = FR_MAX(reading->numbers.size / sizeof(uint64_t), 1);

		progress_show(steps * source->current + steps * reading->next / chunks,
			      steps * reading_count(source));
	} else if (source->objects) {
		objects_show_progress(source->objects);
	} else if (source->stream && !fstat(source->fd, &status)) {
		progress_show((uint64_t)lseek(source->fd, 0, SEEK_CUR), (uint64_t)status.st_size);
	}
}

static void note_chunk_error(struct source *source, int err, const char *why)
{
	if (err == -ENOMEM)
		out_of_memory();
	source->damaged = true;
	report(0, "%s: chunk %" PRIu64 " is damaged: %s", source->where, source->position, why);
}

static void release_chunk(struct source *source)
{
	if (source->chunk.err)
		note_chunk_error(source, source->chunk.err, source->chunk.damage);
	fr_jfr_close(&source->chunk);
}

static bool open_chunk(struct source *source, const uint8_t *data, size_t size)
{
	int err = fr_jfr_open(&source->chunk, data, size);

	if (err)
		note_chunk_error(source, err, frec_error());
	source->gave_any |= !err;
	return !err;
}

static bool next_in_file(struct source *source)
{
	const uint8_t *data;
	size_t size;
	int result;

	while ((result = fr_jfr_stream_next(source->stream, &data, &size)) > 0) {
		source->position++;
		if (open_chunk(source, data, size))
			return true;
	}
	if (result < 0) {
		/* One bad object among many is like one bad chunk. */
		bool damaged = result == -EBADMSG || source->objects;

		source->damaged |= damaged;
		source->failed |= !damaged;
		report(0, "%s: %s", source->where, frec_error());
		if (result == -ENOEXEC)
			hint(0, "a recording's file is a .jfr, a .jfr.lz4 or a .jfr.gz");
	}
	return false;
}

static bool next_in_objects(struct source *source)
{
	while (!source->stream || !next_in_file(source)) {
		int fd, result;

		if (source->stream)
			fr_jfr_stream_close(source->stream);
		source->stream = NULL;
		source->position = 0;
		result = source->failed ? 0 : objects_next(source->objects, &source->where, &fd);
		if (!result)
			return false;
		if (result > 0) {
			open_stream(source, fd);
			continue;
		}
		source->damaged |= result == -ENOENT;
		source->failed |= result != -ENOENT;
		report(0, "%s: %s", source->where, frec_error());
	}
	return true;
}

static void note_gap(struct source *source, const struct reading *reading, uint64_t previous)
{
	const struct fr_jfr_header *header = &source->chunk.header;
	struct fr_bytes span = { 0 };

	if (previous > reading->passed && reading->number > previous + 1 && source->previous_end) {
		put_time(&span, source->previous_end);
		put(&span, " to ");
		put_time(&span, header->start_ns);
		report(0, "%s: nothing is left from %.*s", source->where, (int)span.size,
		       span.data);
		fr_bytes_free(&span);
	}
	source->previous_end = end_of(header->start_ns, header->duration_ns);
}

static bool next_in_recordings(struct source *source)
{
	while (source->current < reading_count(source)) {
		struct reading *reading = &readings(source)[source->current];
		uint64_t previous = reading->number;
		int result;

		owner_become(source->scope->owner);
		result = reading_next(reading, source->scope, &source->loaded);
		owner_leave();
		source->where = reading->recording.identity.id;
		source->position = reading->number;
		if (result > 0 && open_chunk(source, source->loaded.data, source->loaded.size)) {
			note_gap(source, reading, previous);
			return true;
		}
		if (result < 0)
			note_chunk_error(source, result,
					 result == -EBADMSG ? "it cannot be read to its end"
							    : strerror(-result));
		source->current += result == 0;
	}
	return false;
}

struct fr_jfr_chunk *source_next(struct source *source)
{
	release_chunk(source);
	if (source->progress)
		show_progress(source);
	if (source->objects  ? next_in_objects(source)
	    : source->stream ? next_in_file(source)
			     : next_in_recordings(source))
		return &source->chunk;
	progress_clear();
	return NULL;
}

/* Takes in recordings that have begun or ended. Returns whether any is alive. */
static bool look_again(struct source *source)
{
	struct scope *scope = source->scope;
	bool any_alive = false;

	scope_refresh(scope, source_note_recovery, &source->damaged);
	for (const struct fr_found *found = scope->recordings;
	     found < scope->recordings + scope->count; found++) {
		struct reading fresh = { .recording = *found,
					 .folder = { { -1, -1 } },
					 .tail = -1 };
		size_t i = 0;

		while (i < reading_count(source) &&
		       strcmp(readings(source)[i].recording.identity.id, found->identity.id) != 0)
			i++;
		if (i == reading_count(source))
			put_bytes(&source->readings, &fresh, sizeof(fresh));
		any_alive |= found->alive;
	}
	return any_alive;
}

static bool next_fresh(struct source *source, size_t *fresh)
{
	for (size_t tried = 0; tried < reading_count(source); tried++) {
		struct reading *reading =
			&readings(source)[source->current++ % reading_count(source)];
		int found;

		owner_become(source->scope->owner);
		found = reading_follow(reading, source->scope, &source->loaded, fresh);
		owner_leave();
		source->where = reading->recording.identity.id;
		source->position = reading->number;
		if (found && open_chunk(source, source->loaded.data, source->loaded.size))
			return true;
	}
	return false;
}

struct fr_jfr_chunk *source_follow(struct source *source, size_t *fresh)
{
	release_chunk(source);
	for (bool alive = !source->scope->is_file; !next_fresh(source, fresh);
	     alive = look_again(source)) {
		if (!alive)
			return NULL;
		fr_sleep(FOLLOW_EVERY);
	}
	return &source->chunk;
}

int source_close(struct source *source)
{
	int status = STATUS_OK;

	release_chunk(source);
	if (source->failed || source->damaged)
		status = source->failed || !source->gave_any ? STATUS_FAILED : STATUS_DAMAGED;
	if (source->stream)
		fr_jfr_stream_close(source->stream);
	if (source->objects)
		objects_close(source->objects);
	for (size_t i = 0; i < reading_count(source); i++)
		reading_close(&readings(source)[i]);
	fr_bytes_free(&source->readings);
	fr_bytes_free(&source->loaded);
	fr_close(source->fd);
	if (source->scope == &source->own)
		scope_close(source->scope);
	free(source);
	return status;
}
