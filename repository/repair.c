/* repository/repair.c - see repair.h. */
#include "repository/repair.h"

#include "repository/jfr/reader.h"
#include "storage/memory.h"

#include <errno.h>

/* The header as it was after each flush that the records' sizes lead to. */
static void find_flushes(const uint8_t *data, size_t size, struct fr_jfr_header header,
			 struct fr_bytes *flushes)
{
	struct fr_jfr_cursor records = { .at = data + FR_JFR_HEADER_SIZE,
					 .end = data + size,
					 .readable = data + size };

	header.metadata = 0;
	while (records.at < records.end) {
		uint64_t offset = (uint64_t)(records.at - data), type;
		struct fr_jfr_cursor body = fr_jfr_take_record(&records, &type);
		uint64_t ticks = fr_jfr_take_varint(&body);

		if (body.failed)
			return;
		if (type == FR_JFR_METADATA)
			header.metadata = offset;
		if (type != FR_JFR_CHECKPOINT || !header.metadata)
			continue;
		header.checkpoint = offset;
		header.size = (uint64_t)(records.at - data);
		header.duration_ns = FR_MAX((int64_t)(ticks - (uint64_t)header.start_ticks), 1);
		fr_bytes_append(flushes, &header, sizeof(header));
	}
}

static int check(uint8_t *data, const struct fr_jfr_header *header)
{
	struct fr_jfr_cursor events;
	struct fr_jfr_chunk chunk;
	struct fr_jfr_event event;
	int err;

	fr_jfr_header_encode(header, data);
	err = fr_jfr_open(&chunk, data, header->size);
	if (err)
		return err;
	err = fr_jfr_load_pools(&chunk);
	for (events = fr_jfr_events(&chunk); !err && fr_jfr_next_event(&chunk, &events, &event);)
		err = fr_jfr_event_is_whole(&chunk, &event) ? 0 : -EBADMSG;
	err = err ? err : chunk.err;
	fr_jfr_close(&chunk);
	return err;
}

/* Damage in one flush spoils every later one, so the last good one is found by halving. */
static int last_whole(uint8_t *data, const struct fr_jfr_header *flushes, size_t count,
		      size_t *good_size)
{
	size_t good = 0, bad = count + 1;

	for (size_t tried = count; good + 1 < bad; tried = (good + bad) / 2) {
		int err = check(data, &flushes[tried - 1]);

		if (err == -ENOMEM)
			return err;
		*(err ? &bad : &good) = tried;
	}
	if (!good)
		return -EBADMSG;
	fr_jfr_header_encode(&flushes[good - 1], data);
	*good_size = flushes[good - 1].size;
	return 0;
}

int fr_chunk_repair(uint8_t *data, size_t size, size_t *good_size)
{
	struct fr_bytes flushes = { 0 };
	struct fr_jfr_header header;
	int err = -ENOMEM;

	if (size < FR_JFR_HEADER_SIZE || !fr_jfr_header_decode(data, &header))
		return -EBADMSG;
	find_flushes(data, size, header, &flushes);
	if (!flushes.failed)
		err = last_whole(data, (const struct fr_jfr_header *)flushes.data,
				 flushes.size / sizeof(header), good_size);
	fr_bytes_free(&flushes);
	return err;
}
