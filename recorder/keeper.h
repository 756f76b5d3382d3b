/* recorder/keeper.h - all of a recording's work that may be slow.
 *
 * The keeper compresses sealed chunks, writes triggered dumps, applies retention and updates the
 * index. While the disk is off or failing it keeps the newest chunks in the shadow, and it moves
 * them home when the disk works again. It works on a thread that ends with the job; where none can
 * be had, on the recorder thread.
 *
 * Looking after the whole repository (recovery, `max-age`, others' rows in the index) is left to
 * its caretakers: every process but a descendant, and one descendant if there is no other.
 *
 * Threads: the recorder thread calls all of these but the last group.
 * Signals: not safe.
 */
#ifndef FR_KEEPER_H
#define FR_KEEPER_H

#include "recorder/indexer.h"
#include "recorder/recorder.h"
#include "repository/retention.h"

struct fr_keeper {
	struct fr_recorder *recorder;
	struct fr_site *site;
	struct fr_spool *spool;

	/* The recorder thread's. */
	pthread_t thread;
	bool has_thread, has_worked;
	int64_t next_election;

	/* Shared. */
	atomic_bool wanted, thread_done, is_caretaker, winding_up;
	_Atomic uint64_t wind_up_to; /* the last chunk that the exit waits for */
	_Atomic int64_t next_due;
	_Atomic uint64_t renew_at; /* the spool's total at which it is to be allowed more */
	_Atomic uint64_t sharers;  /* how many recordings share the budget that chunks go to */
	_Atomic uint64_t taken;	   /* the chunks up to this one have left the backlog */
	/* Filled in by the recorder thread while `dump_kind` is NULL; cleared by the keeper. */
	struct fr_history dump;
	const char *_Atomic dump_kind;

	/* The job's; and the recorder thread's while there is none. */
	int shared_dir; /* the repository, or what can be reached of it; locked by a caretaker */
	int64_t seen_change;
	struct fr_folder folder;
	struct fr_indexer indexer;
	struct fr_retention retention;
	struct fr_bytes chunk;
	int64_t chunk_used;
	uint64_t stored;
	uint64_t written_before; /* the spool's total at `rated_at` */
	int64_t rated_at;
	bool busy;
	bool in_memory;		  /* as last reported */
	bool sparing;		  /* some history, for a reader */
	struct fr_bytes homeless; /* numbers of the chunks that are not yet stored at home */
	int64_t next_probe, next_index;
	int64_t next_tidy, earliest_tidy;
};

/* keeper_job.c */
void fr_keeper_open(struct fr_keeper *keeper, struct fr_recorder *recorder);
void fr_keeper_close(struct fr_keeper *keeper);

/* There is work, which the next call of fr_keeper_tend() starts. */
void fr_keeper_want(struct fr_keeper *keeper);

/* Ends a job that is done, and starts one that is due. Returns when to call again. */
int64_t fr_keeper_tend(struct fr_keeper *keeper);

/* About once a second: notices what other processes have done to the repository. */
void fr_keeper_look(struct fr_keeper *keeper, int64_t now);

/* Whether this recording does its own storing when it ends, or leaves that to a caretaker. */
bool fr_keeper_stores_at_end(struct fr_keeper *keeper);

/* Waits for the job; unless `must` is set, only for one that is over. Returns whether none runs. */
bool fr_keeper_join(struct fr_keeper *keeper, bool must);

/* keeper.c. While `dump_kind` is NULL. */
void fr_keeper_order_dump(struct fr_keeper *keeper, const char *kind, struct fr_history history);

/* Removes the oldest chunks of a backlog that is beyond its budget, and counts them as lost. */
void fr_keeper_bound_backlog(struct fr_keeper *keeper);

/* After the last chunk, with no job running: stores what there is time for. */
void fr_keeper_store_the_rest(struct fr_keeper *keeper);

/* Then gives the recording its last state, and removes what it no longer needs. What is not
 * finished stays marked for recovery. */
void fr_keeper_mark_ended(struct fr_keeper *keeper);
void fr_keeper_update_index(struct fr_keeper *keeper, bool urgent);

/* For whoever has the job. Returns whether all is done. */
bool fr_keeper_round(struct fr_keeper *keeper);
int64_t fr_keeper_last_change(const struct fr_keeper *keeper);

/* Compresses a chunk into the home if `homeward`, and else or failing that where it is. Returns 0
 * if there is no more to do for it. */
int fr_keeper_store(struct fr_keeper *keeper, uint64_t number, const struct fr_chunk_file *file,
		    bool homeward);

/* keeper_shadow.c. Moves chunks home or keeps them within `history`. Returns when to go on. */
int64_t fr_keeper_follow_disk(struct fr_keeper *keeper, bool last_round);

/* Counts the events of a chunk that is about to be removed as lost. For any of our threads. */
void fr_count_dropped(void *recorder, const struct fr_folder *folder, uint64_t number);

static inline int fr_keeper_disk_error(const struct fr_keeper *keeper)
{
	return atomic_load(&keeper->spool->disk_error);
}

#endif
