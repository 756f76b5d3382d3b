/* repository/index/index.h - the SQLite index, a cache of what the repository's files say.
 *
 * Every id is made from a file's name, so a rebuild gives the same rows. It uses a rollback
 * journal, which lasts only for a transaction: a reader that stays makes updates fail for now,
 * rather than a log grow.
 *
 * Threads: one connection belongs to one thread.
 * Signals: not safe.
 */
#ifndef FR_INDEX_H
#define FR_INDEX_H

#include "repository/folder.h"
#include "repository/index/database.h"
#include "repository/index/summary.h"

#define FR_INDEX_VERSION 1

/* Opens the index, or with a negative `repository` an empty one in memory, and begins a
 * transaction. Always call fr_index_end(), which commits and closes, and returns the first error:
 * as in database.h, or -EPROTONOSUPPORT for a later version's index. */
void fr_index_begin(struct fr_database *index, int repository, const char *path, int busy_ms);
int fr_index_end(struct fr_database *index);

/* Of a damaged index. The next update rebuilds it. */
void fr_index_remove(int repository);

void fr_index_put_recording(struct fr_database *index, const struct fr_identity *identity,
			    enum fr_state state);

/* They sort by recording, and then by number. */
struct fr_name fr_index_chunk_id(const char *id, uint64_t number);

/* `path` may be NULL for a chunk that is not in a repository. The recording's row is added if it
 * is missing, and filled in if its identity was lost. */
void fr_index_put_chunk(struct fr_database *index, const char *id, uint64_t number,
			const char *path, int64_t stored_bytes, const struct fr_summary *summary);
void fr_index_drop_chunk(struct fr_database *index, const char *id, uint64_t number);

/* Sets end_ns of a recording that is not live, once its chunks are in. */
void fr_index_close_recording(struct fr_database *index, const char *id);

/* For an index in memory. */
void fr_index_add_dumps(struct fr_database *index, int repository);

struct fr_sync {
	int repository;
	const char *path;
	int busy_ms;
	bool rebuild;
	/* All may be NULL. Recordings for which `is_current` holds are not looked into. */
	bool (*is_current)(void *context, const char *id);
	void (*damaged)(void *context, const char *path);
	void *context;
};

/* Brings the index into agreement with the files, replacing it if it is damaged. It reads only
 * the directories that have changed. */
int fr_index_sync(const struct fr_sync *sync);

#endif
