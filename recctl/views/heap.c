/* recctl/views/heap.c - recctl view leaks and allocations: call sites by the bytes that they hold,
 * and by those that they ask for.
 *
 * Threads: one.
 * Signals: not safe.
 */
#include "recctl/views/sites.h"
#include "recctl/views/view.h"
#include "storage/clock.h"

struct usage {
	double bytes;
	double earlier_bytes;
	double blocks;
	double byte_ages; /* the sum of bytes times age */
	int64_t oldest_ns;
	uint64_t samples;
};

struct heap {
	struct sites sites;
	struct fr_bytes usages; /* by site */
	struct fr_bytes ranks;
};

static void add(void *context, const struct sample *sample)
{
	const struct stack_frame *leaf = sample->stack->frames[0];
	struct heap *heap = context;
	struct spot spot = sites_find(&heap->sites, sample->stack,
				      leaf->kind == FRAME_TYPE ? leaf->number + 1 : 0);
	struct usage *usage = element_at(&heap->usages, spot.site, sizeof(*usage));
	double bytes = (double)sample->weight;

	if (sample->earlier) {
		usage->earlier_bytes += bytes;
		return;
	}
	spot.via = leaf->kind == FRAME_TYPE ? leaf : spot.via;
	sites_add(&heap->sites, spot, bytes);
	usage->bytes += bytes;
	usage->blocks += sample->count;
	usage->byte_ages += bytes * (double)sample->age_ns;
	usage->oldest_ns = FR_MAX(usage->oldest_ns, sample->age_ns);
	usage->samples++;
}

static size_t rank_sites(struct heap *heap)
{
	const struct usage *usages = (const struct usage *)heap->usages.data;

	for (size_t i = 0; i < heap->usages.size / sizeof(*usages); i++)
		if (usages[i].samples)
			rank_add(&heap->ranks,
				 (struct rank){ usages[i].bytes, usages[i].blocks, "", i });
	return rank_sort(&heap->ranks);
}

static void title_leaks(const struct view *view, const struct profile_totals *totals)
{
	char processes[48] = "", growth[64] = "";

	if (totals->heaps > 1)
		snprintf(processes, sizeof(processes), " of %zu processes", totals->heaps);
	if (totals->growth_ns)
		snprintf(growth, sizeof(growth), "; growth is over %s",
			 spell_span((double)totals->growth_ns));
	if (!totals->weight[PROFILE_LIVE]) {
		table_title(stdout, view->format, "Live heap: %s, whose sizes were not recorded",
			    spell_count(totals->samples[PROFILE_LIVE], "sample"));
		return;
	}
	table_title(stdout, view->format, "Live heap%s: about %s, from %s%s", processes,
		    spell_amount(UNIT_BYTES, (double)totals->weight[PROFILE_LIVE]),
		    spell_count(totals->samples[PROFILE_LIVE], "sample"), growth);
}

static void print_leaks(const struct view *view, struct heap *heap,
			const struct profile_totals *totals)
{
	static const struct heading headings[] = {
		{ "live_bytes", "LIVE", AS_SIZE, 0 }, { "share", "%", AS_SHARE, 0 },
		{ "blocks", "BLOCKS", AS_COUNT, 1 },  { "growth_bytes", "GROWTH", AS_GROWTH, 0 },
		{ "age_ns", "AGE", AS_SPAN, 0 },      { "max_age_ns", NULL, AS_SPAN, 0 },
		{ "samples", NULL, AS_COUNT, 0 },     SITE_HEADINGS(0),
	};
	struct sheet sheet = { view->format, headings, FR_COUNT(headings), { 0 } };
	size_t count = rank_sites(heap);

	for (size_t i = 0; i < FR_MIN(count, view->top); i++) {
		size_t site = rank_at(&heap->ranks, i);
		const struct usage *usage = (const struct usage *)heap->usages.data + site;
		struct site_texts texts = sites_describe(&heap->sites, site);
		double growth = usage->bytes - usage->earlier_bytes;

		sheet_add(&sheet,
			  (union entry[]){
				  { .number = usage->bytes > 0 ? usage->bytes : NAN },
				  { .number = usage->bytes / (double)totals->weight[PROFILE_LIVE] },
				  { .number = usage->blocks },
				  { .number = totals->growth_ns ? growth : NAN },
				  { .number = usage->bytes > 0 ? usage->byte_ages / usage->bytes
							       : (double)usage->oldest_ns },
				  { .number = (double)usage->oldest_ns },
				  { .number = (double)usage->samples },
				  SITE_CELLS(texts),
			  });
	}
	if (count)
		title_leaks(view, totals);
	sheet_print(&sheet);
	sheet_note_rest(view->format, view->top, count);
}

static void print_allocations(const struct view *view, struct heap *heap,
			      const struct profile_totals *totals)
{
	static const struct heading headings[] = {
		{ "bytes_per_second", "PER SECOND", AS_SIZE, 0 },
		{ "share", "%", AS_SHARE, 0 },
		{ "allocated_bytes", "ALLOCATED", AS_SIZE, 2 },
		{ "blocks", "BLOCKS", AS_COUNT, 1 },
		{ "samples", NULL, AS_COUNT, 0 },
		SITE_HEADINGS(0),
	};
	struct sheet sheet = { view->format, headings, FR_COUNT(headings), { 0 } };
	double all = (double)totals->weight[PROFILE_HEAP];
	double seconds = (double)totals->covered_ns / FR_SECOND;
	size_t count = rank_sites(heap);

	for (size_t i = 0; i < FR_MIN(count, view->top); i++) {
		size_t site = rank_at(&heap->ranks, i);
		const struct usage *usage = (const struct usage *)heap->usages.data + site;
		struct site_texts texts = sites_describe(&heap->sites, site);

		sheet_add(&sheet, (union entry[]){
					  { .number = usage->bytes / seconds },
					  { .number = usage->bytes / all },
					  { .number = usage->bytes },
					  { .number = usage->blocks > 0 ? usage->blocks : NAN },
					  { .number = (double)usage->samples },
					  SITE_CELLS(texts),
				  });
	}
	if (count)
		table_title(stdout, view->format, "Allocated: about %s over %s, from %s",
			    spell_amount(UNIT_BYTES, all), spell_span((double)totals->covered_ns),
			    spell_count(totals->samples[PROFILE_HEAP], "sample"));
	sheet_print(&sheet);
	sheet_note_rest(view->format, view->top, count);
}

static int view_heap(const struct view *view, enum profile_kind kind)
{
	struct heap heap = { .sites.depth = view->depth };
	struct viewing viewing;

	if (view_read(view, &viewing, kind, add, &heap))
		(kind == PROFILE_LIVE ? print_leaks : print_allocations)(view, &heap,
									 viewing.totals);
	sites_free(&heap.sites);
	fr_bytes_free(&heap.usages);
	fr_bytes_free(&heap.ranks);
	return view_end(&viewing);
}

int view_leaks(const struct view *view)
{
	return view_heap(view, PROFILE_LIVE);
}

int view_allocations(const struct view *view)
{
	return view_heap(view, PROFILE_HEAP);
}
