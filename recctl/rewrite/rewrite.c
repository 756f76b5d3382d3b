/* recctl/rewrite/rewrite.c - see rewrite.h. Decides what becomes of each chunk. */
#include "recctl/rewrite/rewrite.h"

#include "recctl/recording.h"
#include "recctl/report.h"
#include "recctl/rewrite/encode.h"

#include <stdlib.h>

struct rewriter {
	struct range range;
	bool passing; /* every chunk so far went unchanged */
	bool has_clock;
	struct fr_jfr_header clock; /* of the file's first chunk */
	struct fr_map starts;	    /* of the chunks written */

	struct names recordings;
	uint64_t foreign_count;
	int64_t foreign_end; /* when the last chunk of another writer ended */

	struct type_ids ids;
	struct keys keys;
	struct fr_bytes out;
};

struct rewriter *rewriter_open(const struct range *range)
{
	struct rewriter *rewriter = must(calloc(1, sizeof(*rewriter)));

	rewriter->range = *range;
	rewriter->passing = range_is_all(range);
	return rewriter;
}

void rewriter_close(struct rewriter *rewriter)
{
	fr_map_free(&rewriter->starts);
	names_free(&rewriter->recordings);
	type_ids_free(&rewriter->ids);
	keys_free(&rewriter->keys);
	fr_bytes_free(&rewriter->out);
	free(rewriter);
}

/* Other writers do not name their recordings, but a JVM starts each chunk at the very moment
 * that the one before it ends. Taking one recording for two does no harm. */
static size_t recording_number(struct rewriter *rewriter, struct fr_jfr_chunk *chunk)
{
	struct fr_jfr_string id = recording_of(chunk).id;

	if (id.bytes)
		return names_number(&rewriter->recordings, id.bytes, id.length);
	rewriter->foreign_count += chunk->header.start_ns != rewriter->foreign_end;
	rewriter->foreign_end = end_of(chunk->header.start_ns, chunk->header.duration_ns);
	return names_number(&rewriter->recordings, &rewriter->foreign_count,
			    sizeof(rewriter->foreign_count));
}

/* The entry is 0 until a chunk starts at that time, and then how far on to look for a free one. */
static uint64_t *start_entry(struct rewriter *rewriter, int64_t start_ns)
{
	uint64_t key = (uint64_t)start_ns ^ (uint64_t)INT64_MIN;

	return must(fr_map_at(&rewriter->starts, key ? key : 1));
}

static int64_t claim_start(struct rewriter *rewriter, int64_t start_ns)
{
	for (uint64_t step; (step = (*start_entry(rewriter, start_ns))++);)
		start_ns = (int64_t)((uint64_t)start_ns + step);
	return start_ns;
}

static bool pass(struct rewriter *rewriter, struct encoder *encoder, struct rewritten *out)
{
	struct fr_jfr_chunk *chunk = encoder->chunk;
	struct fr_jfr_cursor events = fr_jfr_events(chunk);
	struct fr_jfr_event event;

	if (encoder->recording || *start_entry(rewriter, chunk->header.start_ns))
		return false;
	for (size_t i = 0; i < chunk->schema.type_count; i++)
		if (encoder->types[i].id != chunk->schema.types[i].id)
			return false;
	*out = (struct rewritten){ .header = chunk->header, .body = events.at };
	while (fr_jfr_next_event(chunk, &events, &event) && fr_jfr_event_is_whole(chunk, &event))
		out->events++;
	if (chunk->err)
		return false;
	out->header.state = 0; /* The JDK would wait for a growing chunk to go on. */
	claim_start(rewriter, chunk->header.start_ns);
	keys_reserve(&rewriter->keys, chunk, encoder->types);
	return true;
}

/* Returns how many events it kept, or 0 if none but those that describe the chunk. */
static uint64_t encode_events(struct rewriter *rewriter, struct encoder *encoder)
{
	struct fr_jfr_chunk *chunk = encoder->chunk;
	struct fr_jfr_cursor events = fr_jfr_events(chunk);
	struct fr_jfr_event event;
	uint64_t kept = 0;
	bool any = range_is_all(&rewriter->range);

	while (fr_jfr_next_event(chunk, &events, &event)) {
		bool describes = encoder->types[event.type->index].describes;

		if ((describes ||
		     range_holds(&rewriter->range, event.start_ns, event.duration_ns)) &&
		    fr_jfr_event_is_whole(chunk, &event)) {
			encode_event(encoder, &event);
			any |= !describes;
			kept++;
		}
	}
	return any ? kept : 0;
}

static bool rewrite(struct rewriter *rewriter, struct encoder *encoder, struct rewritten *out)
{
	const struct fr_jfr_header *from = &encoder->chunk->header;
	struct fr_jfr_header *header = &out->header, *clock = &rewriter->clock;
	int64_t end = range_clamp(&rewriter->range, end_of(from->start_ns, from->duration_ns));

	/* Counting nanoseconds loses nothing of any later recording's times. */
	if (!rewriter->has_clock && clock->ticks_per_second != FR_JFR_NS_PER_SECOND) {
		clock->ticks_per_second = FR_JFR_NS_PER_SECOND;
		clock->start_ticks = 0;
	}
	encoder_begin(encoder);
	out->events = encode_events(rewriter, encoder);
	if (!out->events && !range_is_all(&rewriter->range))
		return false;
	*header = *from;
	header->state = 0;
	header->start_ns = claim_start(rewriter, range_clamp(&rewriter->range, from->start_ns));
	if (end < header->start_ns ||
	    __builtin_sub_overflow(end, header->start_ns, &header->duration_ns))
		header->duration_ns = 0;
	encoder_finish(encoder, header);
	out->body = rewriter->out.data + FR_JFR_HEADER_SIZE;
	return true;
}

bool rewrite_chunk(struct rewriter *rewriter, struct fr_jfr_chunk *chunk, struct rewritten *out)
{
	struct encoder encoder = {
		.chunk = chunk,
		.clock = &rewriter->clock,
		.keys = &rewriter->keys,
		.out = &rewriter->out,
	};
	bool kept;

	if (fr_jfr_load_pools(chunk))
		return false;
	if (!rewriter->has_clock)
		rewriter->clock = chunk->header;
	encoder.recording = recording_number(rewriter, chunk);
	encoder.types = type_ids_assign(&rewriter->ids, &chunk->schema);
	rewriter->passing = rewriter->passing && pass(rewriter, &encoder, out);
	kept = rewriter->passing || rewrite(rewriter, &encoder, out);
	rewriter->has_clock |= kept;
	encoder_free(&encoder);
	return kept;
}
