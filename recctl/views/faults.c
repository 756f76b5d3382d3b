/* recctl/views/faults.c - recctl view faults: page faults by file, and by function and file.
 *
 * Threads: one.
 * Signals: not safe.
 */
#include "recctl/names.h"
#include "recctl/views/view.h"

struct tally {
	const char *file; /* NULL: anonymous memory */
	const char *function;
	uint64_t faults;
	uint64_t major;
};

struct tallies {
	struct names keys;
	struct fr_bytes list;
};

struct faults {
	struct tallies by_file, by_function;
};

/* Texts are kept once each, so their addresses are keys. */
static void add_to(struct tallies *tallies, const struct sample *sample, const char *function)
{
	const char *key[] = { sample->file, function };
	struct tally *tally =
		element_at(&tallies->list, names_number(&tallies->keys, (void *)key, sizeof(key)),
			   sizeof(*tally));

	tally->file = sample->file;
	tally->function = function;
	tally->faults++;
	tally->major += sample->major;
}

static void add(void *context, const struct sample *sample)
{
	struct faults *faults = context;

	add_to(&faults->by_file, sample, NULL);
	add_to(&faults->by_function, sample, sample->stack->frames[0]->label);
}

static void print_tallies(const struct view *view, const struct tallies *tallies, uint64_t all)
{
	static const struct heading headings[] = {
		{ "faults", "FAULTS", AS_COUNT, 0 }, { "share", "%", AS_SHARE, 0 },
		{ "major", "MAJOR", AS_COUNT, 0 },   { "function", "FUNCTION", AS_TEXT, 0 },
		{ "file", "FILE", AS_TEXT, 0 },
	};
	const char *anonymous = view->format == TABLE_ALIGNED ? "[anonymous]" : NULL;
	const struct tally *list = (const struct tally *)tallies->list.data;
	struct sheet sheet = { view->format, headings, FR_COUNT(headings), { 0 } };
	struct fr_bytes ranks = { 0 };
	size_t count;

	for (size_t i = 0; i < tallies->keys.count; i++)
		rank_add(&ranks, (struct rank){ (double)list[i].faults, (double)list[i].major,
						list[i].file ? list[i].file : "", i });
	count = rank_sort(&ranks);
	for (size_t i = 0; i < FR_MIN(count, view->top); i++) {
		const struct tally *tally = &list[rank_at(&ranks, i)];

		sheet_add(&sheet, (union entry[]){
					  { .number = (double)tally->faults },
					  { .number = (double)tally->faults / (double)all },
					  { .number = (double)tally->major },
					  { .text = tally->function },
					  { .text = tally->file ? tally->file : anonymous },
				  });
	}
	sheet_print(&sheet);
	sheet_note_rest(view->format, view->top, count);
	fr_bytes_free(&ranks);
}

static void print(const struct view *view, const struct faults *faults,
		  const struct profile_totals *totals)
{
	uint64_t all = totals->samples[PROFILE_FAULTS];

	if (all && view->format == TABLE_ALIGNED) {
		table_title(stdout, view->format, "By file: %s over %s",
			    spell_count(all, "page fault"), spell_span((double)totals->covered_ns));
		print_tallies(view, &faults->by_file, all);
		putchar('\n');
		table_title(stdout, view->format, "By function");
	}
	print_tallies(view, &faults->by_function, all);
}

int view_faults(const struct view *view)
{
	struct faults faults = { 0 };
	struct viewing viewing;

	if (view_read(view, &viewing, PROFILE_FAULTS, add, &faults))
		print(view, &faults, viewing.totals);
	names_free(&faults.by_file.keys);
	names_free(&faults.by_function.keys);
	fr_bytes_free(&faults.by_file.list);
	fr_bytes_free(&faults.by_function.list);
	return view_end(&viewing);
}
