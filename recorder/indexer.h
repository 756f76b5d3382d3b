/* recorder/indexer.h - passes the keeper's changes on to the index, a transaction at a time.
 *
 * If the index is locked or damaged the changes are dropped, and a later comparison with the
 * files catches up.
 *
 * Threads: the keeper.
 * Signals: not safe.
 */
#ifndef FR_INDEXER_H
#define FR_INDEXER_H

#include "repository/index/index.h"
#include "repository/site.h"

/* All zero, and then `site`. */
struct fr_indexer {
	const struct fr_site *site;
	struct fr_bytes changes;
	bool current;	  /* but for `changes`, as far as this recording goes */
	bool must_sync;	  /* something else in the repository has changed */
	bool is_stopping; /* the process is about to exit, and will not get to say so later */
};

/* Takes the summary over. */
void fr_indexer_add(struct fr_indexer *indexer, uint64_t number, int64_t stored_bytes,
		    struct fr_summary *summary);

/* Fits fr_retention_run's `removed`. */
void fr_indexer_remove(void *indexer, const char *id, uint64_t number);

/* Returns 0 if the index is now up to date. */
int fr_indexer_flush(struct fr_indexer *indexer);

/* Drops the changes. */
void fr_indexer_forget(struct fr_indexer *indexer);

#endif
