/* recctl/rewrite/encode.h - encodes chosen events of a chunk anew, with the constants they use.
 *
 * The chunk's pools must have loaded, and each event must be whole.
 *
 * Threads: one.
 * Signals: not safe.
 */
#ifndef RECCTL_REWRITE_ENCODE_H
#define RECCTL_REWRITE_ENCODE_H

#include "recctl/rewrite/keys.h"
#include "repository/jfr/reader.h"

struct encoder {
	/* The caller sets these, and leaves the rest zero. */
	struct fr_jfr_chunk *chunk;
	size_t recording;
	struct file_type *types; /* freed with the encoder */
	const struct fr_jfr_header *clock;
	struct keys *keys;
	struct fr_bytes *out;

	struct fr_map used;	   /* a constant's address -> its key in the file, plus one */
	struct fr_bytes pending;   /* the constants that are used and not yet encoded */
	struct fr_jfr_pool *pools; /* by type index */
};

/* Empties `out`, and leaves room in it for a header. */
void encoder_begin(struct encoder *encoder);
void encode_event(struct encoder *encoder, const struct fr_jfr_event *event);
/* Encodes the constants that the events so far use, and those that these use. */
void encode_constants(struct encoder *encoder);

/* Constants go by their addresses. One that is forgotten reads as null wherever it was used. */
void encoder_forget(struct encoder *encoder, const uint8_t *constant);
bool encoder_uses(struct encoder *encoder, const uint8_t *constant);

/* Adds the constants and the metadata. Sets the header's size, offsets and clock. */
void encoder_finish(struct encoder *encoder, struct fr_jfr_header *header);
void encoder_free(struct encoder *encoder);

#endif
