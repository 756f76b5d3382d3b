/* recctl/gzip.h - gzip, for JFR files and exports. It is here since the library does not link zlib.
 *
 * Threads: any.
 * Signals: not safe.
 */
#ifndef RECCTL_GZIP_H
#define RECCTL_GZIP_H

#include "repository/jfr/stream.h"
#include "storage/memory.h"

extern const struct fr_jfr_packing gzip_packing;

/* Adds one member. */
void gzip_pack(struct fr_bytes *out, const uint8_t *data, size_t size);

#endif
