/* recctl/export/nesting.c - see nesting.h. */
#include "recctl/export/nesting.h"

#include "recctl/names.h"
#include "recctl/output/put.h"

#include <stdlib.h>

#define PAST_MAX 16
#define CROSSINGS_EXAMINED 64

struct stretch {
	int64_t start;
	int64_t end;
};

/* Where a thread's earlier batches have spans, in order. The oldest stretch stands for many. */
struct past {
	size_t count;
	struct stretch stretches[PAST_MAX];
};

static int by_thread_and_time(const void *left, const void *right)
{
	const struct span *a = left, *b = right;

	if (a->thread != b->thread)
		return a->thread < b->thread ? -1 : 1;
	if (a->start != b->start)
		return a->start < b->start ? -1 : 1;
	if (a->end != b->end)
		return a->end > b->end ? -1 : 1;
	return (a->index > b->index) - (a->index < b->index);
}

static int by_start(const void *left, const void *right)
{
	const struct stretch *a = left, *b = right;

	return (a->start > b->start) - (a->start < b->start);
}

static bool may_cross(const struct past *past, const struct span *span)
{
	for (const struct stretch *old = past->stretches; old < past->stretches + past->count;
	     old++)
		if ((span->start > old->start && span->start < old->end) ||
		    (span->end > old->start && span->end < old->end))
			return true;
	return false;
}

static uint64_t *overlaps(struct nesting *nesting, const struct span *span)
{
	return must(
		fr_map_at(&nesting->overlapping, (uint64_t)(span->thread + 1) << 32 | span->type));
}

/* One thread's spans. Returns whether it has found another type to overlap. */
static bool place(struct nesting *nesting, const struct past *past, struct span *spans,
		  size_t count)
{
	size_t *open = must(fr_bytes_room(&nesting->open, count * sizeof(*open))), depth = 0;
	bool learnt = false;

	fr_bytes_clear(&nesting->outermost);
	for (struct span *span = spans; span < spans + count; span++) {
		size_t least;

		while (depth && spans[open[depth - 1]].end <= span->start)
			depth--;
		span->nests = !*overlaps(nesting, span);
		if (!span->nests)
			continue;
		least = depth - FR_MIN(depth, CROSSINGS_EXAMINED);
		for (size_t i = depth; i > least && spans[open[i - 1]].end < span->end; i--) {
			span->nests = false;
			if (spans[open[i - 1]].type == span->type)
				*overlaps(nesting, span) = learnt = true;
		}
		span->nests &= !may_cross(past, span);
		if (!span->nests)
			continue;
		if (!depth)
			put_bytes(&nesting->outermost, &(struct stretch){ span->start, span->end },
				  sizeof(struct stretch));
		open[depth++] = (size_t)(span - spans);
	}
	return learnt;
}

static void remember(struct nesting *nesting, struct past *past)
{
	struct stretch *all;
	size_t count, kept = 0, merged;

	put_bytes(&nesting->outermost, past->stretches, past->count * sizeof(*all));
	all = (struct stretch *)nesting->outermost.data;
	count = nesting->outermost.size / sizeof(*all);
	if (!count)
		return;
	qsort(all, count, sizeof(*all), by_start);
	for (size_t i = 0; i < count; i++) {
		if (kept &&
		    (all[i].start < all[kept - 1].end || all[i].start == all[kept - 1].start))
			all[kept - 1].end = FR_MAX(all[kept - 1].end, all[i].end);
		else
			all[kept++] = all[i];
	}
	past->count = FR_MIN(kept, PAST_MAX);
	merged = kept - past->count;
	all[merged].start = all[0].start;
	memcpy(past->stretches, all + merged, past->count * sizeof(*all));
}

void nesting_decide(struct nesting *nesting, struct span *spans, size_t count)
{
	if (count)
		qsort(spans, count, sizeof(*spans), by_thread_and_time);
	for (size_t first = 0, end = 0; first < count; first = end) {
		struct past *past = element_at(&nesting->pasts, spans[first].thread, sizeof(*past));

		while (end < count && spans[end].thread == spans[first].thread)
			end++;
		/* Again, so that what was learnt holds from the batch's start. */
		if (place(nesting, past, spans + first, end - first))
			place(nesting, past, spans + first, end - first);
		remember(nesting, past);
	}
}

void nesting_free(struct nesting *nesting)
{
	fr_bytes_free(&nesting->pasts);
	fr_map_free(&nesting->overlapping);
	fr_bytes_free(&nesting->open);
	fr_bytes_free(&nesting->outermost);
}
