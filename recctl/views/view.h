/* recctl/views/view.h - the views of profiles, and what they share.
 *
 * Threads: one.
 * Signals: not safe.
 */
#ifndef RECCTL_VIEW_H
#define RECCTL_VIEW_H

#include "recctl/patterns.h"
#include "recctl/views/sheet.h"

struct view {
	const char *source;
	struct range range;
	enum table_format format;
	size_t top; /* SIZE_MAX for all */
	struct style style;
	enum profile_kind kind;
	struct patterns *events; /* may be empty */
	int64_t interval_ns;	 /* 0 if not given */
	size_t depth;		 /* how many frames tell call sites apart */
	bool by_total;
};

/* Each prints the view and returns an exit status. */
int view_hot(const struct view *view);
int view_leaks(const struct view *view);
int view_allocations(const struct view *view);
int view_locks(const struct view *view);
int view_faults(const struct view *view);
int view_why(const struct view *view);

/* One profile of the view's source, from view_read() until view_end(). */
struct viewing {
	enum profile_kind kind;
	struct stacks *stacks;
	struct profile *profile;
	const struct profile_totals *totals;
	int status;
};

/* Returns whether there is a result to print. */
bool view_read(const struct view *view, struct viewing *viewing, enum profile_kind kind,
	       void (*visit)(void *context, const struct sample *sample), void *context);

/* Says what was lost, or why there was nothing. Returns the exit status. */
int view_end(struct viewing *viewing);

/* Something to be sorted: by `first`, then by `second`, the greatest first, and then by name. */
struct rank {
	double first;
	double second;
	const char *name;
	size_t index;
};

void rank_add(struct fr_bytes *ranks, struct rank rank);
/* Returns how many there are. */
size_t rank_sort(struct fr_bytes *ranks);

static inline size_t rank_at(const struct fr_bytes *ranks, size_t place)
{
	return ((const struct rank *)ranks->data)[place].index;
}

#endif
