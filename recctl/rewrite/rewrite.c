/* recctl/rewrite/rewrite.c - see rewrite.h. Decides what becomes of each chunk. */
#include "recctl/rewrite/rewrite.h"

#include "recctl/output/put.h"
#include "recctl/recording.h"
#include "recctl/rewrite/meanings.h"
#include "recctl/rewrite/scrub.h"

#include <stdlib.h>

struct rewriter {
	struct range range;
	struct scrub *scrub;
	bool passing; /* every chunk so far went unchanged */
	bool has_clock;
	struct fr_jfr_header clock; /* of the file's first chunk */
	struct fr_map starts;	    /* of the chunks written */

	size_t numbered;	 /* how many recordings there have been; below, they count from 1 */
	struct names recordings; /* the ids of ours */
	struct fr_bytes numbers; /* by id */
	struct meanings meanings;
	size_t foreign;	     /* the last of another writer's */
	int64_t foreign_end; /* when its last chunk ended */

	struct type_ids ids;
	struct keys keys;
	struct fr_bytes out;
};

struct rewriter *rewriter_open(const struct range *range, struct scrub *scrub)
{
	struct rewriter *rewriter = must(calloc(1, sizeof(*rewriter)));

	rewriter->range = *range;
	rewriter->scrub = scrub;
	rewriter->passing = range_is_all(range) && !scrub;
	return rewriter;
}

void rewriter_close(struct rewriter *rewriter)
{
	fr_map_free(&rewriter->starts);
	names_free(&rewriter->recordings);
	fr_bytes_free(&rewriter->numbers);
	meanings_free(&rewriter->meanings);
	type_ids_free(&rewriter->ids);
	keys_free(&rewriter->keys);
	fr_bytes_free(&rewriter->out);
	free(rewriter);
}

/* Other writers do not name their recordings, but a JVM starts each chunk at the very moment
 * that the one before it ends. Taking one recording for two does no harm. */
static size_t foreign_number(struct rewriter *rewriter, const struct fr_jfr_header *header)
{
	if (!rewriter->foreign || header->start_ns != rewriter->foreign_end)
		rewriter->foreign = ++rewriter->numbered;
	rewriter->foreign_end = end_of(header->start_ns, header->duration_ns);
	return rewriter->foreign - 1;
}

/* Our keys start again after FR_JFR_KEY_MAX. From the first that has come round to a new meaning,
 * the recording counts as another. */
static size_t recording_number(struct rewriter *rewriter, const struct encoder *encoder)
{
	struct fr_jfr_string id = recording_of(encoder->chunk).id;
	size_t *number;

	if (!id.bytes)
		return foreign_number(rewriter, &encoder->chunk->header);
	number = element_at(&rewriter->numbers,
			    names_number(&rewriter->recordings, id.bytes, id.length),
			    sizeof(*number));
	if (!*number ||
	    !meanings_hold(&rewriter->meanings, *number, encoder->chunk, encoder->types))
		*number = ++rewriter->numbered;
	meanings_learn(&rewriter->meanings, *number, encoder->chunk, encoder->types);
	return *number - 1;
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

static void finish(struct rewriter *rewriter, struct fr_jfr_header header, struct rewritten *out)
{
	header.state = 0; /* The JDK would wait for a growing chunk to go on. */
	fr_jfr_header_encode(&header, rewriter->out.data);
	out->bytes = rewriter->out.data;
	out->size = rewriter->out.size;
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
	out->events = 0;
	while (fr_jfr_next_event(chunk, &events, &event) && fr_jfr_event_is_whole(chunk, &event))
		out->events++;
	if (chunk->err)
		return false;
	fr_bytes_clear(&rewriter->out);
	put_bytes(&rewriter->out, chunk->data, chunk->header.size);
	finish(rewriter, chunk->header, out);
	claim_start(rewriter, chunk->header.start_ns);
	keys_reserve(&rewriter->keys, chunk, encoder->types);
	return true;
}

/* Returns whether anything happened within the range. */
static bool encode_events(struct rewriter *rewriter, struct encoder *encoder, uint64_t *kept)
{
	struct fr_jfr_chunk *chunk = encoder->chunk;
	struct fr_jfr_cursor events = fr_jfr_events(chunk);
	struct fr_jfr_event event;
	bool any = false;

	while (fr_jfr_next_event(chunk, &events, &event)) {
		bool describes = encoder->types[event.type->index].describes;

		if (!(describes ||
		      range_holds(&rewriter->range, event.start_ns, event.duration_ns)) ||
		    !fr_jfr_event_is_whole(chunk, &event))
			continue;
		any |= !describes;
		if (!rewriter->scrub || scrub_admits(rewriter->scrub, &event)) {
			encode_event(encoder, &event);
			++*kept;
		}
	}
	return any;
}

static bool rewrite(struct rewriter *rewriter, struct encoder *encoder, struct rewritten *out)
{
	const struct fr_jfr_header *from = &encoder->chunk->header;
	struct fr_jfr_header header = *from, *clock = &rewriter->clock;
	int64_t end = range_clamp(&rewriter->range, end_of(from->start_ns, from->duration_ns));
	bool any;

	/* Counting nanoseconds loses nothing of any later recording's times. */
	if (!rewriter->has_clock && clock->ticks_per_second != FR_JFR_NS_PER_SECOND) {
		clock->ticks_per_second = FR_JFR_NS_PER_SECOND;
		clock->start_ticks = 0;
	}
	encoder_begin(encoder);
	out->events = 0;
	if (rewriter->scrub)
		scrub_begin(rewriter->scrub, encoder);
	any = encode_events(rewriter, encoder, &out->events) || range_is_all(&rewriter->range);
	if (rewriter->scrub) {
		scrub_settle(rewriter->scrub);
		encode_events(rewriter, encoder, &out->events);
		scrub_end(rewriter->scrub);
	}
	if (!any)
		return false;
	header.start_ns = claim_start(rewriter, range_clamp(&rewriter->range, from->start_ns));
	if (end < header.start_ns ||
	    __builtin_sub_overflow(end, header.start_ns, &header.duration_ns))
		header.duration_ns = 0;
	encoder_finish(encoder, &header);
	finish(rewriter, header, out);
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
	encoder.types = type_ids_assign(&rewriter->ids, &chunk->schema);
	encoder.recording = recording_number(rewriter, &encoder);
	rewriter->passing = rewriter->passing && pass(rewriter, &encoder, out);
	kept = rewriter->passing || rewrite(rewriter, &encoder, out);
	rewriter->has_clock |= kept;
	encoder_free(&encoder);
	return kept;
}
