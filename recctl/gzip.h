/* recctl/gzip.h - lets a JFR stream read gzip. It is here since the library does not link zlib.
 *
 * Threads: any.
 * Signals: not safe.
 */
#ifndef RECCTL_GZIP_H
#define RECCTL_GZIP_H

#include "repository/jfr/stream.h"

/* zlib's window size with gzip's header and trailer. */
#define GZIP_WINDOW_BITS (15 + 16)

extern const struct fr_jfr_packing gzip_packing;

#endif
