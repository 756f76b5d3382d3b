/* repository/store.h - compresses a chunk into its final file.
 *
 * The file is one LZ4 frame of independent blocks, the only kind that Mission Control opens. It
 * is synced before the chunk's earlier file is removed.
 *
 * Threads: one at a time for each recording.
 * Signals: not safe.
 */
#ifndef FR_STORE_H
#define FR_STORE_H

#include "repository/folder.h"

/* Reads a chunk, of any stage, into `chunk`. Returns 0, -EBADMSG, or another negative errno.
 * A file that was never synced may be torn, so with `repair` a plain one is checked throughout
 * and cut back to its last whole flush. */
int fr_chunk_load(const struct fr_chunk_file *file, bool repair, struct fr_bytes *chunk);

/* Writes the loaded chunk to `place`, and removes the file that it came from. In a `hurry` it
 * is packed less tightly. Returns the stored size or a negative errno. */
int64_t fr_chunk_store(const struct fr_folder *folder, uint64_t number,
		       const struct fr_chunk_file *file, const struct fr_bytes *chunk,
		       enum fr_place place, mode_t mode, bool hurry);

#endif
