/* repository/jfr/reader.c - see reader.h. A chunk's header, lifetime and memory. */
#include "repository/jfr/parsing.h"

#include "storage/error.h"

#include <errno.h>
#include <stdlib.h>

#define STATE_REWRITING 255

/* A schema is hundreds of small pieces. For the fuzzers each gets its own, so that overruns show.
 */
#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
#define BLOCK_WORDS 0
#else
#define BLOCK_WORDS 4096
#endif

struct fr_jfr_block {
	struct fr_jfr_block *next;
	size_t used;
	size_t size;
	uint64_t data[];
};

static int mark(struct fr_jfr_chunk *chunk, int err, const char *damage)
{
	if (chunk->err)
		return err;
	chunk->err = err;
	chunk->damage = damage;
	return fr_fail(err, "%s", damage);
}

int fr_jfr_damaged(struct fr_jfr_chunk *chunk, const char *damage)
{
	return mark(chunk, -EBADMSG, damage);
}

int fr_jfr_out_of_memory(struct fr_jfr_chunk *chunk)
{
	return mark(chunk, -ENOMEM, "out of memory");
}

void *fr_jfr_alloc(struct fr_jfr_chunk *chunk, size_t count, size_t size)
{
	struct fr_jfr_block *block = chunk->blocks;
	size_t words = (count * size + 7) / 8;

	if (!block || words > block->size - block->used) {
		size_t room = words > BLOCK_WORDS / 4 ? words : BLOCK_WORDS;

		block = calloc(1, sizeof(*block) + 8 * room);
		if (!block) {
			fr_jfr_out_of_memory(chunk);
			return NULL;
		}
		block->size = room;
		block->next = chunk->blocks;
		chunk->blocks = block;
	}
	block->used += words;
	return block->data + block->used - words;
}

int64_t fr_jfr_scale(int64_t value, uint64_t multiplier, uint64_t divisor)
{
	__int128 scaled = (__int128)value * multiplier / divisor;

	return scaled > INT64_MAX ? INT64_MAX : scaled < INT64_MIN ? INT64_MIN : (int64_t)scaled;
}

struct fr_jfr_cursor fr_jfr_record_at(const struct fr_jfr_chunk *chunk, uint64_t offset,
				      enum fr_jfr_record type)
{
	struct fr_jfr_cursor in = fr_jfr_cursor_at(chunk, chunk->data + offset), body;
	uint64_t id;

	body = fr_jfr_take_record(&in, &id);
	if (id != type)
		fr_jfr_give_up(&body);
	return body;
}

const uint8_t *fr_jfr_seek_event(struct fr_jfr_chunk *chunk, const uint8_t *at,
				 struct fr_jfr_event *event)
{
	*event = (struct fr_jfr_event){ 0 };
	for (struct fr_jfr_cursor in = fr_jfr_cursor_at(chunk, at); in.at < in.end; at = in.at) {
		uint64_t id, ticks, duration;
		struct fr_jfr_cursor body = fr_jfr_take_record(&in, &id);
		const struct fr_jfr_type *type = fr_jfr_type_of(&chunk->schema, id);

		if (!body.failed && (!type || !type->is_event))
			continue;
		event->body = body;
		ticks = fr_jfr_take_varint(&body);
		duration = type && type->timed ? fr_jfr_take_varint(&body) : 0;
		if (body.failed) {
			fr_jfr_damaged(chunk, "a record has an impossible size");
			break;
		}
		event->type = type;
		event->start_ns = fr_jfr_time_ns(&chunk->header, (int64_t)ticks);
		event->duration_ns = fr_jfr_span_ns(&chunk->header, (int64_t)duration);
		event->size = (size_t)(in.at - at);
		return in.at;
	}
	return NULL;
}

static bool is_inside(const struct fr_jfr_header *header, uint64_t offset)
{
	return offset >= FR_JFR_HEADER_SIZE && offset < header->size;
}

int fr_jfr_check_header(const struct fr_jfr_header *header)
{
	if (header->major != 2)
		return fr_fail(-ENOTSUP, "the format is JFR %u.%u, and only 2.x can be read",
			       header->major, header->minor);
	if (header->size > FR_JFR_CHUNK_MAX)
		return fr_fail(-EBADMSG, "the header states a size of 2 GiB or more");
	if (header->state == STATE_REWRITING || (header->state && !header->metadata))
		return fr_fail(-EBADMSG, "the header was still being written");
	if (!is_inside(header, header->metadata) ||
	    (header->checkpoint && !is_inside(header, header->checkpoint)))
		return fr_fail(-EBADMSG, "the header points outside its chunk");
	if (!header->ticks_per_second || header->ticks_per_second > INT64_MAX)
		return fr_fail(-EBADMSG, "the header states an impossible clock rate");
	if (!(header->flags & FR_JFR_VARINTS))
		return fr_fail(-ENOTSUP, "JFR with fixed-width integers cannot be read");
	return 0;
}

int fr_jfr_open(struct fr_jfr_chunk *chunk, const void *data, size_t size)
{
	int err;

	*chunk = (struct fr_jfr_chunk){ .data = data };
	if (size < FR_JFR_HEADER_SIZE || !fr_jfr_header_decode(data, &chunk->header))
		return fr_fail(-ENOEXEC, "not a JFR chunk");
	err = fr_jfr_check_header(&chunk->header);
	if (err)
		return err;
	if (chunk->header.size > size)
		return fr_fail(-EBADMSG, "the chunk is cut short");
	err = fr_jfr_read_tree(chunk);
	if (!err)
		err = fr_jfr_read_types(chunk);
	if (err)
		fr_jfr_close(chunk);
	return err;
}

void fr_jfr_close(struct fr_jfr_chunk *chunk)
{
	fr_jfr_free_pools(chunk);
	fr_map_free(&chunk->converted);
	for (struct fr_jfr_block *block = chunk->blocks, *next; block; block = next) {
		next = block->next;
		free(block);
	}
	*chunk = (struct fr_jfr_chunk){ 0 };
}
