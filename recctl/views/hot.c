/* recctl/views/hot.c - recctl view hot: functions by their own weight and with their callees'.
 *
 * Threads: one.
 * Signals: not safe.
 */
#include "recctl/views/functions.h"
#include "recctl/views/view.h"

static void print(const struct view *view, const struct functions *functions,
		  const struct profile_totals *totals)
{
	static const struct heading amounts[][2] = {
		[UNIT_NANOSECONDS] = { { "self_ns", "SELF", AS_SPAN, 0 },
				       { "total_ns", "TOTAL", AS_SPAN, 0 } },
		[UNIT_BYTES] = { { "self_bytes", "SELF", AS_SIZE, 0 },
				 { "total_bytes", "TOTAL", AS_SIZE, 0 } },
		[UNIT_COUNT] = { { "self", "SELF", AS_COUNT, 0 },
				 { "total", "TOTAL", AS_COUNT, 0 } },
	};
	const struct profile_about *about = &profile_about[view->kind];
	const struct heading headings[] = {
		amounts[about->unit][0],	  { "self_share", "%", AS_SHARE, 0 },
		amounts[about->unit][1],	  { "total_share", "%", AS_SHARE, 0 },
		{ "samples", NULL, AS_COUNT, 0 }, { "function", "FUNCTION", AS_TEXT, 0 },
	};
	const struct function *list = (const struct function *)functions->list.data;
	struct sheet sheet = { view->format, headings, FR_COUNT(headings), { 0 } };
	double all = (double)totals->weight[view->kind];
	struct fr_bytes ranks = { 0 };
	size_t count;

	for (size_t i = 0; i < functions->list.size / sizeof(*list); i++) {
		double self = (double)list[i].self, total = (double)list[i].total;

		if (list[i].frame)
			rank_add(&ranks, (struct rank){ view->by_total ? total : self,
							view->by_total ? self : total,
							list[i].frame->label, i });
	}
	count = rank_sort(&ranks);
	for (size_t i = 0; i < FR_MIN(count, view->top); i++) {
		const struct function *function = &list[rank_at(&ranks, i)];

		sheet_add(&sheet, (union entry[]){
					  { .number = (double)function->self },
					  { .number = (double)function->self / all },
					  { .number = (double)function->total },
					  { .number = (double)function->total / all },
					  { .number = (double)function->samples },
					  { .text = function->frame->label },
				  });
	}
	if (count)
		table_title(stdout, view->format, "%s: %s in %s, over %s", about->name,
			    spell_amount(about->unit, all),
			    spell_count(totals->samples[view->kind], "sample"),
			    spell_span((double)totals->covered_ns));
	sheet_print(&sheet);
	sheet_note_rest(view->format, view->top, count);
	fr_bytes_free(&ranks);
}

int view_hot(const struct view *view)
{
	struct functions functions = { 0 };
	struct viewing viewing;

	if (view_read(view, &viewing, view->kind, functions_add, &functions))
		print(view, &functions, viewing.totals);
	fr_bytes_free(&functions.list);
	return view_end(&viewing);
}
