/* recctl/source/source.h - the chunks of a SOURCE, which means the same to every command.
 *
 * A source reports its own trouble on standard error, including the damage that a command comes
 * across while it reads a chunk, and goes on with what can still be read.
 *
 * Threads: one.
 * Signals: not safe.
 */
#ifndef RECCTL_SOURCE_H
#define RECCTL_SOURCE_H

#include "recctl/range.h"
#include "repository/jfr/reader.h"

struct fr_database;
struct fr_found;
struct fr_recovered;
struct scope;
struct source;

/* Returns an exit status. The name must outlive the source. */
int source_open(const char *name, struct source **out);

/* The same for a scope that is open, and stays the caller's. Give scope_open() the second function,
 * whose context is a bool that it sets if something was damaged. */
int source_open_in(struct scope *scope, struct source **out);
void source_note_recovery(void *context, const struct fr_recovered *recovered);

/* Before the first source_next(): passes over, unread, the chunks that a repository's index, or a
 * bucket's listing, shows to lie outside the range. The caller must still test each event. */
void source_limit(struct source *source, const struct range *range);

/* Or else: passes over all that is in `index`, which was up to date before the source was opened.
 */
void source_skip_indexed(struct source *source, struct fr_database *index);

/* Before the first source_next(), if source_follow() is to come after the last. */
void source_will_follow(struct source *source);

/* For a caller that writes nothing until the end: source_next() calls progress_show(). */
void source_show_progress(struct source *source);

/* An open chunk, which lasts until the next call, or NULL at the end. Recordings come one after
 * the other, the oldest first. */
struct fr_jfr_chunk *source_next(struct source *source);

enum chunk_kind {
	CHUNK_SEALED,	/* all of a file */
	CHUNK_CUT,	/* the start of one, which may grow */
	CHUNK_SALVAGED, /* made from an arena, and in no file */
};

/* Where the chunk that source_next() has just given came from. */
struct chunk_origin {
	int fd;				  /* the file's, or -1 */
	const struct fr_found *recording; /* or NULL */
	uint64_t number;
	enum chunk_kind kind;
};

struct chunk_origin source_origin(const struct source *source);

/* After the end: waits for a chunk that is new or has grown, and gives the offset from which its
 * records are new. NULL once no process of the source is left. */
struct fr_jfr_chunk *source_follow(struct source *source, size_t *fresh);

/* Returns the exit status that the input has earned: damaged if part of it could not be read,
 * failed if none could. */
int source_close(struct source *source);

#endif
