/* repository/jfr/reader.h - reads one chunk held in memory, ours or any other writer's.
 *
 * Opening reads the header and the schema. Events are then stepped over without decoding their
 * fields (values.h does that), and the constant pools are loaded when a key is first resolved.
 * Nothing is trusted: time and memory are bounded by the chunk's size and by the limits below.
 *
 * Threads: one chunk belongs to one thread at a time.
 * Signals: not safe.
 */
#ifndef FR_JFR_READER_H
#define FR_JFR_READER_H

#include "repository/jfr/cursor.h"
#include "repository/jfr/schema.h"
#include "repository/jfr/values.h"
#include "storage/map.h"

#define FR_JFR_CHUNK_MAX INT32_MAX
#define FR_JFR_METADATA_MAX (64 << 20) /* bytes */
#define FR_JFR_NODES_MAX (1 << 21)     /* the metadata's strings, elements and attributes */
#define FR_JFR_TYPES_MAX 16384
#define FR_JFR_FIELDS_MAX 1024 /* of one type */
#define FR_JFR_DEPTH_MAX 32    /* of elements in the metadata, and of values within values */

#define FR_JFR_NS_PER_SECOND 1000000000

struct fr_jfr_chunk {
	const uint8_t *data;
	struct fr_jfr_header header;
	struct fr_jfr_schema schema;
	/* The first thing that went wrong since opening, or 0 and NULL. What is damaged reads as
	 * null or ends an iteration, so a caller need only look when it is done. */
	int err;
	const char *damage;

	/* The rest is the reader's own. */
	struct fr_jfr_constants *pools; /* by type index */
	bool pools_tried;
	int pools_err;
	struct fr_map converted; /* offset of a string that is not UTF-8 -> its conversion */
	struct fr_jfr_block *blocks;
};

struct fr_jfr_event {
	const struct fr_jfr_type *type;
	int64_t start_ns;	   /* since the Unix epoch */
	int64_t duration_ns;	   /* 0 unless the type is timed */
	size_t size;		   /* of the whole record */
	struct fr_jfr_cursor body; /* all fields, from the start time on */
};

/* Returns 0, -ENOTSUP for another version of the format, or -EBADMSG. */
int fr_jfr_check_header(const struct fr_jfr_header *header);

/* Reads the chunk at the start of data, which must outlive it. Returns 0, or else leaves nothing
 * to close and returns -ENOEXEC (not JFR), -ENOTSUP, -EBADMSG or -ENOMEM. */
int fr_jfr_open(struct fr_jfr_chunk *chunk, const void *data, size_t size);
void fr_jfr_close(struct fr_jfr_chunk *chunk);

/* Loads the constant pools now, unless that was done. Returns 0 or a negative errno. */
int fr_jfr_load_pools(struct fr_jfr_chunk *chunk);

/* Where the constant's value begins, or NULL. */
const uint8_t *fr_jfr_find_constant(struct fr_jfr_chunk *chunk, const struct fr_jfr_type *type,
				    uint64_t key);

/* Calls visit for each constant, in no order. */
void fr_jfr_each_key(struct fr_jfr_chunk *chunk,
		     void (*visit)(void *context, const struct fr_jfr_type *type, uint64_t key),
		     void *context);

/* Notes the damage in the chunk and for frec_error(), and returns -EBADMSG. */
int fr_jfr_damaged(struct fr_jfr_chunk *chunk, const char *damage);

/* value * multiplier / divisor, held within the range of the result. */
int64_t fr_jfr_scale(int64_t value, uint64_t multiplier, uint64_t divisor);

FR_INLINE int64_t fr_jfr_span_ns(const struct fr_jfr_header *header, int64_t ticks)
{
	if (FR_LIKELY(header->ticks_per_second == FR_JFR_NS_PER_SECOND))
		return ticks;
	return fr_jfr_scale(ticks, FR_JFR_NS_PER_SECOND, header->ticks_per_second);
}

/* Unsigned, so that nonsense wraps around instead of being undefined. */
FR_INLINE int64_t fr_jfr_time_ns(const struct fr_jfr_header *header, int64_t ticks)
{
	int64_t since = (int64_t)((uint64_t)ticks - (uint64_t)header->start_ticks);

	return (int64_t)((uint64_t)header->start_ns + (uint64_t)fr_jfr_span_ns(header, since));
}

/* From a place in the chunk to its end. */
FR_INLINE struct fr_jfr_cursor fr_jfr_cursor_at(const struct fr_jfr_chunk *chunk, const uint8_t *at)
{
	const uint8_t *end = chunk->data + chunk->header.size;

	return (struct fr_jfr_cursor){ .at = at, .end = end, .readable = end };
}

/* Where fr_jfr_next_event() starts. */
FR_INLINE struct fr_jfr_cursor fr_jfr_events(const struct fr_jfr_chunk *chunk)
{
	return fr_jfr_cursor_at(chunk, chunk->data + FR_JFR_HEADER_SIZE);
}

/* What fr_jfr_next_event() leaves: any record, at any place, at any clock rate. Returns where the
 * next record begins, or NULL if there is no event. */
const uint8_t *fr_jfr_seek_event(struct fr_jfr_chunk *chunk, const uint8_t *at,
				 struct fr_jfr_event *event);

/* Gives the events in the file's order, and false at the end or at damage. Like every other
 * reader, it passes over records of an undeclared type. */
FR_INLINE bool fr_jfr_next_event(struct fr_jfr_chunk *chunk, struct fr_jfr_cursor *events,
				 struct fr_jfr_event *event)
{
	const uint8_t *start = events->at, *at;
	size_t left = fr_jfr_left(events);
	struct fr_jfr_event sought; /* Apart, so that the caller's can stay in registers. */

	/* Most events have a size of one byte, and room behind for wide loads. */
	if (FR_LIKELY(left >= 0x80 && start[0] < 0x80 &&
		      chunk->header.ticks_per_second == FR_JFR_NS_PER_SECOND)) {
		const uint8_t *body = start + 2, *end = start + start[0];
		uint64_t id = start[1], ticks, duration = 0;
		const struct fr_jfr_type *type;

		if (id >= 0x80) /* as in a JVM's files */
			id = *body < 0x80 ? (id & 0x7f) | (uint64_t)*body++ << 7 : UINT64_MAX;
		type = id < chunk->schema.direct_ids ? chunk->schema.by_id[id] : NULL;
		at = fr_jfr_load_varint(body, &ticks);
		if (type && type->timed)
			at = fr_jfr_load_modest(at, &duration);
		if (FR_LIKELY(type && type->is_event && at <= end)) {
			event->type = type;
			event->start_ns = fr_jfr_time_ns(&chunk->header, (int64_t)ticks);
			event->duration_ns = (int64_t)duration;
			event->size = (size_t)(end - start);
			event->body = (struct fr_jfr_cursor){ body, end, events->end, false };
			events->at = end;
			return true;
		}
	}
	at = fr_jfr_seek_event(chunk, start, &sought);
	events->at = at ? at : events->end;
	*event = sought;
	return at != NULL;
}

/* Without the lowest `count` of its bits that are set. */
FR_INLINE uint64_t fr_jfr_clear_bits(uint64_t bits, unsigned count)
{
	for (; count >= 3; count -= 3) {
		bits &= bits - 1;
		bits &= bits - 1;
		bits &= bits - 1;
	}
	bits &= bits - (count > 0);
	return bits & (bits - (count > 1));
}

/* True only if the fields fit, but false for many that do. Counts the bytes at which a varint ends,
 * which is far quicker than going from one to the next. */
FR_INLINE bool fr_jfr_plainly_fits(const struct fr_jfr_cursor *body, uint64_t runs)
{
	size_t size = fr_jfr_left(body);
	uint64_t within = size < 32 ? ((uint64_t)1 << size) - 1 : UINT32_MAX, ends, more;

	if (FR_UNLIKELY(!runs || body->readable - body->at < 32 + 2))
		return false;
	more = fr_jfr_continuations(body->at) & within;
	ends = more ^ within;
	more &= more >> 1;
	more &= more >> 2;
	if (FR_UNLIKELY((more & more >> 4) != 0))
		return false; /* A ninth byte ends its varint whatever its top bit. */
	for (unsigned count = (uint8_t)runs;;) {
		size_t at;

		ends = fr_jfr_clear_bits(ends, count - 1);
		runs >>= 8;
		if (!ends || !runs)
			return ends;
		at = (size_t)__builtin_ctzll(ends) + 1;
		ends &= ends - 1;
		count = (uint8_t)runs;
		if (body->at[at] == FR_JFR_POOLED) {
			count++;
		} else if (body->at[at] == FR_JFR_UTF16) {
			count += 1u + body->at[at + 1];
		} else if (body->at[at] == FR_JFR_UTF8 || body->at[at] == FR_JFR_LATIN1) {
			at += 1u + body->at[at + 1];
			if (at >= size || at >= 64 || (runs >> 8 && at >= 32))
				return false;
			ends = (ends >> at | 1) << at;
		} else if (body->at[at] > FR_JFR_EMPTY) {
			return false;
		}
	}
}

/* Whether the event's fields fit its record. If not, the chunk is marked as damaged. */
FR_INLINE bool fr_jfr_event_is_whole(struct fr_jfr_chunk *chunk, const struct fr_jfr_event *event)
{
	return FR_LIKELY(fr_jfr_plainly_fits(&event->body, event->type->runs)) ||
	       fr_jfr_body_is_whole(chunk, event->type, event->body.at, event->body.end);
}

#endif
