/* recctl/commands/view.c - recctl view: finds the view by its name, and checks its flags.
 *
 * Threads: one.
 * Signals: not safe.
 */
#include "recctl/views/view.h"

#include "recctl/commands/flags.h"
#include "recctl/sql/views.h"

#include <stdlib.h>
#include <string.h>

/* Those that only some views take. */
static const char *const special_flags[] = {
	"profile", "by", "depth", "events", "interval", "sql"
};

static const struct profile_view {
	const char *name;
	const char *purpose;
	const char *flags; /* of the special ones, each followed by a space */
	int (*run)(const struct view *view);
} views[] = {
	{ "why", "What the slowest timed events, or the busiest interval, had more of",
	  "depth events interval ", view_why },
	{ "hot", "Functions by their own share of a profile, and with their callees'",
	  "profile by ", view_hot },
	{ "leaks", "Call sites by the bytes that they still hold, with age and growth", "depth ",
	  view_leaks },
	{ "allocations", "Call sites by the bytes that they allocate each second", "depth ",
	  view_allocations },
	{ "locks", "Call sites and locks by the time that was waited", "depth ", view_locks },
	{ "faults", "Page faults by file and by function", "", view_faults },
};

static void list_views(void)
{
	for (size_t i = 0; i < FR_COUNT(views); i++)
		printf("  %-12s %s\n", views[i].name, views[i].purpose);
	for (const struct sql_view *view = sql_views; view->name; view++)
		printf("  %-12s %s\n", view->name, view->purpose);
	printf("  %-12s %s\n", "EVENT", "The events of one type, such as app.Request");
}

static void more_help(void)
{
	puts("\nViews:");
	list_views();
	style_help();
}

static int check_flags(const struct call *call, const char *name, const char *taken)
{
	for (size_t i = 0; i < FR_COUNT(special_flags); i++) {
		const char *flag = special_flags[i];

		if (!call_flag(call, flag) || strstr(taken, flag))
			continue;
		report(0, "view %s has no use for --%s", name, flag);
		if (!strcmp(flag, "sql"))
			return hint(STATUS_USAGE, "it is not written in SQL");
		return hint(STATUS_USAGE, "'recctl help view' says which views take it");
	}
	return STATUS_OK;
}

static int run_sql(const struct call *call, const char *name, const struct view *view)
{
	const char *others[FR_COUNT(views) + 1] = { NULL };
	int status = check_flags(call, name, "events interval sql ");

	if (status)
		return status;
	for (size_t i = 0; i < FR_COUNT(views); i++)
		others[i] = views[i].name;
	return sql_view_run(name, &(struct sql_view_options){
					  .source = view->source,
					  .range = view->range,
					  .format = view->format,
					  .top = call_flag(call, "top") ? view->top : 0,
					  .events = view->events,
					  .style = &view->style,
					  .interval_ns = view->interval_ns,
					  .show_sql = call_flag(call, "sql") != NULL,
					  .others = others,
				  });
}

bool is_view(const char *name)
{
	for (size_t i = 0; i < FR_COUNT(views); i++)
		if (!strcasecmp(name, views[i].name))
			return true;
	for (const struct sql_view *view = sql_views; view->name; view++)
		if (!strcasecmp(name, view->name))
			return true;
	return false;
}

static int run_named(const struct call *call, const char *name, struct patterns *events)
{
	struct view view;
	int status;

	if (call_view(call, &view) || call_events(call, events))
		return STATUS_USAGE;
	if (call->operand_count < 2) {
		report(0, "view needs NAME SOURCE");
		return hint(STATUS_USAGE,
			    "'recctl view' lists the views, and 'recctl ps' what records");
	}
	view.source = call->operands[1];
	view.events = events;
	for (size_t i = 0; i < FR_COUNT(views); i++) {
		if (strcasecmp(name, views[i].name) != 0)
			continue;
		status = check_flags(call, views[i].name, views[i].flags);
		return status ? status : views[i].run(&view);
	}
	status = run_sql(call, name, &view);
	if (status == STATUS_FAILED && !is_view(name) && is_view(view.source))
		hint(0, "the view comes first: recctl view %s %s", view.source, name);
	return status;
}

static int run(const struct call *call)
{
	struct patterns events = { 0 };
	char *name;
	int status;

	if (!call->operand_count) {
		list_views();
		return STATUS_OK;
	}
	name = without_spaces(call->operands[0], strlen(call->operands[0]));
	status = run_named(call, name, &events);
	patterns_free(&events);
	free(name);
	return status;
}

const struct command view_command = {
	.name = "view",
	.operands = "NAME SOURCE",
	.operands_max = 2,
	.purpose = "Answer a common question with a table",
	.details = "Without NAME it lists the views. What was lost is said on standard error.\n",
	.more_help = more_help,
	.examples = "  recctl view hot redis-server --since 5m\n"
		    "  recctl view why app --since 14:03 --until 14:05\n"
		    "  recctl view leaks /var/lib/app/rec --style line --debug-dir build\n"
		    "  recctl view hot app.jfr --profile wall --threads 'worker*' --format json\n"
		    "  recctl view slow app --sql\n",
	.flags = {
		FLAG_SINCE,
		FLAG_UNTIL,
		FLAG_FORMAT,
		FLAG_TOP,
		FLAG_THREADS,
		FLAGS_STYLE,
		{ .name = "profile", .value = "KIND",
		  .help = "hot: cpu (the default), wall, heap, live, locks or faults" },
		{ .name = "by", .value = "ORDER", .help = "hot: self (the default) or total" },
		{ .name = "depth", .value = "N",
		  .help = "leaks, allocations, locks, why: N frames make a call site" },
		FLAG_EVENTS("why, slow, timeline, threads, crash: only these types"),
		{ .name = "interval", .value = "SPAN",
		  .help = "why, timeline: the length of an interval" },
		{ .name = "sql", .help = "print the SQL of a view that is written in it" },
	},
	.run = run,
};
