/* repository/repair.h - cuts one of our chunks back to its last whole flush.
 *
 * After a power loss a file that was not synced may be short, or have pages of zeros, while its
 * header tells of more. Each flush ends with a checkpoint, so the chunk is good up to the last
 * checkpoint before which everything can be read.
 *
 * Threads: any.
 * Signals: not safe.
 */
#ifndef FR_REPAIR_H
#define FR_REPAIR_H

#include <stddef.h>
#include <stdint.h>

/* Rewrites the header and gives the new size. Returns 0, -EBADMSG if no flush is whole, or
 * -ENOMEM. */
int fr_chunk_repair(uint8_t *data, size_t size, size_t *good_size);

#endif
