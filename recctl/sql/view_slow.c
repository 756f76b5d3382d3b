/* recctl/sql/view_slow.c - the view `slow`. See script.h. */
#include "recctl/report.h"
#include "recctl/sql/script.h"

#include <stdlib.h>

#define WORST 5
/* A JVM has dozens of timed types. */
#define TYPES_MAX 8

static int64_t longest_of(const struct event_table *table)
{
	int64_t longest = -1;

	for (size_t i = 0; i < table->holding_count; i++)
		longest = FR_MAX(longest, table->holdings[i].longest);
	return longest;
}

/* A JVM gives a duration, always 0, to many events that have none. */
static bool is_no_latency(const struct event_table *table)
{
	return longest_of(table) <= 0 || holds_statistics(table) ||
	       !strcmp(table->type, "flightrec.Loss");
}

static void show_percentiles(struct script *script)
{
	script_title(script, "Durations by type");
	script_add(script, "SELECT type, count(*) AS count,\n"
			   "       percentile(duration_ns, 50) AS p50_ns,\n"
			   "       percentile(duration_ns, 90) AS p90_ns,\n"
			   "       percentile(duration_ns, 99) AS p99_ns,\n"
			   "       percentile(duration_ns, 99.9) AS p999_ns,\n"
			   "       max(duration_ns) AS max_ns, total(duration_ns) AS total_ns");
	/* With one max(), a bare column is that row's. */
	if (script->options->format != TABLE_ALIGNED)
		script_add(script, ",\n       start_ns AS slowest_start_ns");
	script_add(script, "\nFROM events\nWHERE duration_ns IS NOT NULL");
	script_add_types(script, is_no_latency);
	script_add_thread(script);
	script_add(script, "\nGROUP BY type\nORDER BY max_ns DESC");
	script_show(script);
}

static void show_worst(struct script *script, const struct event_table *table)
{
	const struct catalog *catalog = script->catalog;
	int64_t top = script_top(script, WORST);

	script_title(script, "The slowest %s", table->type);
	script_add(script, "SELECT ");
	script_add_columns(script, table);
	script_add(script, "\nFROM \"%w\"\nWHERE duration_ns ", table->name);
	if (has_any(script->options->style->threads) || catalog->namer.filters ||
	    !range_is_all(&catalog->range))
		script_add(script, "IS NOT NULL");
	else
		script_add(script,
			   ">= coalesce((  -- so that most chunks are not read\n"
			   "  SELECT max_duration_ns FROM chunk_events WHERE type = %Q\n"
			   "  ORDER BY 1 DESC LIMIT 1 OFFSET %lld), 0)",
			   table->type, (long long)top - 1);
	script_add_thread(script);
	script_add(script, "\nORDER BY duration_ns DESC LIMIT %lld", (long long)top);
	script_show(script);
}

static int by_longest(const void *a, const void *b)
{
	int64_t left = longest_of(*(const struct event_table *const *)a);
	int64_t right = longest_of(*(const struct event_table *const *)b);

	return (left < right) - (left > right);
}

void view_slow(struct script *script)
{
	const struct catalog *catalog = script->catalog;
	const struct event_table **types = must(calloc(catalog->table_count, sizeof(void *)));
	size_t count = 0;

	for (size_t i = 1; i < catalog->table_count; i++)
		if (longest_of(catalog->tables[i]) >= 0 &&
		    script_wants(script, catalog->tables[i], is_no_latency))
			types[count++] = catalog->tables[i];
	qsort(types, count, sizeof(void *), by_longest);
	if (count || !script->prints)
		show_percentiles(script);
	if (!count)
		report(0, "%s has no timed events%s", source_title(script->options->source),
		       range_is_all(&catalog->range) ? "" : " in this time");
	for (size_t i = 0; i < count && script->options->format == TABLE_ALIGNED; i++) {
		if (i == TYPES_MAX && !script->events->count) {
			hint(0, "--events shows the slowest of the other types");
			break;
		}
		show_worst(script, types[i]);
	}
	free(types);
}
