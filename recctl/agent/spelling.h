/* recctl/agent/spelling.h - a recorded name as part of a key, a file's name or a series' name.
 *
 * Threads: one.
 * Signals: not safe.
 */
#ifndef RECCTL_SPELLING_H
#define RECCTL_SPELLING_H

#include "recctl/output/put.h"

#define PLAIN_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-"

/* Any other byte, and a dot at the start, becomes _. No name at all becomes "unknown". */
static inline void put_plain_name(struct fr_bytes *out, const char *name)
{
	put(out, *name ? "" : "unknown");
	for (const char *at = name; *at; at++)
		put_bytes(out,
			  strchr(PLAIN_CHARACTERS, *at) && (at > name || *at != '.') ? at : "_", 1);
}

#endif
