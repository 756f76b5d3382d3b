/* repository/store.c - see store.h. */
#include "repository/store.h"

#include "repository/jfr/reader.h"
#include "repository/jfr/stream.h"
#include "repository/repair.h"
#include "storage/hook.h"

#include <errno.h>
#include <lz4frame.h>
#include <stdio.h>
#include <unistd.h>

/* LZ4's acceleration. Much higher, and it steps over the short matches between small events. */
#define ACCELERATION 4

static int load_stored(int fd, struct fr_bytes *chunk)
{
	struct fr_jfr_stream *stream;
	const uint8_t *data;
	size_t size;
	int result = fr_jfr_stream_open(fd, &stream);

	if (result)
		return result;
	result = fr_jfr_stream_next(stream, &data, &size);
	if (result > 0)
		result = fr_bytes_append(chunk, data, size) ? 0 : -ENOMEM;
	else if (!result || result == -ENOEXEC)
		result = -EBADMSG;
	fr_jfr_stream_close(stream);
	return result;
}

int fr_chunk_load(const struct fr_chunk_file *file, bool repair, struct fr_bytes *chunk)
{
	struct fr_jfr_header header;
	struct stat status;
	ssize_t got;

	fr_bytes_clear(chunk);
	if (file->stage == FR_STORED)
		return load_stored(file->fd, chunk);
	if (fstat(file->fd, &status) != 0)
		return -errno;
	if (status.st_size < FR_JFR_HEADER_SIZE || status.st_size > FR_JFR_CHUNK_MAX)
		return -EBADMSG;
	if (!fr_bytes_room(chunk, (size_t)status.st_size))
		return -ENOMEM;
	got = fr_read_at(file->fd, chunk->data, (size_t)status.st_size, 0);
	if (got < 0)
		return (int)got;
	if (got < FR_JFR_HEADER_SIZE || !fr_jfr_header_decode(chunk->data, &header))
		return -EBADMSG;
	header.state = 0;
	fr_jfr_header_encode(&header, chunk->data);
	if (repair)
		return fr_chunk_repair(chunk->data, FR_MIN((size_t)got, header.size), &chunk->size);
	chunk->size = header.size;
	return header.size <= (size_t)got && !fr_jfr_check_header(&header) ? 0 : -EBADMSG;
}

/* Takes what an LZ4F function returned. */
static int put(int fd, const void *packed, size_t result, int64_t *end)
{
	if (LZ4F_isError(result))
		return -ENOMEM;
	*end += (int64_t)result;
	return fr_write_at(fd, packed, result, (uint64_t)*end - result);
}

static int64_t compress(const struct fr_bytes *chunk, int fd)
{
	const LZ4F_preferences_t preferences = {
		.frameInfo = { .blockSizeID = LZ4F_max256KB,
			       .blockMode = LZ4F_blockIndependent,
			       .contentChecksumFlag = LZ4F_contentChecksumEnabled,
			       .contentSize = chunk->size },
		.compressionLevel = 1 - ACCELERATION,
		.autoFlush = 1,
	};
	size_t room = LZ4F_compressBound(FR_BLOCK_SIZE, &preferences);
	void *packed = fr_pages_alloc(room);
	LZ4F_cctx *context = NULL;
	int64_t end = 0;
	int err = -ENOMEM;

	if (packed && !LZ4F_isError(LZ4F_createCompressionContext(&context, LZ4F_VERSION)))
		err = put(fd, packed, LZ4F_compressBegin(context, packed, room, &preferences),
			  &end);
	for (size_t done = 0; done < chunk->size && !err; done += FR_BLOCK_SIZE)
		err = put(fd, packed,
			  LZ4F_compressUpdate(context, packed, room, chunk->data + done,
					      FR_MIN(chunk->size - done, FR_BLOCK_SIZE), NULL),
			  &end);
	if (!err)
		err = put(fd, packed, LZ4F_compressEnd(context, packed, room, NULL), &end);
	LZ4F_freeCompressionContext(context);
	fr_pages_free(packed, room);
	return err ? err : end;
}

/* All of them, since a failing disk may have kept a name that could not be removed then. */
static void remove_earlier(const struct fr_folder *folder, uint64_t number, enum fr_place place)
{
	for (int at = 0; at <= (int)place; at++)
		for (int stage = 0; stage < (at < (int)place ? FR_STAGES : FR_STORED); stage++)
			if (folder->dirs[at] >= 0)
				unlinkat(folder->dirs[at],
					 fr_chunk_name(number, (enum fr_stage)stage).text, 0);
}

int64_t fr_chunk_store(const struct fr_folder *folder, uint64_t number,
		       const struct fr_chunk_file *file, const struct fr_bytes *chunk,
		       enum fr_place place, mode_t mode)
{
	struct fr_name partial = fr_chunk_name(number, FR_PARTIAL);
	int dir = folder->dirs[place], fd = fr_create_at(dir, partial.text, mode);
	int64_t size = fd < 0 ? fd : compress(chunk, fd);
	struct stat status;

	if (size > 0 && fstat(file->fd, &status) == 0)
		fr_set_modified(fd, fr_modified_ns(&status));
	if (size > 0 && fdatasync(fd) != 0)
		size = -errno;
	fr_close(fd);
	FR_HOOK("store.written");
	if (size > 0 && renameat(dir, partial.text, dir, fr_chunk_name(number, FR_STORED).text))
		size = -errno;
	if (size < 0) {
		if (fd >= 0)
			unlinkat(dir, partial.text, 0);
		return size;
	}
	FR_HOOK("store.renamed");
	/* Some file systems cannot sync a directory; both files are whole in any case. */
	fsync(dir);
	remove_earlier(folder, number, place);
	return size;
}
