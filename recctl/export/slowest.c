/* recctl/export/slowest.c - see slowest.h. */
#include "recctl/export/slowest.h"

#include "recctl/names.h"
#include "recctl/output/put.h"

#include <stdlib.h>

#define PER_TYPE 50
#define KEPT_MAX 3000
#define BUCKETS_PER_SLICE 4

struct bar {
	int64_t duration_ns;
	size_t count;
};

static size_t event_count(const struct slowest *slowest)
{
	return slowest->events.size / sizeof(struct slow_event);
}

static uint64_t *best_near(struct slowest *slowest, const struct slow_event *event)
{
	int64_t width = timeline_width(slowest->timeline) * BUCKETS_PER_SLICE;
	uint64_t key = (uint64_t)(event->type + 1) << 32 | (uint32_t)(event->start_ns / width);

	return must(fr_map_at(&slowest->bests, key));
}

bool slowest_wants(struct slowest *slowest, const struct slow_event *event)
{
	const struct bar *bar;
	size_t count;

	if (slowest->doublings != slowest->timeline->doublings)
		slowest_settle(slowest, &count);
	bar = element_at(&slowest->bars, event->type, sizeof(*bar));
	return event->duration_ns > bar->duration_ns ||
	       event->duration_ns > (int64_t)*best_near(slowest, event);
}

void slowest_add(struct slowest *slowest, const struct slow_event *event)
{
	uint64_t *best = best_near(slowest, event);
	size_t count;

	*best = FR_MAX(*best, (uint64_t)event->duration_ns);
	put_bytes(&slowest->events, event, sizeof(*event));
	if (event_count(slowest) >= 2 * KEPT_MAX)
		slowest_settle(slowest, &count);
}

static int by_duration(const void *left, const void *right)
{
	const struct slow_event *a = left, *b = right;

	if (a->duration_ns != b->duration_ns)
		return a->duration_ns > b->duration_ns ? -1 : 1;
	return (a->start_ns > b->start_ns) - (a->start_ns < b->start_ns);
}

static int by_rank(const void *left, const void *right)
{
	const struct slow_event *a = left, *b = right;

	return a->rank != b->rank ? (a->rank < b->rank ? -1 : 1) : by_duration(a, b);
}

struct slow_event *slowest_settle(struct slowest *slowest, size_t *count)
{
	struct slow_event *events = (struct slow_event *)slowest->events.data;
	size_t all = event_count(slowest), kept = 0;

	slowest->doublings = slowest->timeline->doublings;
	fr_map_free(&slowest->bests);
	fr_bytes_clear(&slowest->bars);
	if (all)
		qsort(events, all, sizeof(*events), by_duration);
	for (struct slow_event *event = events; all--; event++) {
		struct bar *bar = element_at(&slowest->bars, event->type, sizeof(*bar));
		uint64_t *best = best_near(slowest, event);

		if (*best && bar->count >= PER_TYPE) {
			free(event->text);
			continue;
		}
		*best = FR_MAX(*best, (uint64_t)event->duration_ns);
		event->rank = bar->count++;
		if (bar->count == PER_TYPE)
			bar->duration_ns = event->duration_ns;
		events[kept++] = *event;
	}
	if (kept > KEPT_MAX) {
		qsort(events, kept, sizeof(*events), by_rank);
		while (kept > KEPT_MAX)
			free(events[--kept].text);
		qsort(events, kept, sizeof(*events), by_duration);
	}
	slowest->events.size = kept * sizeof(*events);
	*count = kept;
	return events;
}

void slowest_free(struct slowest *slowest)
{
	for (size_t i = 0; i < event_count(slowest); i++)
		free(((struct slow_event *)slowest->events.data)[i].text);
	fr_bytes_free(&slowest->events);
	fr_bytes_free(&slowest->bars);
	fr_map_free(&slowest->bests);
}
