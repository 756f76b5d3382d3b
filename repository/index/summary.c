/* repository/index/summary.c - see summary.h. */
#include "repository/index/summary.h"

#include "repository/io.h"
#include "repository/jfr/stream.h"
#include "storage/memory.h"
#include "storage/text.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define COPY_FIELD(into, name) copy_field(chunk, value, name, into, sizeof(into))

static void copy_field(struct fr_jfr_chunk *chunk, struct fr_jfr_value event, const char *name,
		       char *into, size_t size)
{
	struct fr_jfr_string string = fr_jfr_get_string(chunk, event, name);
	struct fr_text text = fr_text_in(into, size);

	if (string.length)
		fr_text_add_bytes(&text, string.bytes, string.length);
}

static int64_t sum(int64_t a, int64_t b)
{
	int64_t total;

	return __builtin_add_overflow(a, b, &total) ? INT64_MAX : total;
}

static void read_own_event(struct fr_jfr_chunk *chunk, const struct fr_jfr_event *event,
			   struct fr_summary *summary)
{
	struct fr_jfr_value value = fr_jfr_event_value(event);
	const char *name = event->type->name + strlen("flightrec.");

	if (!strcmp(name, "Loss")) {
		summary->lost = sum(summary->lost, fr_jfr_get_integer(chunk, value, "count"));
	} else if (!strcmp(name, "Recording")) {
		COPY_FIELD(summary->id, "id");
		COPY_FIELD(summary->parent, "parent");
		COPY_FIELD(summary->service, "service");
		COPY_FIELD(summary->host, "host");
		COPY_FIELD(summary->build_id, "buildId");
		summary->pid = fr_jfr_get_integer(chunk, value, "pid");
		summary->number = fr_jfr_get_integer(chunk, value, "chunk");
		summary->began_ns =
			fr_jfr_time_ns(&chunk->header, fr_jfr_get_integer(chunk, value, "began"));
	} else if (!strcmp(name, "Crash")) {
		strcpy(summary->reason, "crash"); /* NOLINT: it fits */
		summary->reason_ns = event->start_ns;
		summary->crashed = true;
	} else if (!strcmp(name, "Dump") && event->start_ns >= summary->reason_ns) {
		COPY_FIELD(summary->reason, "reason");
		summary->reason_ns = event->start_ns;
	}
}

static void count_events(struct fr_jfr_chunk *chunk, struct fr_summary *summary, const bool *own)
{
	struct fr_jfr_cursor events = fr_jfr_events(chunk);
	int64_t first = summary->start_ns, last = summary->end_ns;
	struct fr_jfr_event event;

	while (fr_jfr_next_event(chunk, &events, &event)) {
		struct fr_type_summary *type = &summary->types[event.type->index];

		type->count++;
		type->total_duration_ns = sum(type->total_duration_ns, event.duration_ns);
		type->max_duration_ns = FR_MAX(type->max_duration_ns, event.duration_ns);
		first = FR_MIN(first, event.start_ns);
		last = FR_MAX(last, sum(event.start_ns, event.duration_ns));
		if (own[event.type->index]) {
			/* A copy, so that the one in the loop can stay in registers. */
			struct fr_jfr_event copy = event;

			read_own_event(chunk, &copy, summary);
		}
	}
	summary->start_ns = first;
	summary->end_ns = last;
}

int fr_summary_of(struct fr_jfr_chunk *chunk, struct fr_summary *summary)
{
	const struct fr_jfr_schema *schema = &chunk->schema;
	bool *own = calloc(schema->type_count + 1, sizeof(*own));
	int err = 0;

	*summary = (struct fr_summary){
		.start_ns = chunk->header.start_ns,
		.end_ns = sum(chunk->header.start_ns, chunk->header.duration_ns),
		.bytes = (int64_t)chunk->header.size,
		.types = calloc(schema->type_count + 1, sizeof(*summary->types)),
	};
	if (!own || !summary->types || fr_outline_of(schema, &summary->outline))
		err = -ENOMEM;
	for (size_t i = 0; i < schema->type_count && !err; i++)
		own[i] = !strncmp(schema->types[i].name, "flightrec.", strlen("flightrec."));
	if (!err)
		count_events(chunk, summary, own);
	for (size_t i = 0; i < schema->type_count && !err; i++) {
		struct fr_type_summary type = summary->types[i];

		if (!type.count)
			continue;
		type.name = strdup(schema->types[i].name);
		summary->types[summary->type_count++] = type;
		summary->events += type.count;
		err = type.name ? 0 : -ENOMEM;
	}
	free(own);
	if (err)
		fr_summary_free(summary);
	return err;
}

int fr_summary_read(const void *data, size_t size, struct fr_summary *summary)
{
	struct fr_jfr_chunk chunk;
	int err = fr_jfr_open(&chunk, data, size);

	if (err)
		return err;
	err = fr_summary_of(&chunk, summary);
	fr_jfr_close(&chunk);
	return err;
}

int fr_summary_of_dump(int fd, const char *name, struct fr_summary *summary)
{
	struct fr_jfr_stream *stream;
	struct fr_summary chunk;
	struct stat status;
	const uint8_t *data;
	size_t size;
	int result = fr_jfr_stream_open(fd, &stream);

	/* If the event with the reason was lost, the name and the file's time must do. */
	*summary = (struct fr_summary){ .reason_ns =
						fstat(fd, &status) ? 0 : fr_modified_ns(&status) };
	snprintf(summary->reason, sizeof(summary->reason), "%.*s", (int)strcspn(name, "-"), name);
	if (result)
		return result;
	while ((result = fr_jfr_stream_next(stream, &data, &size)) > 0 &&
	       !(result = fr_summary_read(data, size, &chunk))) {
		fr_summary_free(&chunk);
		if (!*chunk.reason) {
			memcpy(chunk.reason, summary->reason, sizeof(chunk.reason));
			chunk.reason_ns = summary->reason_ns;
		}
		*summary = chunk;
	}
	fr_jfr_stream_close(stream);
	return result;
}

void fr_summary_free(struct fr_summary *summary)
{
	for (size_t i = 0; i < summary->type_count; i++)
		free(summary->types[i].name);
	free(summary->types);
	free(summary->outline.bytes);
	summary->outline = (struct fr_outline){ 0 };
	summary->types = NULL;
	summary->type_count = 0;
}
