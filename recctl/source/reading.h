/* recctl/source/reading.h - the chunks of one recording, up to the moment that reading began.
 *
 * A live process is asked to flush, and its open chunk is read as far as that went. If it does not
 * answer, or is dead and could not be recovered by us, its arena is salvaged in memory. That also
 * gives a census of its heap. No chunk of the recording is ended, and none is added.
 *
 * Threads: one, acting as the repository's owner.
 * Signals: not safe.
 */
#ifndef RECCTL_READING_H
#define RECCTL_READING_H

#include "recctl/source/scope.h"
#include "recctl/source/source.h"
#include "repository/jfr/format.h"
#include "storage/clock.h"

/* A little more than a process gives its own recorder thread. */
#define READING_PATIENCE (1200 * FR_MILLISECOND)

struct reading {
	struct fr_found recording;
	struct fr_folder folder; /* open, and pinned, from the first chunk on */
	struct fr_bytes numbers;
	struct fr_bytes unwanted; /* the numbers of chunks to pass over, rising */
	size_t next;
	size_t next_unwanted;
	uint64_t passed;	  /* the last one passed over */
	uint64_t last;		  /* later chunks are not read */
	struct fr_jfr_header cut; /* the last chunk's committed header, if its size is not 0 */
	int tail;		  /* the salvaged chunk, or -1 */
	bool flushed;  /* the process answered, so its chunks will get the tail's events */
	bool no_chunk; /* it has none, so it is given an empty one */
	bool skipped;  /* none of it is wanted */
	bool begun;
	bool trouble; /* it said that events are missing */

	/* How far it has got: this chunk, up to this size. */
	uint64_t number;
	uint64_t size;
	enum chunk_kind kind;
};

/* `patience` shrinks when a process uses it up, so that many frozen ones take little longer. */
void reading_open(struct reading *reading, const struct scope *scope,
		  const struct fr_found *recording, int64_t *patience);

/* Drops a tail whose events reading_follow() would give again. */
void reading_will_follow(struct reading *reading);

/* Returns 1 and a chunk, 0 at the end, or a negative errno for a chunk that is passed over. */
int reading_next(struct reading *reading, const struct scope *scope, struct fr_bytes *chunk);

/* After the end: returns 1, a chunk that has appeared or grown since, and the offset of its first
 * new record; or 0. */
int reading_follow(struct reading *reading, const struct scope *scope, struct fr_bytes *chunk,
		   size_t *fresh);

/* Loads a chunk as it was when it had this header. Returns 0 or a negative errno. */
int reading_load_cut(const struct fr_folder *folder, uint64_t number,
		     const struct fr_jfr_header *cut, struct fr_bytes *chunk);

void reading_close(struct reading *reading);

#endif
