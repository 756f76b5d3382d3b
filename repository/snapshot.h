/* repository/snapshot.h - a private copy of another process's arena, dead or frozen.
 *
 * The file is read, never mapped: its owner could shrink it under a mapping.
 *
 * Threads: any.
 * Signals: not safe.
 */
#ifndef FR_SNAPSHOT_H
#define FR_SNAPSHOT_H

#include "repository/folder.h"
#include "storage/arena.h"

/* The process's emitters may be running; the copy is consistent, and has only the buffers in use.
 * Returns 0; -ENOENT without an arena; -EAGAIN if its drain is at work; -EINVAL if it is damaged;
 * -EPROTONOSUPPORT; or another negative errno. */
int fr_snapshot_take(const struct fr_folder *folder, struct fr_arena *arena);
void fr_snapshot_free(struct fr_arena *arena);

#endif
