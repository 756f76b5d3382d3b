/* repository/jfr/stream.h - takes whole chunks from a descriptor, one in memory at a time.
 *
 * The input is plain JFR or LZ4 frames of it, and may be a pipe. A chunk that is still growing
 * is read up to the size that it states.
 *
 * Threads: one stream belongs to one thread at a time.
 * Signals: not safe.
 */
#ifndef FR_JFR_STREAM_H
#define FR_JFR_STREAM_H

#include <stddef.h>
#include <stdint.h>

struct fr_jfr_stream;

/* Reads nothing yet. The descriptor stays the caller's. Returns 0 or -ENOMEM. */
int fr_jfr_stream_open(int fd, struct fr_jfr_stream **out);
void fr_jfr_stream_close(struct fr_jfr_stream *stream);

/* Returns 1 and a chunk for fr_jfr_open(), which lasts until the next call, or 0 at a clean end.
 * Otherwise the stream is over, with
 *   -ENOEXEC   not JFR at all, or empty
 *   -ENOTSUP   it begins with a version of JFR that cannot be read
 *   -EBADMSG   damaged after the chunks given so far, which may be none
 * or the errno of a failed read or allocation. */
int fr_jfr_stream_next(struct fr_jfr_stream *stream, const uint8_t **data, size_t *size);

#endif
