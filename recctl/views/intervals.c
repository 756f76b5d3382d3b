/* recctl/views/intervals.c - see intervals.h. Intervals are numbered from 1970. */
#include "recctl/views/intervals.h"

#include "recctl/output/put.h"
#include "storage/clock.h"

/* Unless the user chooses: a second, or less in a short recording. */
#define FINEST (125 * FR_MILLISECOND)
#define USUAL FR_SECOND
#define ENOUGH_INTERVALS 16

#define SUMS_MAX 200000
/* Of a longer wait, only the end is counted. */
#define SPREAD_MAX 1024

struct sum {
	int64_t interval;
	struct amount amount;
};

void intervals_init(struct intervals *intervals, int64_t width_ns)
{
	*intervals = (struct intervals){ .width_ns = width_ns ? width_ns : FINEST,
					 .chosen = width_ns != 0 };
}

void intervals_free(struct intervals *intervals)
{
	names_free(&intervals->keys);
	fr_bytes_free(&intervals->sums);
}

static void add_sum(struct intervals *intervals, struct sum more)
{
	int64_t key[] = { more.interval, (int64_t)more.amount.cause };
	struct sum *sum = element_at(
		&intervals->sums, names_number(&intervals->keys, key, sizeof(key)), sizeof(*sum));

	more.amount.ns += sum->amount.ns;
	more.amount.count += sum->amount.count;
	*sum = more;
}

static void widen(struct intervals *intervals)
{
	struct intervals wider = { .width_ns = 2 * intervals->width_ns,
				   .chosen = intervals->chosen };

	for (size_t i = 0; i < intervals->keys.count; i++) {
		struct sum sum = ((const struct sum *)intervals->sums.data)[i];

		sum.interval /= 2;
		add_sum(&wider, sum);
	}
	intervals_free(intervals);
	*intervals = wider;
}

void intervals_add(struct intervals *intervals, const struct causes *causes,
		   const struct trace *trace)
{
	enum cause_kind kind = cause_at(causes, trace->cause)->kind;
	int64_t width = intervals->width_ns, start = FR_MAX(trace->start_ns, 0);
	int64_t end = end_of(start, trace->ns), first = start / width, last = end / width;

	if (kind != CAUSE_LOCK && kind != CAUSE_TIMED) {
		add_sum(intervals, (struct sum){ first, { trace->cause, (double)trace->ns, 1 } });
	} else {
		for (int64_t back = FR_MIN(last - first, SPREAD_MAX); back >= 0; back--) {
			int64_t from = (last - back) * width;
			double ns = (double)((back ? from + width : end) - FR_MAX(from, start));

			add_sum(intervals, (struct sum){ last - back, { trace->cause, ns, 1 } });
		}
	}
	/* Each cause needs one sum, however wide the intervals. */
	if (intervals->keys.count > SUMS_MAX + 2 * causes->keys.count && width < INT64_MAX / 2)
		widen(intervals);
}

/* Threads sleep all the more when there is nothing to do, so that counts only as a last resort. */
static double load_of(const struct causes *causes, const struct amount *amount)
{
	enum cause_kind kind = cause_at(causes, amount->cause)->kind;

	if (kind == CAUSE_CPU || kind == CAUSE_LOCK ||
	    (kind == CAUSE_RUNNING && !causes->seen[CAUSE_CPU]))
		return amount->ns;
	return 1e-9 * amount->count;
}

/* Only intervals of the recorded time count: a wait may have begun long before it. */
static bool is_recorded(const struct intervals *intervals, const struct profile_totals *totals,
			int64_t interval)
{
	return interval >= totals->start_ns / intervals->width_ns &&
	       interval <= totals->end_ns / intervals->width_ns;
}

static int64_t busiest(const struct intervals *intervals, const struct causes *causes,
		       const struct profile_totals *totals)
{
	const struct sum *sums = (const struct sum *)intervals->sums.data;
	struct fr_bytes loads = { 0 };
	struct names numbers = { 0 };
	int64_t best = -1;
	double most = -1;

	for (size_t i = 0; i < intervals->keys.count; i++) {
		double *load = element_at(
			&loads, names_number(&numbers, &sums[i].interval, sizeof(int64_t)),
			sizeof(*load));

		*load += load_of(causes, &sums[i].amount);
		if (*load > most && is_recorded(intervals, totals, sums[i].interval)) {
			most = *load;
			best = sums[i].interval;
		}
	}
	names_free(&numbers);
	fr_bytes_free(&loads);
	return best;
}

bool intervals_print(struct intervals *intervals, const struct view *view, struct causes *causes,
		     const struct profile_totals *totals)
{
	struct cases slow = { .count = 1 }, normal = { 0 };
	int64_t worst;

	while (!intervals->chosen && intervals->width_ns < USUAL &&
	       totals->covered_ns / intervals->width_ns >= 2 * ENOUGH_INTERVALS)
		widen(intervals);
	worst = busiest(intervals, causes, totals);
	normal.count = (double)totals->covered_ns / (double)intervals->width_ns - 1;
	if (worst < 0 || normal.count < 1)
		return false;
	for (size_t i = 0; i < intervals->keys.count; i++) {
		const struct sum *sum = (const struct sum *)intervals->sums.data + i;

		if (sum->interval == worst)
			cases_add_slow(&slow, causes, sum->amount);
		else if (is_recorded(intervals, totals, sum->interval))
			cases_add(&normal, causes, sum->amount);
	}
	worst *= intervals->width_ns;
	table_title(stdout, view->format, "The busiest %s, from %s, against the other %s",
		    spell_span((double)intervals->width_ns), spell_time(worst),
		    spell_span((double)(totals->covered_ns - intervals->width_ns)));
	contrast_print(view, causes, &(struct contrast){ &slow, &normal, NULL, worst, 0 });
	fr_bytes_free(&slow.amounts);
	fr_bytes_free(&normal.amounts);
	return true;
}
