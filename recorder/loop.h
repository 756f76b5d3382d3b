/* recorder/loop.h - when the recorder thread drains, shifts the epoch and rotates.
 *
 * Threads: the recorder thread, which holds the rotation lock for all but opening and the deadline.
 * Signals: not safe.
 */
#ifndef FR_LOOP_H
#define FR_LOOP_H

#include "checkpoint/shift.h"
#include "checkpoint/trigger.h"
#include "recorder/crash_record.h"
#include "recorder/keeper.h"

struct fr_loop {
	struct fr_recorder *recorder;
	struct fr_spool *spool;
	struct fr_keeper *keeper;
	struct fr_shift shift;
	bool shift_wanted;
	bool failing;
	bool held_up;	     /* the keeper has yet to allow the rest of a drain */
	bool only_own;	     /* the open chunk has nothing but an idle descendant's statistics */
	int64_t flush_every; /* the setting, as `next_flush` follows it */
	int64_t next_flush, first_flush, last_flush;
	int64_t next_drain; /* never, without a steady load */
	int64_t last_drain;
	int64_t next_clock_check;
	int64_t dump_at; /* never, without a trigger */
	int64_t rearm_at;
	uint32_t spare_blocks;
	size_t size_when_limited; /* of the buffers, at the last look at their file system */
	struct fr_trigger trigger;
	struct fr_crash_watch crash_watch;
	uint64_t announced; /* the last chunk that the keeper was told of */
	uint64_t rotated;   /* the last one that ended with a shift, not by its size */
};

void fr_loop_open(struct fr_loop *loop, struct fr_keeper *keeper, int64_t now);

/* Does what is asked for and what is due. While the host is `idle`, statistics can wait. */
void fr_loop_work(struct fr_loop *loop, uint32_t requests, int64_t now, bool idle);
int64_t fr_loop_deadline(struct fr_loop *loop);

enum fr_cut_off {
	FR_KEEP_OPEN,
	FR_SEAL,	 /* with a chunk at the least */
	FR_SEAL_AS_LAST, /* though more may follow */
};

/* Writes all that was emitted so far into chunks. Returns 0, or a negative errno. */
int fr_loop_flush(struct fr_loop *loop, enum fr_cut_off how);

/* As the recording ends: returns the kind of dump that is due, or NULL. */
const char *fr_loop_last_dump(struct fr_loop *loop);
/* Then, with the emitters out of the arena. `dump` gets that dump's history. */
int fr_loop_store_the_rest(struct fr_loop *loop, struct fr_history *dump);

#endif
