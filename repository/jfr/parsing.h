/* repository/jfr/parsing.h - what the reader's own files share.
 *
 * Threads: as the chunk.
 * Signals: not safe.
 */
#ifndef FR_JFR_PARSING_H
#define FR_JFR_PARSING_H

#include "repository/jfr/reader.h"

/* Zeroed memory that is freed with the chunk. On failure, NULL with the chunk marked. */
void *fr_jfr_alloc(struct fr_jfr_chunk *chunk, size_t count, size_t size);

/* Like fr_jfr_damaged(), for a failure that is not the input's fault. */
int fr_jfr_out_of_memory(struct fr_jfr_chunk *chunk);

/* The body of the record at an offset, failed unless it is whole and of that type. */
struct fr_jfr_cursor fr_jfr_record_at(const struct fr_jfr_chunk *chunk, uint64_t offset,
				      enum fr_jfr_record type);

/* Reads what follows a string's tag, unless that is FR_JFR_POOLED. */
struct fr_jfr_string fr_jfr_take_string(struct fr_jfr_chunk *chunk, struct fr_jfr_cursor *in,
					uint8_t tag);

/* The first fills in the schema's root, the second the rest. Both return the chunk's err. */
int fr_jfr_read_tree(struct fr_jfr_chunk *chunk);
int fr_jfr_read_types(struct fr_jfr_chunk *chunk);

void fr_jfr_free_pools(struct fr_jfr_chunk *chunk);

#endif
