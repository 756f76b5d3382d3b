/* repository/jfr/stream.c - see stream.h. */
#include "repository/jfr/stream.h"

#include "repository/jfr/reader.h"
#include "storage/error.h"
#include "storage/memory.h"

#include <errno.h>
#include <lz4frame.h>
#include <stdlib.h>
#include <unistd.h>

#define MAGIC_SIZE 4
#define INPUT_SIZE (64 * FR_KIB)

struct fr_jfr_stream {
	int fd;
	bool started;
	bool over;
	bool growing; /* the last chunk given was */
	bool in_frame;
	size_t chunks;
	const struct fr_jfr_packing *accepted;
	const struct fr_jfr_packing *packing; /* NULL for plain input */
	void *unpacker;
	size_t packed; /* how many bytes have gone into this chunk */
	uint8_t *chunk;
	size_t size;
	size_t capacity;
	size_t input_at;
	size_t input_end;
	uint8_t input[INPUT_SIZE];
};

static void *lz4_open(void)
{
	LZ4F_dctx *lz4;

	return LZ4F_isError(LZ4F_createDecompressionContext(&lz4, LZ4F_VERSION)) ? NULL : lz4;
}

static int lz4_unpack(void *lz4, const uint8_t *in, size_t *in_size, uint8_t *out, size_t *out_size)
{
	size_t wanted = LZ4F_decompress(lz4, out, out_size, in, in_size, NULL);

	return LZ4F_isError(wanted) ? -EBADMSG : wanted != 0;
}

static void lz4_close(void *lz4)
{
	LZ4F_freeDecompressionContext(lz4);
}

/* The format cannot exceed 255 to 1, and our own chunks must be read however well they pack. */
static const struct fr_jfr_packing lz4_packing = {
	"\x04\x22\x4d\x18", "the LZ4 data is corrupt", 0, lz4_open, lz4_unpack, lz4_close,
};

static int damaged(const struct fr_jfr_stream *stream, const char *why)
{
	if (!stream->chunks)
		return fr_fail(-EBADMSG, "damaged in its first chunk: %s", why);
	return fr_fail(-EBADMSG, "damaged after %zu whole chunk%s: %s", stream->chunks,
		       stream->chunks == 1 ? "" : "s", why);
}

static ssize_t read_some(const struct fr_jfr_stream *stream, uint8_t *to, size_t size)
{
	ssize_t got = TEMP_FAILURE_RETRY(read(stream->fd, to, size));

	return got < 0 ? fr_fail_errno(-errno, "cannot be read") : got;
}

/* Decompresses until there is output or the input ends. Given no room, it only goes as far as
 * the end of the frame, where the checksum is. */
static ssize_t decompress(struct fr_jfr_stream *stream, uint8_t *to, size_t room)
{
	while (room || stream->in_frame) {
		size_t held = stream->input_end - stream->input_at, taken = held, made = room;
		int more = stream->packing->unpack(
			stream->unpacker, stream->input + stream->input_at, &taken, to, &made);
		ssize_t got;

		if (more == -ENOMEM)
			return fr_fail(-ENOMEM, "out of memory");
		if (more < 0)
			return damaged(stream, stream->packing->corrupt);
		stream->input_at += taken;
		stream->packed += taken;
		if (taken || made)
			stream->in_frame = more;
		if (made || (held && !taken))
			return (ssize_t)made;
		if (held)
			continue;
		got = read_some(stream, stream->input, sizeof(stream->input));
		if (got <= 0)
			return got;
		stream->input_at = 0;
		stream->input_end = (size_t)got;
	}
	return 0;
}

static int check_ratio(const struct fr_jfr_stream *stream)
{
	unsigned most = stream->packing ? stream->packing->ratio_max : 0;

	if (!most || stream->size <= FR_JFR_UNPACKED_FREELY || stream->size / most < stream->packed)
		return 0;
	return fr_fail(-EBADMSG,
		       "chunk %zu unpacks to over %d MiB and %u times its packed size, so it and "
		       "the rest are left out; if you trust the file, unpack it first",
		       stream->chunks + 1, FR_JFR_UNPACKED_FREELY >> 20, most);
}

/* Stops short only at the end of the input. Memory grows with the bytes that really arrive,
 * whatever a header has promised. */
static int fill(struct fr_jfr_stream *stream, size_t size)
{
	while (stream->size < size) {
		size_t room;
		ssize_t got;

		if (stream->size == stream->capacity) {
			size_t capacity = FR_MIN(size, FR_MAX(2 * stream->capacity, FR_MIB));
			uint8_t *larger = realloc(stream->chunk, capacity);

			if (!larger)
				return fr_fail(-ENOMEM, "out of memory");
			stream->chunk = larger;
			stream->capacity = capacity;
		}
		room = FR_MIN(size, stream->capacity) - stream->size;
		got = stream->packing ? decompress(stream, stream->chunk + stream->size, room)
				      : read_some(stream, stream->chunk + stream->size, room);
		if (got <= 0)
			return (int)got;
		stream->size += (size_t)got;
		if (check_ratio(stream))
			return -EBADMSG;
	}
	return 0;
}

static bool is_packed(const struct fr_jfr_stream *stream, const struct fr_jfr_packing *packing)
{
	return packing && !memcmp(stream->chunk, packing->magic, strlen(packing->magic));
}

static int start(struct fr_jfr_stream *stream)
{
	int err = fill(stream, MAGIC_SIZE);

	stream->started = true;
	if (err || stream->size < MAGIC_SIZE)
		return err;
	if (is_packed(stream, &lz4_packing))
		stream->packing = &lz4_packing;
	else if (is_packed(stream, stream->accepted))
		stream->packing = stream->accepted;
	else
		return 0;
	stream->unpacker = stream->packing->open();
	if (!stream->unpacker)
		return fr_fail(-ENOMEM, "out of memory");
	memcpy(stream->input, stream->chunk, MAGIC_SIZE);
	stream->input_end = MAGIC_SIZE;
	stream->size = 0;
	return 0;
}

/* What it means that the next bytes are not a chunk. */
static int no_chunk(const struct fr_jfr_stream *stream)
{
	if (stream->size < MAGIC_SIZE && stream->in_frame)
		return damaged(stream, "the file is cut short");
	if (!stream->chunks)
		return fr_fail(-ENOEXEC,
			       stream->size ? "not a JFR recording" : "empty, not a JFR recording");
	if (!stream->size || stream->growing)
		return 0;
	return damaged(stream, "what follows is not a chunk");
}

static int read_chunk(struct fr_jfr_stream *stream)
{
	uint8_t bytes[FR_JFR_HEADER_SIZE] = { 0 };
	struct fr_jfr_header header;
	int err;

	stream->size = stream->packed = 0;
	err = stream->started ? 0 : start(stream);
	if (!err)
		err = fill(stream, sizeof(bytes));
	if (err)
		return err;
	memcpy(bytes, stream->chunk, stream->size);
	if (!fr_jfr_header_decode(bytes, &header))
		return no_chunk(stream);
	if (stream->size < sizeof(bytes))
		return damaged(stream, "the file is cut short");
	err = fr_jfr_check_header(&header);
	if (err)
		return err == -ENOTSUP && !stream->chunks ? err : damaged(stream, frec_error());
	err = fill(stream, header.size);
	if (err)
		return err;
	if (stream->size < header.size)
		return damaged(stream, "the file is cut short");
	err = stream->packing ? (int)decompress(stream, stream->chunk, 0) : 0;
	stream->growing = header.state != 0;
	return err ? err : 1;
}

int fr_jfr_stream_next(struct fr_jfr_stream *stream, const uint8_t **data, size_t *size)
{
	int result = stream->over ? 0 : read_chunk(stream);

	stream->over = result <= 0;
	if (!stream->over) {
		stream->chunks++;
		*data = stream->chunk;
		*size = stream->size;
	}
	return result;
}

int fr_jfr_stream_open(int fd, struct fr_jfr_stream **out)
{
	struct fr_jfr_stream *stream = calloc(1, sizeof(*stream));

	if (!stream)
		return fr_fail(-ENOMEM, "out of memory");
	stream->fd = fd;
	*out = stream;
	return 0;
}

void fr_jfr_stream_accept(struct fr_jfr_stream *stream, const struct fr_jfr_packing *packing)
{
	stream->accepted = packing;
}

void fr_jfr_stream_close(struct fr_jfr_stream *stream)
{
	if (!stream)
		return;
	if (stream->unpacker)
		stream->packing->close(stream->unpacker);
	free(stream->chunk);
	free(stream);
}
