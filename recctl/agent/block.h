/* recctl/agent/block.h - rows for one table, as one block of ClickHouse's Native format.
 *
 * A server stores a block whole or not at all, and has no text to parse.
 *
 * Threads: one.
 * Signals: not safe.
 */
#ifndef RECCTL_BLOCK_H
#define RECCTL_BLOCK_H

#include "recctl/agent/schema.h"
#include "recctl/profile/frame.h"

/* An insert may touch 100 partitions by default, and a day in UTC is two in another zone. */
#define BLOCK_DAYS_MAX 32

/* The first columns, which are kept once for each run of rows that shares them. */
struct origin {
	const char *texts[ORIGIN_COLUMNS - 1];
	uint32_t time;
};

/* All zero but for the table is an empty one. */
struct block {
	const struct fleet_table_about *table;
	size_t rows;
	size_t size; /* in memory */
	size_t next; /* column */
	struct fr_bytes cells[COLUMNS_MAX];
	struct fr_bytes runs;
	struct fr_bytes frames; /* of its one column of stacks */
	uint64_t frame_count;
	uint32_t days[BLOCK_DAYS_MAX]; /* of its origins; insert it once these are all in use */
	size_t day_count;
};

/* For the rows from here on. */
void block_set_origin(struct block *block, const struct origin *origin);

/* Each of a row's other cells follows, in the order of the columns. */
void block_begin_row(struct block *block);
void block_int64(struct block *block, int64_t number);
void block_uint32(struct block *block, uint32_t number);
void block_bytes(struct block *block, const void *bytes, size_t length);
void block_text(struct block *block, const char *text);
void block_stack(struct block *block, const struct stack *stack);

/* Adds it to `out`, compressed as ClickHouse does it, but without checksums. */
void block_pack(const struct block *block, struct fr_bytes *out);

/* Each leaves an empty one; the first keeps its memory. */
void block_clear(struct block *block);
void block_free(struct block *block);

#endif
