/* recctl/source.c - see source.h. */
#include "recctl/source.h"

#include "recctl/report.h"
#include "repository/jfr/stream.h"
#include "storage/error.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

struct source {
	const char *name;
	int fd;
	struct fr_jfr_stream *stream;
	struct fr_jfr_chunk chunk;
	size_t position; /* of that chunk in the file, from 1 */
	bool gave_any;
	bool damaged;
	bool failed;
};

int source_open(const char *name, struct source **out)
{
	int fd = open(name, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	struct source *source;

	if (fd < 0)
		return report(STATUS_FAILED, "cannot open '%s': %s", name, strerror(errno));
	source = must(calloc(1, sizeof(*source)));
	source->name = name;
	source->fd = fd;
	if (fr_jfr_stream_open(fd, &source->stream))
		out_of_memory();
	*out = source;
	return STATUS_OK;
}

static void note_chunk_error(struct source *source, int err, const char *why)
{
	if (err == -ENOMEM)
		out_of_memory();
	source->damaged = true;
	report(0, "%s: chunk %zu is damaged: %s", source->name, source->position, why);
}

static void release_chunk(struct source *source)
{
	if (source->chunk.err)
		note_chunk_error(source, source->chunk.err, source->chunk.damage);
	fr_jfr_close(&source->chunk);
}

struct fr_jfr_chunk *source_next(struct source *source)
{
	const uint8_t *data;
	size_t size;
	int result;

	release_chunk(source);
	while ((result = fr_jfr_stream_next(source->stream, &data, &size)) > 0) {
		int err = fr_jfr_open(&source->chunk, data, size);

		source->position++;
		if (!err) {
			source->gave_any = true;
			return &source->chunk;
		}
		note_chunk_error(source, err, frec_error());
	}
	if (result < 0) {
		source->damaged |= result == -EBADMSG;
		source->failed |= result != -EBADMSG;
		report(0, "%s: %s", source->name, frec_error());
		if (result == -ENOEXEC)
			hint(0, "a recording is a .jfr or a .jfr.lz4 file");
	}
	return NULL;
}

int source_close(struct source *source)
{
	int status = STATUS_OK;

	release_chunk(source);
	if (source->failed || source->damaged)
		status = source->failed || !source->gave_any ? STATUS_FAILED : STATUS_DAMAGED;
	fr_jfr_stream_close(source->stream);
	close(source->fd);
	free(source);
	return status;
}
