/* recctl/views/view.c - see view.h. */
#include "recctl/views/view.h"

#include "recctl/output/put.h"
#include "storage/clock.h"
#include "storage/error.h"
#include "storage/units.h"

#include <errno.h>
#include <stdlib.h>

#define DEPTH_MAX 64
#define INTERVAL_MAX (FR_SECOND * 86400 * 366)

static int read_number(const struct call *call, const char *name, size_t *number)
{
	const char *text = call_flag(call, name);
	long long value;
	char *end;

	if (!text)
		return STATUS_OK;
	errno = 0;
	value = strtoll(text, &end, 10);
	if (errno || end == text || end[strspn(end, " \t\r\n")] || value < 0)
		return report(STATUS_USAGE, "--%s '%s': not a whole number", name, text);
	*number = (size_t)value;
	return STATUS_OK;
}

static int read_interval(const char *text, int64_t *interval_ns)
{
	uint64_t ns;

	if (!text)
		return STATUS_OK;
	if (fr_parse_duration(text, &ns))
		return report(STATUS_USAGE, "--interval: %s", frec_error());
	if (!ns || ns > INTERVAL_MAX)
		return report(STATUS_USAGE, "--interval '%s': must be above 0, and a year at most",
			      text);
	*interval_ns = (int64_t)ns;
	return STATUS_OK;
}

static int read_order(const char *text, bool *by_total)
{
	char word[8] = "", more;

	if (!text)
		return STATUS_OK;
	if (sscanf(text, " %7s %c", word, &more) != 1 ||
	    (strcasecmp(word, "self") != 0 && strcasecmp(word, "total") != 0))
		return report(STATUS_USAGE, "--by '%s': it is self or total", text);
	*by_total = !strcasecmp(word, "total");
	return STATUS_OK;
}

int call_view(const struct call *call, struct view *view)
{
	*view = (struct view){ .top = VIEW_TOP, .depth = 1, .events = call_flag(call, "events") };
	if (call_range(call, &view->range) ||
	    table_parse_format(call_flag(call, "format"), &view->format) ||
	    call_style(call, &view->style) || call_profile(call, &view->kind) ||
	    read_number(call, "top", &view->top) || read_number(call, "depth", &view->depth) ||
	    read_interval(call_flag(call, "interval"), &view->interval_ns) ||
	    read_order(call_flag(call, "by"), &view->by_total))
		return STATUS_USAGE;
	if (!view->depth || view->depth > DEPTH_MAX)
		return report(STATUS_USAGE, "--depth is from 1 to %d", DEPTH_MAX);
	view->top = view->top ? view->top : SIZE_MAX;
	view->style.thread = call_flag(call, "thread");
	return STATUS_OK;
}

bool view_read(const struct view *view, struct viewing *viewing, enum profile_kind kind,
	       void (*visit)(void *context, const struct sample *sample), void *context)
{
	viewing->kind = kind;
	viewing->stacks = stacks_open(&view->style);
	viewing->profile = profile_open(&(struct profile_request){
		.kinds = 1u << kind,
		.range = view->range,
		.stacks = viewing->stacks,
		.visit = visit,
		.context = context,
		.growth = true,
		.transient = true,
	});
	viewing->totals = profile_totals(viewing->profile);
	viewing->status = profile_read(viewing->profile, view->source);
	return viewing->status == STATUS_OK || viewing->status == STATUS_DAMAGED;
}

int view_end(struct viewing *viewing)
{
	if (viewing->status == STATUS_OK || viewing->status == STATUS_DAMAGED) {
		profile_report_empty(viewing->profile, viewing->kind);
		profile_report_losses(viewing->profile);
	}
	profile_close(viewing->profile);
	stacks_close(viewing->stacks);
	return viewing->status;
}

void rank_add(struct fr_bytes *ranks, struct rank rank)
{
	put_bytes(ranks, &rank, sizeof(rank));
}

static int by_rank(const void *left, const void *right)
{
	const struct rank *a = left, *b = right;
	int order;

	if (a->first != b->first)
		return a->first > b->first ? -1 : 1;
	if (a->second != b->second)
		return a->second > b->second ? -1 : 1;
	order = strcmp(a->name, b->name);
	return order ? order : (a->index > b->index) - (a->index < b->index);
}

size_t rank_sort(struct fr_bytes *ranks)
{
	size_t count = ranks->size / sizeof(struct rank);

	if (count)
		qsort(ranks->data, count, sizeof(struct rank), by_rank);
	return count;
}
