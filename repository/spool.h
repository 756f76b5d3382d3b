/* repository/spool.h - appends the drain's batches to the open chunk, and seals it.
 *
 * A batch is written, then committed in the arena, and then the file's header is brought up to
 * date. Sealing finishes the header and renames the file, and only then commits the next chunk's
 * number. After a kill between any two steps, salvage finds each event exactly once.
 *
 * Threads: the recorder thread. Others may use the atomic members.
 * Signals: not safe.
 */
#ifndef FR_SPOOL_H
#define FR_SPOOL_H

#include "repository/drain/drain.h"
#include "repository/site.h"

struct fr_spool {
	struct fr_drain drain;
	const struct fr_site *site;
	uint64_t chunk_size;

	bool must_seal;
	int fd; /* the open chunk, or -1 */
	enum fr_place place;
	int64_t opened; /* on CLOCK_MONOTONIC */

	/* Why new chunks go to the shadow: a negative errno from the disk, or FR_DISK_OFF. Set here
	 * and cleared by whoever finds the disk working again. Relaxed: a wrong guess is retried.
	 */
	_Atomic int disk_error;
	/* [sealed]: release here; whoever acquires a number finds that chunk's file finished. */
	_Atomic uint64_t sealed;
	/* Of the sealed chunks that wait to be compressed. Whoever takes one subtracts it. */
	_Atomic int64_t backlog;
	/* All that has been written to chunks, and the total at which an unforced drain stops. */
	_Atomic uint64_t written, allowed;
	_Atomic uint64_t open_size;
	/* Set by a crash handler that could not get the rotation lock: nothing more is committed.
	 */
	atomic_bool frozen;
};

#define FR_DISK_OFF 1

int fr_spool_open(struct fr_spool *spool, const struct fr_site *site, fr_demangler *demangle);
void fr_spool_close(struct fr_spool *spool);

enum fr_flush {
	FR_FLUSH_FULL, /* the full buffers, as far as `allowed` goes */
	FR_FLUSH_ALL,  /* all that was emitted, likewise */
	FR_FLUSH_FORCED
};

/* Drains, sealing chunks as they reach their size. Returns 0; or -EAGAIN if no more is allowed, or
 * another negative errno, and then the rest stays in the arena. */
int fr_spool_flush(struct fr_spool *spool, enum fr_flush flush);

/* Seals the open chunk, if there is one. The next one follows the wall clock of `wall_offset`.
 * After a failure nothing more is written until a later try succeeds. */
int fr_spool_seal(struct fr_spool *spool, bool final, int64_t wall_offset);

/* Makes the open chunk's file again, if a cleaner has removed it. */
int fr_spool_put_back(struct fr_spool *spool);

/* Makes the site's home, unless that has been tried. The spool need not be open yet. */
void fr_spool_make_home(struct fr_spool *spool, struct fr_site *site);

#endif
