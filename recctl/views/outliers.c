/* recctl/views/outliers.c - see outliers.h. */
#include "recctl/views/outliers.h"

#include "recctl/output/put.h"
#include "recctl/views/spread.h"
#include "storage/hash.h"

#include <stdlib.h>

/* Slow are the slowest hundredth, within these bounds, if they take so many times the median. */
#define SLOW_MIN 10
#define SLOW_MAX 200
#define OUTLIER 1.5

/* Where a thread's events overlap by the thousand, to look at all that is inside each would take
 * quadratic time. Beyond these numbers an even selection stands for it. */
#define INSIDE_NORMAL_MAX 256
#define INSIDE_SLOW_MAX 4096

struct instance {
	int64_t start_ns;
	int64_t ns;
	const struct stack_thread *thread;
	struct amount *amounts;
	size_t amount_count;
};

struct subject {
	uint32_t cause;
	struct spread durations;
	uint64_t nested; /* in an event of another type */
	struct cases normal;
	size_t kept;
	struct instance slow[SLOW_MAX]; /* the slowest first */
};

void outliers_watch(struct outliers *outliers, uint32_t cause)
{
	size_t *place = element_at(&outliers->places, cause, sizeof(*place));
	struct subject *subject;

	if (*place)
		return;
	*place = outliers->subjects.size / sizeof(*subject) + 1;
	subject = element_at(&outliers->subjects, *place - 1, sizeof(*subject));
	subject->cause = cause;
}

static struct subject *subject_of(const struct outliers *outliers, uint32_t cause)
{
	size_t place = cause < outliers->places.size / sizeof(place)
			       ? ((const size_t *)outliers->places.data)[cause]
			       : 0;

	return place ? (struct subject *)outliers->subjects.data + place - 1 : NULL;
}

/* The first trace that begins after the time. */
static size_t first_after(const struct trace *traces, size_t low, size_t high, int64_t time)
{
	for (size_t step = 1; low + step < high; low += step, step *= 2) {
		if (traces[low + step].start_ns > time) {
			high = low + step;
			break;
		}
	}
	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (traces[middle].start_ns <= time)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* Leaves in outliers->amounts what is inside the first of the traces. */
static void gather(struct outliers *outliers, const struct causes *causes,
		   const struct trace *traces, size_t count, size_t most)
{
	int64_t end = end_of(traces->start_ns, traces->ns);
	size_t inside = first_after(traces, 0, count, end) - 1;
	size_t stride = FR_MAX((inside + most - 1) / most, 1);

	fr_bytes_clear(&outliers->amounts);
	for (size_t i = 0; i < inside; i += stride) {
		size_t width = FR_MIN(stride, inside - i);
		/* Not the same one of each stride, which a regular pattern could hide from. */
		const struct trace *trace =
			&traces[1 + i + (width > 1 ? fr_hash_mix(1, i) % width : 0)];
		enum cause_kind kind = cause_at(causes, trace->cause)->kind;

		if (trace->cause == traces->cause || ((kind == CAUSE_TIMED || kind == CAUSE_LOCK) &&
						      end_of(trace->start_ns, trace->ns) > end))
			continue;
		put_bytes(&outliers->amounts,
			  &(struct amount){ trace->cause, (double)trace->ns * (double)width,
					    (double)width },
			  sizeof(struct amount));
	}
}

static void add_normal(struct subject *subject, const struct causes *causes,
		       const struct amount *amounts, size_t count)
{
	subject->normal.count++;
	for (size_t i = 0; i < count; i++)
		cases_add(&subject->normal, causes, amounts[i]);
}

static void demote_last(struct subject *subject, const struct causes *causes)
{
	struct instance *last = &subject->slow[--subject->kept];

	add_normal(subject, causes, last->amounts, last->amount_count);
	free(last->amounts);
}

static void examine(struct outliers *outliers, struct subject *subject, const struct causes *causes,
		    const struct trace *traces, size_t count, const struct stack_thread *thread)
{
	bool slow = subject->kept < SLOW_MAX || traces->ns > subject->slow[SLOW_MAX - 1].ns;
	struct fr_bytes *amounts = &outliers->amounts;
	struct instance instance = { traces->start_ns, traces->ns, thread, NULL, 0 };
	size_t place;

	spread_add(&subject->durations, traces->ns);
	gather(outliers, causes, traces, count, slow ? INSIDE_SLOW_MAX : INSIDE_NORMAL_MAX);
	instance.amount_count = amounts->size / sizeof(struct amount);
	if (!slow) {
		add_normal(subject, causes, (struct amount *)amounts->data, instance.amount_count);
		return;
	}
	if (subject->kept == SLOW_MAX)
		demote_last(subject, causes);
	if (amounts->size)
		instance.amounts =
			memcpy(must(malloc(amounts->size)), amounts->data, amounts->size);
	for (place = subject->kept++; place && subject->slow[place - 1].ns < instance.ns; place--)
		subject->slow[place] = subject->slow[place - 1];
	subject->slow[place] = instance;
}

void outliers_examine(struct outliers *outliers, const struct causes *causes,
		      const struct trace *traces, size_t count, const struct stack_thread *thread)
{
	const struct trace *outer = NULL; /* the one that ends last */

	for (size_t i = 0; i < count; i++) {
		struct subject *subject = subject_of(outliers, traces[i].cause);
		bool inside;

		if (!subject)
			continue;
		inside = outer && end_of(traces[i].start_ns, traces[i].ns) <=
					  end_of(outer->start_ns, outer->ns);
		outer = inside ? outer : &traces[i];
		if (!traces[i].fresh)
			continue;
		outliers->any = true;
		subject->nested += outer->cause != traces[i].cause;
		examine(outliers, subject, causes, traces + i, count - i, thread);
	}
}

static size_t outlier_count(const struct subject *subject)
{
	double least = OUTLIER * spread_at(&subject->durations, 0.5);
	size_t most = FR_MIN(FR_MAX(subject->durations.count / 100, SLOW_MIN), subject->kept);
	size_t count = 0;

	while (count < most && (double)subject->slow[count].ns > least)
		count++;
	return count;
}

/* An inner event is slow along with the one around it, which tells more. */
static struct rank rank_subject(const struct subject *subject, const char *name, size_t index)
{
	double median = spread_at(&subject->durations, 0.5), excess = 0;

	for (size_t i = outlier_count(subject); i--;)
		excess += (double)subject->slow[i].ns - median;
	if (2 * subject->nested > subject->durations.count)
		excess /= 2;
	return (struct rank){ excess, subject->durations.sum_ns, name, index };
}

static void print_titles(const struct view *view, const struct subject *subject, const char *type,
			 double slow_ns, double normal_ns)
{
	const struct instance *worst = &subject->slow[0];

	if (subject->normal.count > 0)
		table_title(stdout, view->format,
			    "%s: the slowest %zu of %s took %s on average, and the others %s", type,
			    subject->kept, spell_count(subject->durations.count, "event"),
			    spell_span(slow_ns), spell_span(normal_ns));
	else
		table_title(
			stdout, view->format,
			"%s: none of %s stands out, so this is what is in the %s that one takes",
			type, spell_count(subject->durations.count, "event"), spell_span(slow_ns));
	table_title(stdout, view->format, "The slowest took %s, from %s, on [%s tid=%lld]",
		    spell_span((double)worst->ns), spell_time(worst->start_ns), worst->thread->name,
		    (long long)worst->thread->tid);
}

static double print_subject(const struct view *view, struct subject *subject, struct causes *causes)
{
	const char *type = cause_at(causes, subject->cause)->name;
	size_t count = outlier_count(subject);
	double slow_ns = 0, normal_ns = 0, unexplained;
	struct cases slow = { 0 };

	while (count && subject->kept > count)
		demote_last(subject, causes);
	if (!count) {
		fr_bytes_free(&subject->normal.amounts);
		subject->normal.count = 0;
	}
	slow.count = (double)subject->kept;
	for (size_t i = 0; i < subject->kept; i++) {
		slow_ns += (double)subject->slow[i].ns;
		for (size_t j = 0; j < subject->slow[i].amount_count; j++)
			cases_add_slow(&slow, causes, subject->slow[i].amounts[j]);
	}
	if (subject->normal.count > 0)
		normal_ns = (subject->durations.sum_ns - slow_ns) / subject->normal.count;
	slow_ns /= slow.count;
	print_titles(view, subject, type, slow_ns, normal_ns);
	unexplained = contrast_print(view, causes,
				     &(struct contrast){ &slow, &subject->normal, type,
							 subject->slow[0].start_ns,
							 slow_ns - normal_ns });
	fr_bytes_free(&slow.amounts);
	return unexplained;
}

double outliers_print(struct outliers *outliers, const struct view *view, struct causes *causes)
{
	struct subject *subjects = (struct subject *)outliers->subjects.data;
	struct fr_bytes ranks = { 0 }, others = { 0 };
	double unexplained;
	size_t count;

	for (size_t i = 0; i < outliers->subjects.size / sizeof(*subjects); i++)
		if (subjects[i].kept)
			rank_add(&ranks,
				 rank_subject(&subjects[i],
					      cause_at(causes, subjects[i].cause)->name, i));
	count = rank_sort(&ranks);
	unexplained = print_subject(view, &subjects[rank_at(&ranks, 0)], causes);
	for (size_t i = 1; i < FR_MIN(count, 4); i++)
		put_format(&others, "%s%s", i > 1 ? ", " : "",
			   cause_at(causes, subjects[rank_at(&ranks, i)].cause)->name);
	if (others.size && view->format == TABLE_ALIGNED)
		hint(0, "--events explains another type; the next slowest: %.*s", (int)others.size,
		     others.data);
	fr_bytes_free(&ranks);
	fr_bytes_free(&others);
	return unexplained;
}

void outliers_free(struct outliers *outliers)
{
	struct subject *subjects = (struct subject *)outliers->subjects.data;

	for (size_t i = 0; i < outliers->subjects.size / sizeof(*subjects); i++) {
		for (size_t j = 0; j < subjects[i].kept; j++)
			free(subjects[i].slow[j].amounts);
		fr_bytes_free(&subjects[i].durations.bins);
		fr_bytes_free(&subjects[i].normal.amounts);
	}
	fr_bytes_free(&outliers->places);
	fr_bytes_free(&outliers->subjects);
	fr_bytes_free(&outliers->amounts);
}
