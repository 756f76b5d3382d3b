/* repository/jfr/stream.h - takes whole chunks from a descriptor, one in memory at a time.
 *
 * The input is plain JFR, LZ4 frames of it, or frames of a packing that the caller brings, and may
 * be a pipe. A chunk that is still growing is read up to the size that it states.
 *
 * Threads: one stream belongs to one thread at a time.
 * Signals: not safe.
 */
#ifndef FR_JFR_STREAM_H
#define FR_JFR_STREAM_H

#include <stddef.h>
#include <stdint.h>

/* A chunk may unpack to this size whatever its packing's `ratio_max`. */
#define FR_JFR_UNPACKED_FREELY (64 << 20)

struct fr_jfr_stream;

/* A compressed format, whose frames may follow each other and end anywhere in a chunk. */
struct fr_jfr_packing {
	const char *magic;   /* up to four bytes, none of them 0 */
	const char *corrupt; /* what to say of bad data */
	unsigned ratio_max;  /* of a large chunk to its packed bytes; 0 for no limit */
	void *(*open)(void); /* NULL if memory ran out */
	/* The sizes say how much there is, and become how much was used. Returns 0 at the end of a
	 * frame, 1 within one, -EBADMSG or -ENOMEM. */
	int (*unpack)(void *state, const uint8_t *in, size_t *in_size, uint8_t *out,
		      size_t *out_size);
	void (*close)(void *state);
};

/* Reads nothing yet. The descriptor stays the caller's. Returns 0 or -ENOMEM. */
int fr_jfr_stream_open(int fd, struct fr_jfr_stream **out);
void fr_jfr_stream_close(struct fr_jfr_stream *stream);

/* Before the first chunk: lets it read one more packing, whose library we need not link. */
void fr_jfr_stream_accept(struct fr_jfr_stream *stream, const struct fr_jfr_packing *packing);

/* Returns 1 and a chunk for fr_jfr_open(), which lasts until the next call, or 0 at a clean end.
 * Otherwise the stream is over, with
 *   -ENOEXEC   not JFR at all, or empty
 *   -ENOTSUP   it begins with a version of JFR that cannot be read
 *   -EBADMSG   damaged, or past a limit, after the chunks given so far, which may be none
 * or the errno of a failed read or allocation. */
int fr_jfr_stream_next(struct fr_jfr_stream *stream, const uint8_t **data, size_t *size);

#endif
