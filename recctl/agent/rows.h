/* recctl/agent/rows.h - what a chunk, a dump and a recording become in the fleet's tables.
 *
 * Threads: one.
 * Signals: not safe.
 */
#ifndef RECCTL_ROWS_H
#define RECCTL_ROWS_H

#include "recctl/agent/block.h"
#include "recctl/agent/carrier.h"

/* At this size the rows are worth an insert of their own. */
#define ROWS_SIZE_MAX (8 * FR_MIB)

struct rows {
	struct block blocks[FLEET_TABLES];
	struct patterns *events;
	const struct s3 *s3; /* where the files go too; may be NULL */

	/* Must empty the blocks, or return a negative errno. It is called within a large chunk. */
	int (*spill)(void *context);
	void *context;
};

/* For each table up to FLEET_CHUNKS, the number of a chunk's first row that is still wanted. */
struct resumption {
	uint64_t from[FLEET_CHUNKS + 1];
};

/* The time that a chunk's rows are filed under. */
uint32_t rows_time_of(int64_t ns);

/* Returns 0, -EBADMSG, -ENOMEM or what `spill` did. Sets the parcel's time. */
int rows_add_chunk(struct rows *rows, struct parcel *parcel, struct fr_jfr_chunk *chunk,
		   const struct resumption *resumption);
void rows_add_dump(struct rows *rows, const struct parcel *parcel);
void rows_add_recording(struct rows *rows, const struct fr_identity *identity, enum fr_state state,
			int64_t end_ns, uint32_t version);

size_t rows_size(const struct rows *rows);

#endif
