/* repository/folder.h - where a recording's files lie, and what they are called.
 *
 * A recording has up to two directories of the same form. Its home, in the repository, holds its
 * chunks. Its shadow, on the arena's file system, holds the arena, and the chunks while they
 * cannot or should not go to disk.
 *
 *	REPOSITORY/ID			or REPOSITORY/workers/ID for a child that dropped privileges
 *	ARENAS/flightrec-ID/ID
 *
 * A chunk only moves forward: open, sealed, stored; and from shadow to home. Its new name exists
 * before the old one goes, so a search in that order cannot miss it.
 *
 * Threads: any.
 * Signals: safe.
 */
#ifndef FR_FOLDER_H
#define FR_FOLDER_H

#include "repository/identity.h"
#include "repository/io.h"
#include "repository/jfr/format.h"
#include "storage/memory.h"

#define FR_ARENA_FILE "arena"
#define FR_CONTROL_FILE "control"
#define FR_INDEX_FILE "index.db"
#define FR_DUMPS_DIR "dumps"
#define FR_WORKERS_DIR "workers"
#define FR_SHADOW_PREFIX "flightrec-"
#define FR_DEFAULT_ARENAS "/dev/shm"

enum fr_place {
	FR_SHADOW,
	FR_HOME,
	FR_PLACES
};

enum fr_stage {
	FR_OPEN,   /* 00000007.open: growing */
	FR_SEALED, /* 00000007.jfr: finished, waiting to be compressed */
	FR_STORED, /* 00000007.jfr.lz4 */
	FR_STAGES,
	FR_PARTIAL = FR_STAGES, /* 00000007.tmp: being written under another name */
};

/* Open directories; negative where there is none. */
struct fr_folder {
	int dirs[FR_PLACES];
};

struct fr_name {
	char text[80];
};

struct fr_chunk_file {
	int fd;
	enum fr_place place;
	enum fr_stage stage;
};

struct fr_name fr_chunk_name(uint64_t number, enum fr_stage stage);

/* Returns the stage, or -1 if this is not a chunk's name. */
int fr_chunk_parse_name(const char *name, uint64_t *number);

/* Opens the chunk for reading, at its earliest stage from `from` on. Returns 0 or -errno. */
int fr_chunk_find(const struct fr_folder *folder, uint64_t number, enum fr_stage from,
		  struct fr_chunk_file *file);

bool fr_chunk_exists(const struct fr_folder *folder, uint64_t number, enum fr_stage from);

/* Removes its sealed and stored files, and returns how many bytes they took. */
uint64_t fr_chunk_remove(const struct fr_folder *folder, uint64_t number);

int fr_chunk_write_header(int fd, const struct fr_jfr_header *header);

/* Makes an open chunk a sealed one of the length that `header` says. Retention goes by
 * `modified`, unless that is 0. */
int fr_chunk_seal(int dir, int fd, uint64_t number, const struct fr_jfr_header *header, bool final,
		  int64_t modified);

/* The numbers of the chunks from stage `from` on, rising, as an array of uint64_t. It has
 * `failed` set if a directory could not be listed. */
void fr_chunk_numbers(const struct fr_folder *folder, enum fr_stage from, struct fr_bytes *numbers);

/* What a file of a recording takes: an arena is mostly holes. */
uint64_t fr_bytes_in(const char *name, const struct stat *status);

int fr_folder_open_arena(const struct fr_folder *folder, int flags);

/* Opens a recording's shadow, or with `mode` nonzero makes it. */
int fr_shadow_open(const char *arenas, const char *id, mode_t mode);
void fr_shadow_remove(const char *arenas, const char *id, int shadow);

/* Asks that its chunks be spared, until it is unpinned or closed. */
void fr_folder_pin(const struct fr_folder *folder);
void fr_folder_unpin(const struct fr_folder *folder);

/* Around the removal of chunks from a home or a shadow. False if a reader has pinned them. */
bool fr_bar_readers(int dir);
void fr_admit_readers(int dir);

void fr_folder_close(struct fr_folder *folder);

#endif
