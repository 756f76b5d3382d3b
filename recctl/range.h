/* recctl/range.h - the stretch of time that --since and --until choose.
 *
 * Threads: one.
 * Signals: not safe.
 */
#ifndef RECCTL_RANGE_H
#define RECCTL_RANGE_H

#include <stdbool.h>
#include <stdint.h>

/* In Unix nanoseconds, from `since` up to but not including `until`. */
struct range {
	int64_t since;
	int64_t until;
};

#define RANGE_ALL ((struct range){ INT64_MIN, INT64_MAX })

/* Either text may be NULL. A time of day is its latest occurrence up to now, except that
 * `until` stays today if yesterday's would not be after `since`.
 * Returns 0, or -EINVAL with the cause in frec_error(). */
int range_parse(const char *since, const char *until, int64_t now, struct range *range);

static inline bool range_is_all(const struct range *range)
{
	return range->since == INT64_MIN && range->until == INT64_MAX;
}

/* When something ends, for any duration that a file may state. */
static inline int64_t end_of(int64_t start, int64_t duration)
{
	int64_t end = start;

	return duration > 0 && __builtin_add_overflow(start, duration, &end) ? INT64_MAX : end;
}

/* What began earlier and was still going on belongs to the range: it is often the explanation. */
static inline bool range_holds(const struct range *range, int64_t start, int64_t duration)
{
	return (start < range->until || range->until == INT64_MAX) &&
	       end_of(start, duration) >= range->since;
}

/* The nearest time that is within the range or at its end. */
static inline int64_t range_clamp(const struct range *range, int64_t time)
{
	return time < range->since ? range->since : time > range->until ? range->until : time;
}

#endif
