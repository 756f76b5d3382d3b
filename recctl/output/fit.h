/* recctl/output/fit.h - pads, cuts and wraps escaped text for a terminal's columns.
 *
 * Threads: one.
 * Signals: not safe.
 */
#ifndef RECCTL_FIT_H
#define RECCTL_FIT_H

#include "recctl/output/put.h"

#define ELLIPSIS "\u2026"

void put_spaces(struct fr_bytes *out, size_t count);

/* The bytes of the whole characters that fit in `room` columns, which become the columns left. */
size_t fitting(const char *text, size_t *room);

/* Goes on over as many lines as it takes, each of which has `room` columns after `indent`. */
void put_wrapped(struct fr_bytes *out, const char *text, size_t indent, size_t room);

/* Without the packages and namespaces of its names. The text lasts as `room` does. */
const char *abridged(const char *text, struct fr_bytes *room);

#endif
