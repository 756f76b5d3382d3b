/* recctl/views/locks.c - recctl view locks: where threads waited, and for which lock.
 *
 * Threads: one.
 * Signals: not safe.
 */
#include "recctl/views/sites.h"
#include "recctl/views/view.h"

/* A site with more locks than this has one in each object, and is shown as one row. */
#define LOCKS_APART 8

struct waits {
	uint64_t address;
	const char *class;
	double total_ns;
	int64_t longest_ns;
	uint64_t count;

	/* Of a site as a whole: its rows for single locks. */
	size_t locks[LOCKS_APART];
	size_t lock_count;
	bool too_many;
};

struct locks {
	struct sites sites;
	struct fr_bytes waits; /* by site */
};

static struct waits *waits_at(struct locks *locks, size_t site)
{
	return element_at(&locks->waits, site, sizeof(struct waits));
}

static size_t add_to(struct locks *locks, const struct sample *sample, uint64_t address)
{
	struct spot spot = sites_find(&locks->sites, sample->stack, address);
	struct waits *waits = waits_at(locks, spot.site);

	sites_add(&locks->sites, spot, (double)sample->weight);
	waits->address = address;
	waits->class = sample->file;
	waits->total_ns += (double)sample->weight;
	waits->longest_ns = FR_MAX(waits->longest_ns, sample->weight);
	waits->count++;
	return spot.site;
}

static void add(void *context, const struct sample *sample)
{
	struct locks *locks = context;
	size_t site = add_to(locks, sample, 0), single;
	struct waits *whole = waits_at(locks, site);

	whole->too_many |= !sample->address;
	if (whole->too_many)
		return;
	single = add_to(locks, sample, sample->address);
	if (waits_at(locks, single)->count > 1)
		return;
	whole = waits_at(locks, site);
	if (whole->lock_count == LOCKS_APART)
		whole->too_many = true;
	else
		whole->locks[whole->lock_count++] = single;
}

static size_t rank_rows(struct locks *locks, struct fr_bytes *ranks)
{
	const struct waits *all = (const struct waits *)locks->waits.data;

	for (size_t i = 0; i < locks->waits.size / sizeof(*all); i++) {
		for (size_t j = 0; j < (all[i].too_many ? 1 : all[i].lock_count); j++) {
			size_t row = all[i].too_many ? i : all[i].locks[j];

			rank_add(ranks, (struct rank){ all[row].total_ns, 0, "", row });
		}
	}
	return rank_sort(ranks);
}

static void print(const struct view *view, struct locks *locks, const struct profile_totals *totals)
{
	static const struct heading headings[] = {
		{ "wait_ns", "WAITED", AS_SPAN, 0 },  { "share", "%", AS_SHARE, 0 },
		{ "waits", "WAITS", AS_COUNT, 0 },    { "max_ns", "MAX", AS_SPAN, 1 },
		{ "address", "LOCK", AS_ADDRESS, 2 }, SITE_HEADINGS(3),
	};
	struct sheet sheet = { view->format, headings, FR_COUNT(headings), { 0 } };
	double all = (double)totals->weight[PROFILE_LOCKS];
	struct fr_bytes ranks = { 0 };
	size_t count = rank_rows(locks, &ranks);

	for (size_t i = 0; i < FR_MIN(count, view->top); i++) {
		const struct waits *waits = waits_at(locks, rank_at(&ranks, i));
		struct site_texts texts = sites_describe(&locks->sites, rank_at(&ranks, i));

		texts.via = waits->class ? waits->class : texts.via;
		sheet_add(&sheet, (union entry[]){
					  { .number = waits->total_ns },
					  { .number = waits->total_ns / all },
					  { .number = (double)waits->count },
					  { .number = (double)waits->longest_ns },
					  { .address = waits->address },
					  SITE_CELLS(texts),
				  });
	}
	if (count)
		table_title(stdout, view->format, "Locks: %s in %s, over %s", spell_span(all),
			    spell_count(totals->samples[PROFILE_LOCKS], "wait"),
			    spell_span((double)totals->covered_ns));
	sheet_print(&sheet);
	sheet_note_rest(view->format, view->top, count);
	fr_bytes_free(&ranks);
}

int view_locks(const struct view *view)
{
	struct locks locks = { .sites.depth = view->depth };
	struct viewing viewing;

	if (view_read(view, &viewing, PROFILE_LOCKS, add, &locks))
		print(view, &locks, viewing.totals);
	sites_free(&locks.sites);
	fr_bytes_free(&locks.waits);
	return view_end(&viewing);
}
