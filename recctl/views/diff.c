/* recctl/views/diff.c - compares two sides' functions and latencies, and leaves out what chance
 * could have changed.
 *
 * Threads: one.
 * Signals: not safe.
 */
#include "recctl/names.h"
#include "recctl/profile/decode.h"
#include "recctl/recording.h"
#include "recctl/source/source.h"
#include "recctl/views/functions.h"
#include "recctl/views/runtime.h"
#include "recctl/views/side.h"
#include "recctl/views/spread.h"
#include "storage/clock.h"

#include <stdlib.h>

/* A change counts if it is so many standard errors, and is not tiny. */
#define SIGMAS 3
#define SHARE_CHANGE_MIN 0.005
#define LATENCY_RATIO_MIN 1.1
/* Fewer say nothing of their own spread, and count if their median doubles or halves. */
#define FEW_EVENTS 8

static const struct {
	const char *name;
	double fraction;
} quantiles[] = { { "p50", 0.5 }, { "p99", 0.99 }, { "p999", 0.999 } };

/* CSV and JSON have one table, with a row for each measure. */
static const struct heading raw_headings[] = {
	{ "kind", NULL, AS_TEXT, 0 }, { "name", NULL, AS_TEXT, 0 }, { "measure", NULL, AS_TEXT, 0 },
	{ "a", NULL, AS_REAL, 0 },    { "b", NULL, AS_REAL, 0 },
};

struct half {
	struct profile *profile;
	struct functions functions;
	struct fr_bytes latencies; /* a spread for each type */
	double weight;
	double seconds;
};

struct diff {
	const struct view *view;
	struct stacks *stacks; /* shared, so that labels have the same numbers */
	struct names types;    /* each with its terminator */
	struct half halves[2];
	struct sheet raw;
};

static void add_latencies(struct diff *diff, struct half *half, const struct range *range,
			  struct fr_jfr_chunk *chunk)
{
	/* By index: 0 if not seen yet, SIZE_MAX if not wanted, else the type's number plus one. */
	size_t *numbers = must(calloc(chunk->schema.type_count + 1, sizeof(*numbers)));
	struct fr_jfr_cursor events = fr_jfr_events(chunk);
	struct fr_jfr_event event;

	while (fr_jfr_next_event(chunk, &events, &event)) {
		const struct fr_jfr_type *type = event.type;
		size_t *number = &numbers[type->index];

		if (!*number)
			*number = !type->timed || is_profile_type(type) || is_measurement(type) ||
						  describes_chunk(type)
					  ? SIZE_MAX
					  : names_number(&diff->types, type->name,
							 strlen(type->name) + 1) +
						    1;
		if (*number == SIZE_MAX || !range_holds(range, event.start_ns, event.duration_ns))
			continue;
		if (!has_any(diff->view->style.threads) ||
		    is_chosen_thread(stacks_event_thread(diff->stacks, &event)))
			spread_add(element_at(&half->latencies, *number - 1, sizeof(struct spread)),
				   event.duration_ns);
	}
	free(numbers);
}

static int read_half(struct diff *diff, const struct side *side, struct half *half)
{
	struct fr_jfr_chunk *chunk;
	struct source *source;
	int status = source_open(side->source, &source);

	if (status)
		return status;
	half->profile = profile_open(&(struct profile_request){
		.kinds = 1u << diff->view->kind,
		.range = side->range,
		.stacks = diff->stacks,
		.visit = functions_add,
		.context = &half->functions,
		.transient = true,
	});
	source_limit(source, &side->range);
	source_show_progress(source);
	while ((chunk = source_next(source))) {
		if (side_has(side, chunk)) {
			profile_feed(half->profile, chunk);
			add_latencies(diff, half, &side->range, chunk);
		}
	}
	profile_finish(half->profile);
	half->weight = (double)profile_totals(half->profile)->weight[diff->view->kind];
	half->seconds = (double)profile_totals(half->profile)->covered_ns / FR_SECOND;
	return source_close(source);
}

static void add_raw(struct diff *diff, const char *kind, const char *name, const char *measure,
		    double a, double b)
{
	sheet_add(&diff->raw, (union entry[]){ { .text = kind },
					       { .text = name },
					       { .text = measure },
					       { .number = a },
					       { .number = b } });
}

/* A function on both sides. The rate of the live heap is its size. */
struct pair {
	const struct stack_frame *frame;
	double self[2], total[2], rate[2];
};

static struct pair pair_at(struct diff *diff, size_t number)
{
	struct pair pair = { 0 };

	for (int i = 0; i < 2; i++) {
		struct half *half = &diff->halves[i];
		const struct function *function =
			element_at(&half->functions.list, number, sizeof(*function));

		pair.frame = function->frame ? function->frame : pair.frame;
		pair.self[i] = (double)function->self / half->weight;
		pair.total[i] = (double)function->total / half->weight;
		pair.rate[i] = (double)function->self /
			       (diff->view->kind == PROFILE_LIVE ? 1 : half->seconds);
	}
	return pair;
}

/* By how much a share has changed, or 0 if sampling may have done that. Unequal weights make
 * samples worth fewer than they are (Kish's effective size), and a share of few moves in steps
 * (Yates's correction). */
static double change_of(const struct diff *diff, const double share[2])
{
	double size[2], pooled, step, change = share[1] - share[0];

	for (int i = 0; i < 2; i++)
		size[i] = pow(diff->halves[i].weight, 2) / diff->halves[i].functions.squares;
	pooled = (share[0] * size[0] + share[1] * size[1]) / (size[0] + size[1]);
	step = 1 / size[0] + 1 / size[1];
	if (fabs(change) < SHARE_CHANGE_MIN ||
	    fabs(change) - step / 2 < SIGMAS * sqrt(pooled * (1 - pooled) * step))
		return 0;
	return change;
}

/* What grew comes before what only made room for it. */
static double urgency(double change)
{
	return change > 0 ? change * 1.001 : -change;
}

static void add_function(struct diff *diff, struct sheet *sheet, const struct pair *pair)
{
	char change[32];

	add_raw(diff, "function", pair->frame->label, "self_share", pair->self[0], pair->self[1]);
	add_raw(diff, "function", pair->frame->label, "total_share", pair->total[0],
		pair->total[1]);
	add_raw(diff, "function", pair->frame->label,
		diff->view->kind == PROFILE_LIVE ? "self_bytes" : "self_per_second", pair->rate[0],
		pair->rate[1]);
	if (change_of(diff, pair->self) != 0)
		snprintf(change, sizeof(change), "%+.1f", 100 * (pair->self[1] - pair->self[0]));
	else
		snprintf(change, sizeof(change), "%+.1f total",
			 100 * (pair->total[1] - pair->total[0]));
	sheet_add(sheet, (union entry[]){ { .text = change },
					  { .number = pair->self[0] },
					  { .number = pair->self[1] },
					  { .number = pair->total[0] },
					  { .number = pair->total[1] },
					  { .number = pair->rate[0] },
					  { .number = pair->rate[1] },
					  { .text = pair->frame->label } });
}

static void print_section(const struct view *view, const char *title, struct sheet *sheet,
			  size_t count)
{
	if (view->format == TABLE_ALIGNED)
		putchar('\n');
	table_title(stdout, view->format, "%s", title);
	if (view->format == TABLE_ALIGNED && !count)
		puts("None changed by more than chance could explain.");
	sheet_print(sheet);
	sheet_note_rest(view->format, view->top, count);
}

static void compare_functions(struct diff *diff)
{
	static const enum entry_type types[] = {
		[UNIT_NANOSECONDS] = AS_SPAN, [UNIT_BYTES] = AS_SIZE, [UNIT_COUNT] = AS_REAL
	};
	const struct view *view = diff->view;
	enum entry_type rate = types[profile_about[view->kind].unit];
	bool live = view->kind == PROFILE_LIVE;
	const struct heading headings[] = {
		{ NULL, "POINTS", AS_TEXT, 0 },	       { NULL, "SELF A", AS_SHARE, 0 },
		{ NULL, "SELF B", AS_SHARE, 0 },       { NULL, "TOTAL A", AS_SHARE, 0 },
		{ NULL, "TOTAL B", AS_SHARE, 0 },      { NULL, live ? "A" : "A/s", rate, 1 },
		{ NULL, live ? "B" : "B/s", rate, 1 }, { NULL, "FUNCTION", AS_TEXT, 0 },
	};
	struct sheet sheet = { view->format, headings, FR_COUNT(headings), { 0 } };
	size_t count =
		FR_MAX(diff->halves[0].functions.list.size, diff->halves[1].functions.list.size) /
		sizeof(struct function);
	struct fr_bytes ranks = { 0 };

	for (size_t i = 0; i < count; i++) {
		struct pair pair = pair_at(diff, i);
		double self = urgency(change_of(diff, pair.self));
		double total = urgency(change_of(diff, pair.total));

		if (self > 0 || (total > 0 && layer_of(pair.frame) < LAYER_RUNTIME))
			rank_add(&ranks, (struct rank){ self, total, pair.frame->label, i });
	}
	count = rank_sort(&ranks);
	for (size_t i = 0; i < FR_MIN(count, view->top); i++) {
		struct pair pair = pair_at(diff, rank_at(&ranks, i));

		add_function(diff, &sheet, &pair);
	}
	print_section(view, "Functions, by their share of the profile", &sheet, count);
	fr_bytes_free(&ranks);
}

static struct spread *latencies_at(struct diff *diff, int side, size_t type)
{
	return element_at(&diff->halves[side].latencies, type, sizeof(struct spread));
}

/* A quantile, so many standard errors of its rank higher, but within what was seen. */
static double bound_of(const struct spread *spread, double fraction, double sigmas)
{
	return spread_at(spread, fraction + sigmas * sqrt(fraction * (1 - fraction) /
							  (double)spread->count));
}

/* The logarithm of B over A, or 0 if chance may have done that. A tail needs events in it. */
static double shift_of(const struct spread *a, const struct spread *b, double fraction)
{
	double ratio = fmax(spread_at(b, fraction), 1) / fmax(spread_at(a, fraction), 1);
	const struct spread *low = ratio > 1 ? a : b, *high = ratio > 1 ? b : a;
	double fewest = (double)FR_MIN(a->count, b->count);

	if (fmax(ratio, 1 / ratio) < (fewest < FEW_EVENTS ? 2 : LATENCY_RATIO_MIN) ||
	    (fraction > 0.5 && fewest * (1 - fraction) < 1) ||
	    bound_of(low, fraction, SIGMAS / M_SQRT2) >=
		    bound_of(high, fraction, -SIGMAS / M_SQRT2))
		return 0;
	return log(ratio);
}

static void add_type(struct diff *diff, struct sheet *sheet, size_t type)
{
	const struct spread *a = latencies_at(diff, 0, type), *b = latencies_at(diff, 1, type);
	const char *name = names_text(&diff->types, type).bytes;
	double rates[] = { (double)a->count / diff->halves[0].seconds,
			   (double)b->count / diff->halves[1].seconds };

	for (size_t i = 0; i < FR_COUNT(quantiles); i++) {
		double fraction = quantiles[i].fraction;
		double before = a->count ? spread_at(a, fraction) : NAN;
		double after = b->count ? spread_at(b, fraction) : NAN;
		char text[32];

		snprintf(text, sizeof(text), "%s_ns", quantiles[i].name);
		add_raw(diff, "event", name, text, round(before), round(after));
		if (a->count && b->count ? shift_of(a, b, fraction) == 0 : i > 0)
			continue;
		if (!a->count || !b->count)
			snprintf(text, sizeof(text), "%s", a->count ? "gone" : "new");
		else if (after >= 2 * before)
			snprintf(text, sizeof(text), "x%.1f", after / fmax(before, 1));
		else
			snprintf(text, sizeof(text), "%+.0f%%", 100 * (after / before - 1));
		sheet_add(sheet, (union entry[]){ { .text = text },
						  { .text = quantiles[i].name },
						  { .number = before },
						  { .number = after },
						  { .number = rates[0] },
						  { .number = rates[1] },
						  { .text = name } });
	}
	add_raw(diff, "event", name, "per_second", rates[0], rates[1]);
}

static void compare_latencies(struct diff *diff)
{
	static const struct heading headings[] = {
		{ NULL, "CHANGE", AS_TEXT, 0 }, { NULL, "AT", AS_TEXT, 0 },
		{ NULL, "A", AS_SPAN, 0 },	{ NULL, "B", AS_SPAN, 0 },
		{ NULL, "A/s", AS_REAL, 0 },	{ NULL, "B/s", AS_REAL, 0 },
		{ NULL, "EVENT", AS_TEXT, 0 },
	};
	const struct view *view = diff->view;
	struct sheet sheet = { view->format, headings, FR_COUNT(headings), { 0 } };
	struct fr_bytes ranks = { 0 };
	size_t count;

	for (size_t type = 0; type < diff->types.count; type++) {
		const struct spread *a = latencies_at(diff, 0, type),
				    *b = latencies_at(diff, 1, type);
		double most = 0;

		for (size_t i = 0; i < FR_COUNT(quantiles) && a->count && b->count; i++)
			most = fmax(most, urgency(shift_of(a, b, quantiles[i].fraction)));
		/* A JVM gives a duration, always 0, to many events that have none. */
		if (most > 0 || (!a->count != !b->count && a->sum_ns + b->sum_ns > 0))
			rank_add(&ranks, (struct rank){ most, a->sum_ns + b->sum_ns, "", type });
	}
	count = rank_sort(&ranks);
	for (size_t i = 0; i < FR_MIN(count, view->top); i++)
		add_type(diff, &sheet, rank_at(&ranks, i));
	print_section(view, "Latencies of timed events", &sheet, count);
	fr_bytes_free(&ranks);
}

static void print_side(const struct diff *diff, const struct side *side, int index)
{
	const struct profile_about *about = &profile_about[diff->view->kind];
	const struct profile_totals *totals = profile_totals(diff->halves[index].profile);

	table_title(stdout, diff->view->format, "%c: %s%s%.12s, %s from %s; %s: %s in %s",
		    'A' + index, source_title(side->source), side->build ? ", build " : "",
		    side->build ? side->build : "", spell_span((double)totals->covered_ns),
		    spell_time(totals->start_ns), about->name,
		    spell_amount(about->unit, diff->halves[index].weight),
		    spell_count(totals->samples[diff->view->kind], "sample"));
}

static void print(struct diff *diff, const struct side sides[2])
{
	print_side(diff, &sides[0], 0);
	print_side(diff, &sides[1], 1);
	if (diff->halves[0].weight > 0 && diff->halves[1].weight > 0)
		compare_functions(diff);
	if (diff->halves[0].latencies.size || diff->halves[1].latencies.size)
		compare_latencies(diff);
	sheet_print(&diff->raw);
	for (int i = 0; i < 2; i++) {
		const struct profile_totals *totals = profile_totals(diff->halves[i].profile);

		if (totals->samples[diff->view->kind] && !losses_any(&totals->losses))
			continue;
		report(0, "about %c, '%s':", 'A' + i, source_title(sides[i].source));
		profile_report_empty(diff->halves[i].profile, diff->view->kind);
		profile_report_losses(diff->halves[i].profile);
	}
}

static void free_half(struct half *half)
{
	for (size_t i = 0; i < half->latencies.size / sizeof(struct spread); i++)
		fr_bytes_free(&((struct spread *)half->latencies.data)[i].bins);
	fr_bytes_free(&half->latencies);
	fr_bytes_free(&half->functions.list);
	if (half->profile)
		profile_close(half->profile);
}

int view_diff(const struct view *view, const struct side sides[2])
{
	struct diff diff = { .view = view,
			     .stacks = stacks_open(&view->style),
			     .raw = { view->format, raw_headings, FR_COUNT(raw_headings), { 0 } } };
	int status = STATUS_OK;
	bool usable = true;

	for (int i = 0; i < 2 && usable; i++) {
		int own = read_half(&diff, &sides[i], &diff.halves[i]);

		if (has_result(own) && diff.halves[i].seconds <= 0) {
			report(0, "%c is empty: '%s' has nothing from that time", 'A' + i,
			       source_title(sides[i].source));
			own = hint(STATUS_FAILED,
				   "'recctl summary' shows the time that is recorded");
		}
		usable = has_result(own);
		status = own ? own : status;
	}
	if (usable)
		print(&diff, sides);
	free_half(&diff.halves[0]);
	free_half(&diff.halves[1]);
	names_free(&diff.types);
	stacks_close(diff.stacks);
	return status;
}
