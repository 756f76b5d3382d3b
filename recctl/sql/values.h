/* recctl/sql/values.h - turns a chunk's values into cells.
 *
 * Times and spans become nanoseconds. A thread or a class becomes its name, a stack its frames'
 * labels with one on each line, and any other struct or array JSON.
 *
 * Threads: one.
 * Signals: not safe.
 */
#ifndef RECCTL_SQL_VALUES_H
#define RECCTL_SQL_VALUES_H

#include "recctl/profile/stacks.h"
#include "recctl/sql/cell.h"
#include "storage/map.h"
#include "storage/memory.h"

/* Shared by all that read one source, since it holds the debug files. */
struct namer {
	struct stacks *stacks;
	bool filters;		   /* some stacks are ruled out */
	bool by_thread;		   /* a stack's text, or its fate, depends on its thread */
	const struct values *user; /* whose chunk `stacks` has entered */
};

#define VALUES_LABELS 256

/* Set `namer`, and the rest to zero. */
struct values {
	struct namer *namer;
	struct fr_jfr_chunk *chunk;
	struct fr_map known; /* a hash of a constant's type and key -> where it is in `kept` */
	struct fr_bytes kept;
	struct fr_bytes text;
	/* The pooled strings that were last seen, by the low bits of their keys. */
	struct label {
		uint64_t key;
		struct cell cell;
	} labels[VALUES_LABELS];
};

/* What the event's own thread comes to. */
struct who {
	struct cell name;
	int64_t tid;
	int64_t pid;
};

/* With NULL before the chunk goes away. */
void values_enter(struct values *values, struct fr_jfr_chunk *chunk);
void values_free(struct values *values);

/* These take values as fr_jfr_next() gives them. Text lasts until the next call. */
struct cell values_cell(struct values *values, struct fr_jfr_value *value);
struct who values_thread(struct values *values, struct fr_jfr_value *thread);
struct cell values_stack(struct values *values, struct fr_jfr_value *stack,
			 struct fr_jfr_value *thread, bool *chosen);

/* One JSON object of those of an event's fields that `skipped` does not list. */
struct cell values_object(struct values *values, struct fr_jfr_items fields, const size_t *skipped,
			  size_t count);

#endif
