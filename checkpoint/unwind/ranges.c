/* checkpoint/unwind/ranges.c - see ranges.h.
 *
 * The ranges lie in runs, each sorted and without overlaps, and each less than half as long as the
 * one before. A new range is a run of its own, which is laid over its elders until that holds
 * again. So adding and finding both take logarithmic time, in whatever order addresses come.
 */
#include "checkpoint/unwind/ranges.h"

#include <string.h>

struct range {
	uint64_t start, end;
	uint64_t value;
	uint64_t used; /* By the clock. */
};

static struct range *run_at(const struct fr_ranges *ranges, size_t run)
{
	return (struct range *)ranges->runs.data + (run ? ranges->ends[run - 1] : 0);
}

static size_t run_length(const struct fr_ranges *ranges, size_t run)
{
	return (size_t)(run_at(ranges, run + 1) - run_at(ranges, run));
}

static void end_last_run(struct fr_ranges *ranges, const struct range *end)
{
	ranges->ends[ranges->run_count - 1] = (size_t)(end - run_at(ranges, 0));
	ranges->runs.size = ranges->ends[ranges->run_count - 1] * sizeof(*end);
}

/* The older run ends where the newer begins. Returns the end of what it wrote. */
static struct range *overlay(struct range *older, const struct range *newer,
			     const struct range *newer_end, struct range *out)
{
	const struct range *older_end = newer;

	for (; newer < newer_end; newer++) {
		while (older < older_end && older->end <= newer->start)
			*out++ = *older++;
		if (older < older_end && older->start < newer->start) {
			*out = *older;
			out++->end = newer->start;
		}
		*out++ = *newer;
		while (older < older_end && older->end <= newer->end)
			older++;
		if (older < older_end && older->start < newer->end)
			older->start = newer->end;
	}
	while (older < older_end)
		*out++ = *older++;
	return out;
}

static bool merge_last_runs(struct fr_ranges *ranges)
{
	size_t last = ranges->run_count - 1;
	/* Each newer range may split an older one in two. */
	size_t splits = run_length(ranges, last) * sizeof(struct range);
	size_t most = run_length(ranges, last - 1) * sizeof(struct range) + 2 * splits;
	struct range *out = (struct range *)fr_bytes_room(&ranges->spare, most), *older;
	size_t count;

	if (!out || !fr_bytes_room(&ranges->runs, splits))
		return false;
	older = run_at(ranges, last - 1);
	count = (size_t)(overlay(older, run_at(ranges, last), run_at(ranges, last + 1), out) - out);
	memcpy(older, out, count * sizeof(*out));
	ranges->run_count--;
	end_last_run(ranges, older + count);
	return true;
}

/* Of a single run. The pieces of one range were used at the same time, and go together. */
static void drop_least_used(struct fr_ranges *ranges)
{
	struct range *first = run_at(ranges, 0), *end = run_at(ranges, 1), *kept = first;
	uint64_t low = 0, high = ranges->clock + 1;

	/* Fewer than enough were used since `high`; enough, or all, since `low`. */
	while (high - low > 1) {
		uint64_t middle = low + (high - low) / 2;
		size_t count = 0;

		for (const struct range *range = first; range < end; range++)
			count += range->used >= middle;
		if (count < FR_RANGES_KEPT)
			high = middle;
		else
			low = middle;
		/* Near enough, and it saves most of the passes. */
		if (count - FR_RANGES_KEPT < FR_RANGES_KEPT / 8)
			break;
	}
	for (const struct range *range = first; range < end; range++)
		if (range->used > low || (range->used == low && kept < first + FR_RANGES_KEPT))
			*kept++ = *range;
	end_last_run(ranges, kept);
}

bool fr_ranges_add(struct fr_ranges *ranges, uint64_t start, uint64_t end, uint64_t value)
{
	struct range range = { start, end, value, ++ranges->clock };
	bool good = fr_bytes_append(&ranges->runs, &range, sizeof(range)), full;

	ranges->ends[ranges->run_count++] = ranges->runs.size / sizeof(range);
	full = ranges->runs.size >= FR_RANGES_MAX * sizeof(range);
	while (good && ranges->run_count > 1 &&
	       (full || 2 * run_length(ranges, ranges->run_count - 1) >=
				run_length(ranges, ranges->run_count - 2)))
		good = merge_last_runs(ranges);
	if (!good)
		fr_ranges_free(ranges);
	else if (ranges->run_count == 1 && run_length(ranges, 0) > FR_RANGES_KEPT / 2 * 3)
		drop_least_used(ranges);
	return good;
}

uint64_t fr_ranges_find(struct fr_ranges *ranges, uint64_t address)
{
	for (size_t run = ranges->run_count; run--;) {
		struct range *low = run_at(ranges, run), *high = run_at(ranges, run + 1);

		while (low < high) {
			struct range *middle = low + (high - low) / 2;

			if (address < middle->start) {
				high = middle;
			} else if (address >= middle->end) {
				low = middle + 1;
			} else {
				middle->used = ++ranges->clock;
				return middle->value;
			}
		}
	}
	return 0;
}

void fr_ranges_rest(struct fr_ranges *ranges)
{
	fr_bytes_free(&ranges->spare);
}

void fr_ranges_free(struct fr_ranges *ranges)
{
	fr_bytes_free(&ranges->runs);
	fr_bytes_free(&ranges->spare);
	*ranges = (struct fr_ranges){ 0 };
}
