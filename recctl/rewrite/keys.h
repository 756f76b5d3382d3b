/* recctl/rewrite/keys.h - gives each constant one key for the whole file.
 *
 * Keys are disjoint between recordings, stable within one, and from 1 to FR_JFR_KEY_MAX. A
 * constant keeps the key that it came with if that is free. Memory grows by a bit for each key
 * that is kept, and by a map entry for each that is not.
 *
 * Threads: one.
 * Signals: not safe.
 */
#ifndef RECCTL_REWRITE_KEYS_H
#define RECCTL_REWRITE_KEYS_H

#include "recctl/rewrite/types.h"

/* All zero is a file without constants. Sets of keys are maps of 64-bit words. */
struct keys {
	struct fr_map taken;	   /* by type name */
	struct fr_bytes last_made; /* by type name */
	struct names spaces;	   /* recording, type name, and the high half of a key */
	struct fr_map kept;	   /* by space */
	struct fr_map moved;	   /* by space -> the key in the file */
};

/* Notes that a chunk of recording 0 went into the file with all its keys as they are. */
void keys_reserve(struct keys *keys, struct fr_jfr_chunk *chunk, const struct file_type *types);

uint64_t keys_translate(struct keys *keys, size_t recording, const struct file_type *type,
			uint64_t key);

void keys_free(struct keys *keys);

#endif
