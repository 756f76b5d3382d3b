/* repository/store.c - see store.h. */
#include "repository/store.h"

#include "repository/jfr/reader.h"
#include "repository/jfr/stream.h"
#include "repository/lz4_frame.h"
#include "repository/repair.h"
#include "storage/hook.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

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
		       enum fr_place place, mode_t mode, bool hurry)
{
	struct fr_name partial = fr_chunk_name(number, FR_PARTIAL);
	int dir = folder->dirs[place], fd = fr_create_at(dir, partial.text, mode);
	int64_t size = fd < 0 ? fd : fr_lz4_write(fd, chunk->data, chunk->size, hurry);
	struct stat status;

	if (size > 0 && fstat(file->fd, &status) == 0)
		fr_set_modified(fd, fr_modified_ns(&status));
	if (size > 0 && fdatasync(fd) != 0)
		size = -errno;
	/* History is seldom read, so the page cache is better left to the host. */
	if (size > 0)
		posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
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
