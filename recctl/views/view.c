/* recctl/views/view.c - see view.h. */
#include "recctl/views/view.h"

#include "recctl/output/put.h"

#include <stdlib.h>

bool view_read(const struct view *view, struct viewing *viewing, enum profile_kind kind,
	       void (*visit)(void *context, const struct sample *sample), void *context)
{
	viewing->kind = kind;
	viewing->stacks = stacks_open(&view->style);
	viewing->profile = profile_open(&(struct profile_request){
		.kinds = 1u << kind,
		.range = view->range,
		.stacks = viewing->stacks,
		.visit = visit,
		.context = context,
		.growth = true,
		.transient = true,
	});
	viewing->totals = profile_totals(viewing->profile);
	viewing->status = profile_read(viewing->profile, view->source);
	return has_result(viewing->status);
}

int view_end(struct viewing *viewing)
{
	if (has_result(viewing->status)) {
		profile_report_empty(viewing->profile, viewing->kind);
		profile_report_losses(viewing->profile);
	}
	profile_close(viewing->profile);
	stacks_close(viewing->stacks);
	return viewing->status;
}

void rank_add(struct fr_bytes *ranks, struct rank rank)
{
	put_bytes(ranks, &rank, sizeof(rank));
}

static int by_rank(const void *left, const void *right)
{
	const struct rank *a = left, *b = right;
	int order;

	if (a->first != b->first)
		return a->first > b->first ? -1 : 1;
	if (a->second != b->second)
		return a->second > b->second ? -1 : 1;
	order = strcmp(a->name, b->name);
	return order ? order : (a->index > b->index) - (a->index < b->index);
}

size_t rank_sort(struct fr_bytes *ranks)
{
	size_t count = ranks->size / sizeof(struct rank);

	if (count)
		qsort(ranks->data, count, sizeof(struct rank), by_rank);
	return count;
}
