/* recctl/export/timeline.c - see timeline.h. */
#include "recctl/export/timeline.h"

#include "recctl/output/put.h"
#include "storage/clock.h"

#include <math.h>

/* Only a damaged file has times before 1970 or after 2116. Within these nothing overflows. */
static int64_t sane(int64_t ns)
{
	return FR_MAX(0, FR_MIN(ns, INT64_MAX / 2));
}

int64_t timeline_width(const struct timeline *timeline)
{
	return (int64_t)FR_MILLISECOND << timeline->doublings;
}

void timeline_coarsen(struct timeline *timeline)
{
	int64_t first = timeline->first, end = first + timeline->count;

	for (int series = 0; series < SERIES_COUNT; series++) {
		double sums[TIMELINE_BUCKETS] = { 0 };

		for (int64_t bucket = first; bucket < end; bucket++)
			sums[bucket / 2 % TIMELINE_BUCKETS] +=
				timeline->sums[series][bucket % TIMELINE_BUCKETS];
		memcpy(timeline->sums[series], sums, sizeof(sums));
	}
	timeline->doublings++;
	timeline->first = first / 2;
	timeline->count = (end + 1) / 2 - first / 2;
}

int64_t timeline_cover(struct timeline *timeline, int64_t ns)
{
	for (;; timeline_coarsen(timeline)) {
		int64_t bucket = sane(ns) / FR_MILLISECOND >> timeline->doublings;
		int64_t first = timeline->count ? FR_MIN(timeline->first, bucket) : bucket;
		int64_t end = FR_MAX(timeline->first + timeline->count, bucket + 1);

		if (end - first <= TIMELINE_BUCKETS) {
			timeline->first = first;
			timeline->count = end - first;
			return bucket;
		}
	}
}

int64_t timeline_overlap(const struct timeline *timeline, int64_t bucket, int64_t start,
			 int64_t end)
{
	int64_t width = timeline_width(timeline);

	return FR_MIN(sane(end), (bucket + 1) * width) - FR_MAX(sane(start), bucket * width);
}

void timeline_add(struct timeline *timeline, enum series series, int64_t ns, double amount)
{
	int64_t bucket = timeline_cover(timeline, ns);

	timeline->sums[series][bucket % TIMELINE_BUCKETS] += amount;
}

void timeline_spread(struct timeline *timeline, enum series series, int64_t start, int64_t end,
		     double rate)
{
	int64_t last;

	if (end <= start || !isfinite(rate))
		return;
	timeline_cover(timeline, start);
	last = timeline_cover(timeline, end - 1);
	for (int64_t bucket = timeline_cover(timeline, start); bucket <= last; bucket++)
		timeline->sums[series][bucket % TIMELINE_BUCKETS] +=
			rate * (double)timeline_overlap(timeline, bucket, start, end);
}

void put_timeline(struct fr_bytes *out, const struct timeline *timeline)
{
	static const char *const names[] = { "cpu", "memory", "events", "lost" };
	int64_t step_ms = (int64_t)1 << timeline->doublings;

	put_format(out, "\"origin\":%jd,\"step\":%jd,\"buckets\":%jd,\"series\":{",
		   timeline->first * step_ms, step_ms, timeline->count);
	for (int series = 0; series < SERIES_COUNT; series++) {
		double divisor = series == SERIES_MEMORY ? (double)timeline_width(timeline) : 1;

		put_format(out, "%s\"%s\":[", series ? "," : "", names[series]);
		for (int64_t i = 0; i < timeline->count; i++)
			put_format(
				out, "%s%.0f", i ? "," : "",
				timeline->sums[series][(timeline->first + i) % TIMELINE_BUCKETS] /
					divisor);
		put_char(out, ']');
	}
	put_char(out, '}');
}
