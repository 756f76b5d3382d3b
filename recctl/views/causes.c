/* recctl/views/causes.c - see causes.h. */
#include "recctl/views/causes.h"

/* Fractions of the gap. Less is noise. */
#define WORTH_A_ROW 0.01
#define WORTH_A_REMAINDER 0.1
/* A stack names the guilty code and an event only where it is, so an event comes first only if
 * the samples leave nearly all of it unexplained. So too for what has no duration. */
#define TIMED_DISCOUNT 0.05
#define COUNTED_DISCOUNT 0.04

static const char *const kind_names[CAUSE_KINDS] = {
	[CAUSE_CPU] = "cpu",	   [CAUSE_RUNNING] = "running", [CAUSE_SLEEP] = "sleep",
	[CAUSE_LOCK] = "lock",	   [CAUSE_TIMED] = "event",	[CAUSE_FAULT] = "fault",
	[CAUSE_INSTANT] = "event",
};

static const struct heading headings[] = {
	{ "type", NULL, AS_TEXT, 0 },	       { "start_ns", NULL, AS_TIME, 0 },
	{ "extra_ns", "EXTRA", AS_SPAN, 0 },   { "share", "%", AS_SHARE, 0 },
	{ "slow_ns", "SLOW", AS_SPAN, 2 },     { "normal_ns", "NORMAL", AS_SPAN, 2 },
	{ "slow_count", "TIMES", AS_REAL, 1 }, { "normal_count", "NORMALLY", AS_REAL, 1 },
	{ "kind", "KIND", AS_TEXT, 0 },	       SITE_HEADINGS(3),
};

static uint32_t number_of(struct causes *causes, struct cause cause)
{
	uint64_t key[] = { cause.kind, cause.spot.site, (uintptr_t)cause.name, cause.spot.path,
			   cause.spot.via ? cause.spot.via->label_number + 1 : 0 };
	size_t known = causes->keys.count, number = names_number(&causes->keys, key, sizeof(key));

	if (number == known) {
		cause.row = names_number(&causes->rows, key, 3 * sizeof(*key));
		*(struct cause *)element_at(&causes->list, number, sizeof(cause)) = cause;
	}
	return (uint32_t)number;
}

uint32_t cause_of_sample(struct causes *causes, const struct sample *sample)
{
	struct cause cause = { .kind = CAUSE_CPU };

	if (sample->kind == PROFILE_WALL)
		cause.kind = sample->sleeping ? CAUSE_SLEEP : CAUSE_RUNNING;
	else if (sample->kind == PROFILE_LOCKS)
		cause.kind = CAUSE_LOCK;
	else if (sample->kind == PROFILE_FAULTS)
		cause = (struct cause){ .kind = CAUSE_FAULT, .name = sample->file };
	cause.spot = sites_find(&causes->sites, sample->stack, (uintptr_t)cause.name + cause.kind);
	causes->seen[cause.kind] = true;
	return number_of(causes, cause);
}

uint32_t cause_of_event(struct causes *causes, const char *type, bool timed)
{
	return number_of(causes, (struct cause){ .kind = timed ? CAUSE_TIMED : CAUSE_INSTANT,
						 .name = type });
}

void causes_free(struct causes *causes)
{
	sites_free(&causes->sites);
	names_free(&causes->keys);
	names_free(&causes->rows);
	fr_bytes_free(&causes->list);
}

void cases_add(struct cases *cases, const struct causes *causes, struct amount amount)
{
	struct amount *sum =
		element_at(&cases->amounts, cause_at(causes, amount.cause)->row, sizeof(*sum));

	sum->cause = amount.cause;
	sum->ns += amount.ns;
	sum->count += amount.count;
}

void cases_add_slow(struct cases *cases, struct causes *causes, struct amount amount)
{
	const struct cause *cause = cause_at(causes, amount.cause);

	cases_add(cases, causes, amount);
	if (cause->spot.site)
		sites_add(&causes->sites, cause->spot,
			  cause->kind == CAUSE_FAULT ? amount.count : amount.ns);
}

/* In one case, on average. */
static struct amount mean_of(const struct cases *cases, size_t row)
{
	struct amount amount = { 0 };

	if (row < cases->amounts.size / sizeof(amount) && cases->count > 0) {
		amount = ((const struct amount *)cases->amounts.data)[row];
		amount.ns /= cases->count;
		amount.count /= cases->count;
	}
	return amount;
}

struct balance {
	double gap;
	double explained; /* by samples and lock waits */
	double runnable;  /* running by the wall clock, but not by the CPU's */
};

static struct balance balance_of(const struct causes *causes, const struct contrast *contrast)
{
	double extra[CAUSE_KINDS] = { 0 }, more[CAUSE_KINDS] = { 0 };
	enum cause_kind running = causes->seen[CAUSE_CPU] ? CAUSE_CPU : CAUSE_RUNNING;
	struct balance balance;

	for (size_t row = 0; row < causes->rows.count; row++) {
		struct amount slow = mean_of(contrast->slow, row);
		struct amount normal = mean_of(contrast->normal, row);
		enum cause_kind kind =
			cause_at(causes, slow.count > 0 ? slow.cause : normal.cause)->kind;

		extra[kind] += slow.ns - normal.ns;
		more[kind] += fmax(slow.ns - normal.ns, 0);
	}
	balance.explained = more[running] + more[CAUSE_SLEEP] + more[CAUSE_LOCK];
	balance.gap = contrast->event ? contrast->gap_ns : balance.explained;
	balance.runnable = fmin(fmax(extra[CAUSE_RUNNING] - extra[running], 0),
				fmax(balance.gap - balance.explained, 0));
	return balance;
}

static void rank_row(struct fr_bytes *ranks, const struct causes *causes,
		     const struct contrast *contrast, const struct balance *balance, size_t row)
{
	struct amount slow = mean_of(contrast->slow, row), normal = mean_of(contrast->normal, row);
	double extra = slow.ns - normal.ns, score = extra;
	enum cause_kind kind;

	if (slow.count <= 0)
		return;
	kind = cause_at(causes, slow.cause)->kind;
	if (kind >= CAUSE_FAULT) {
		if (slow.count < 2 * normal.count || slow.count - normal.count < 0.5)
			return;
		score = COUNTED_DISCOUNT * fmax(balance->gap - balance->explained, 0);
	} else if (extra <= WORTH_A_ROW * balance->gap ||
		   (kind == CAUSE_RUNNING && causes->seen[CAUSE_CPU])) {
		return;
	} else if (kind == CAUSE_TIMED) {
		score = TIMED_DISCOUNT * fmax(extra - balance->explained, 0);
	}
	rank_add(ranks, (struct rank){ score, extra + slow.count - normal.count, "", row });
}

static void add_row(struct sheet *sheet, struct causes *causes, const struct contrast *contrast,
		    double gap, size_t row)
{
	struct amount slow = mean_of(contrast->slow, row), normal = mean_of(contrast->normal, row);
	const struct cause *cause = cause_at(causes, slow.cause);
	struct site_texts texts = { .name = cause->name };

	if (cause->spot.site)
		texts = sites_describe(&causes->sites, cause->spot.site);
	if (cause->kind == CAUSE_FAULT)
		texts.via = cause->name;
	if (cause->kind >= CAUSE_FAULT)
		slow.ns = normal.ns = NAN;
	if (cause->kind < CAUSE_LOCK)
		slow.count = normal.count = NAN;
	if (contrast->normal->count <= 0)
		normal.count = NAN;
	sheet_add(sheet, (union entry[]){
				 { .text = contrast->event },
				 { .time_ns = contrast->start_ns },
				 { .number = slow.ns - normal.ns },
				 { .number = (slow.ns - normal.ns) / gap },
				 { .number = slow.ns },
				 { .number = contrast->normal->count > 0 ? normal.ns : NAN },
				 { .number = slow.count },
				 { .number = normal.count },
				 { .text = kind_names[cause->kind] },
				 SITE_CELLS(texts),
			 });
}

static void add_remainder(struct sheet *sheet, const struct contrast *contrast, const char *kind,
			  double ns)
{
	if (ns > WORTH_A_REMAINDER * contrast->gap_ns)
		sheet_add(sheet, (union entry[FR_COUNT(headings)]){
					 { .text = contrast->event },
					 { .time_ns = contrast->start_ns },
					 { .number = ns },
					 { .number = ns / contrast->gap_ns },
					 { .number = NAN },
					 { .number = NAN },
					 { .number = NAN },
					 { .number = NAN },
					 { .text = kind },
				 });
}

double contrast_print(const struct view *view, struct causes *causes,
		      const struct contrast *contrast)
{
	struct sheet sheet = { view->format, headings, FR_COUNT(headings), { 0 } };
	struct balance balance = balance_of(causes, contrast);
	double unexplained = fmax(balance.gap - balance.explained - balance.runnable, 0);
	struct fr_bytes ranks = { 0 };
	size_t count;

	for (size_t row = 0; row < causes->rows.count; row++)
		rank_row(&ranks, causes, contrast, &balance, row);
	count = rank_sort(&ranks);
	for (size_t i = 0; i < FR_MIN(count, view->top); i++)
		add_row(&sheet, causes, contrast, balance.gap, rank_at(&ranks, i));
	if (count < view->top)
		add_remainder(&sheet, contrast, "runnable", balance.runnable);
	if (sheet.cells.size / sizeof(union entry) / sheet.columns < view->top)
		add_remainder(&sheet, contrast, "unexplained", unexplained);
	if (!sheet.cells.size && view->format == TABLE_ALIGNED)
		puts("Nothing that was recorded makes the difference.");
	sheet_print(&sheet);
	sheet_note_rest(view->format, view->top, count);
	fr_bytes_free(&ranks);
	return balance.gap > 0 ? unexplained / balance.gap : 0;
}

void contrast_print_none(const struct view *view)
{
	sheet_print(&(struct sheet){ view->format, headings, FR_COUNT(headings), { 0 } });
}
