/* recctl/sql/views.c - see views.h. Finds the view, shows one type's events, and tells losses. */
#include "recctl/sql/views.h"

#include "recctl/losses.h"
#include "recctl/profile/profile.h"
#include "recctl/report.h"
#include "recctl/sql/script.h"
#include "recctl/sql/suggest.h"

const struct sql_view sql_views[] = {
	{ "slow", "Latency percentiles and the slowest events, by type", view_slow },
	{ "timeline", "CPU, memory, event rates and losses over time", view_timeline },
	{ "threads", "What each thread recorded, and its CPU time", view_threads },
	{ "crash", "Why a process ended, its stack, and each thread's last events", view_crash },
	{ 0 },
};

static bool is_profile(const char *name)
{
	for (size_t i = 0; i < PROFILE_KINDS; i++)
		if (!strcasecmp(name, profile_about[i].name))
			return true;
	return false;
}

static void refuse_name(struct script *script, const char *name)
{
	const struct catalog *catalog = script->catalog;
	struct guess guess = { .word = name };

	for (const struct sql_view *view = sql_views; view->name; view++)
		guess_consider(&guess, view->name);
	for (const char *const *other = script->options->others; other && *other; other++)
		guess_consider(&guess, *other);
	for (size_t i = 1; i < catalog->table_count; i++)
		guess_consider(&guess, catalog->tables[i]->type);
	script->status = report(STATUS_USAGE, "there is no view or event type '%s'", name);
	if (is_profile(name))
		hint(0, "a profile is shown by 'recctl view hot SOURCE --profile %s'", name);
	else if (*guess.best)
		hint(0, "did you mean '%s'?", guess.best);
	else
		hint(0, "'recctl view' lists the views, and 'recctl query SOURCE' the types");
}

/* By its whole name, or else in any letter case and by its last word. */
static const struct event_table *find_type(struct script *script, const char *name)
{
	const struct catalog *catalog = script->catalog;
	const struct event_table *found = catalog_table(catalog, name, strlen(name));

	if (found)
		return found;
	for (size_t i = 1; i < catalog->table_count && !script->status; i++) {
		const struct event_table *table = catalog->tables[i];
		const char *dot = strrchr(table->type, '.');

		if (strcasecmp(table->type, name) != 0 && (!dot || strcasecmp(dot + 1, name) != 0))
			continue;
		if (found)
			script->status =
				report(STATUS_USAGE, "'%s' may be %s or %s: name it in full", name,
				       found->type, table->type);
		found = table;
	}
	if (!found)
		refuse_name(script, name);
	return script->status ? NULL : found;
}

static void view_type(struct script *script, const struct event_table *table)
{
	int64_t top = script_top(script, 0);

	script_title(script, "%s%s", top && top < table->rows ? "The last events of " : "",
		     table->type);
	script_add(script, top ? "SELECT * FROM (\nSELECT " : "SELECT ");
	if (script->options->format == TABLE_ALIGNED)
		script_add_columns(script, table);
	else
		script_add(script, "*");
	script_add(script, "\nFROM \"%w\"", table->name);
	script_add(script, has_any(script->options->style->threads) ? "\nWHERE true" : "");
	script_add_thread(script);
	if (top)
		script_add(script, "\nORDER BY start_ns DESC LIMIT %lld)", (long long)top);
	script_add(script, "\nORDER BY start_ns");
	script_show(script);
}

/* Of the events from that pool, unless it is NULL. */
static uint64_t sum_of(struct script *script, const char *type, const char *column,
		       const char *pool)
{
	const struct event_table *table = script_table(script, type);
	sqlite3_stmt *row;
	int64_t sum = 0;

	if (!catalog_column(table, column) || (pool && !catalog_column(table, "pool")))
		return 0;
	script_add(script, "SELECT total(%s) FROM \"%w\"", column, table->name);
	if (pool)
		script_add(script, " WHERE pool = %Q", pool);
	for (row = script_peek(script); row; row = script_next(script, row))
		sum = sqlite3_column_int64(row, 0);
	return (uint64_t)FR_MAX(sum, 0);
}

static void report_losses(struct script *script)
{
	script->catalog->unfiltered = true;
	losses_report(&(struct losses){
		.lost = sum_of(script, "flightrec.Loss", "count", NULL),
		.bytes = sum_of(script, "jdk.DataLoss", "amount", NULL),
		.throttled = sum_of(script, "flightrec.Throttled", "count", NULL),
		.stacks = sum_of(script, "flightrec.Overflow", "count", "stacks"),
	});
}

static int check_options(const struct sql_view *view, const char *name,
			 const struct sql_view_options *options)
{
	if (options->interval_ns && view->run != view_timeline)
		return report(STATUS_USAGE, "view %s has no use for --interval", name);
	if (options->events->count && !view->run)
		return report(STATUS_USAGE, "view %s has no use for --events", name);
	return STATUS_OK;
}

static void run(struct script *script, const struct sql_view *view, const char *name)
{
	const struct event_table *table;

	for (size_t i = 1; i < script->catalog->table_count && script->events->count; i++)
		patterns_match_type(script->events, script->catalog->tables[i]->type);
	patterns_report_unmatched(script->events, "event type");
	if (view->run)
		view->run(script);
	else if ((table = find_type(script, name)))
		view_type(script, table);
	if (!script->options->show_sql)
		report_losses(script);
}

int sql_view_run(const char *name, const struct sql_view_options *options)
{
	struct script script = { .options = options,
				 .events = options->events,
				 .catalog = &script.session.tables.catalog,
				 .prints = options->format == TABLE_ALIGNED && !options->show_sql };
	const struct sql_view *view = sql_views;
	int status;

	while (view->name && strcasecmp(view->name, name) != 0)
		view++;
	status = check_options(view, name, options);
	if (!status)
		status = session_open(&script.session, options->source, &options->range,
				      options->style, NULL);
	if (status)
		return status;
	run(&script, view, name);
	fr_bytes_free(&script.sql);
	return session_close(&script.session, script.status);
}
