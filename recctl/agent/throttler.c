/* recctl/agent/throttler.c - see throttler.h. */
#include "recctl/agent/throttler.h"

#include "recctl/agent/waiting.h"
#include "storage/memory.h"

#include <stdlib.h>

void throttler_begin(struct throttler *throttler, const struct plan *plan)
{
	*throttler = (struct throttler){ .plan = plan, .next_interval = fr_now() + plan->delay };
}

int64_t throttler_busy_time(const struct plan *plan)
{
	int64_t busy = 0;

	for (enum profile_kind kind = 0; kind < ROUND_KINDS; kind++)
		busy += plan->settings[kind] && is_switched(kind) ? plan->duration : 0;
	return busy;
}

static void begin_interval(struct throttler *throttler)
{
	const struct plan *plan = throttler->plan;
	/* What was missed, as in a pause, is not made up for. */
	int64_t start = FR_MAX(throttler->next_interval, fr_now());
	int64_t began = fr_clock_read(CLOCK_REALTIME) + (start - fr_now());
	/* The moment that it took to close the last interval counts as part of this one. */
	bool adjoins = llabs(began - throttler->interval.until) < plan->interval / 2;

	throttler->interval = (struct range){ adjoins ? throttler->interval.until : began,
					      began + plan->interval };
	throttler->intervals++;
	throttler->next_interval = start + plan->interval;
	throttler->next_start =
		start +
		(plan->once ? 0 : random_within(plan->interval - throttler_busy_time(plan)));
	for (enum profile_kind kind = 0; kind < ROUND_KINDS; kind++)
		if (plan->settings[kind])
			throttler->left[throttler->left_count++] = kind;
}

bool throttler_is_in_last(const struct throttler *throttler)
{
	return throttler->plan->rounds && throttler->intervals == throttler->plan->rounds;
}

bool throttler_next_closing(struct throttler *throttler, struct turn *turn)
{
	if (!throttler->unclosed)
		return false;
	*turn = (struct turn){ .kind = (enum profile_kind)__builtin_ctz(throttler->unclosed),
			       .start = throttler->next_interval,
			       .interval = throttler->interval,
			       .closing = true };
	throttler->unclosed &= ~(1u << turn->kind);
	return true;
}

bool throttler_next(struct throttler *throttler, struct turn *turn)
{
	const struct plan *plan = throttler->plan;
	size_t pick;

	if (!throttler->left_count) {
		if (throttler_next_closing(throttler, turn))
			return true;
		if (throttler_is_in_last(throttler))
			return false;
		begin_interval(throttler);
	}
	pick = (size_t)random_within((int64_t)throttler->left_count);
	*turn = (struct turn){ throttler->left[pick], throttler->next_start, plan->duration,
			       throttler->interval, false };
	throttler->unclosed |= (unsigned)sends_totals(plan) << turn->kind;
	throttler->left[pick] = throttler->left[--throttler->left_count];
	throttler->next_start += is_switched(turn->kind) ? turn->duration : 0;
	return true;
}
