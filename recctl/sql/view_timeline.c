/* recctl/sql/view_timeline.c - the view `timeline`. See script.h. */
#include "recctl/output/escape.h"
#include "recctl/output/human.h"
#include "recctl/output/terminal.h"
#include "recctl/sql/script.h"
#include "storage/clock.h"
#include "storage/units.h"

#include <math.h>
#include <stdlib.h>

#define TYPES 10
#define INTERVALS_MAX 10000
#define MARKS 60 /* where there is no terminal to fit */
#define MARKS_MIN 10
/* What the other columns take of a terminal. */
#define MARGIN 44

struct axis {
	int64_t first;
	int64_t interval;
	size_t count;
	size_t marks; /* on one line */
};

enum measure {
	CORES,
	BYTES,
	RATE,
	COUNT,
};

struct series {
	char *name;
	enum measure measure;
	double *values; /* NaN where nothing was measured */
	double peak;
	double sum;
	size_t measured;
};

/* The first of each name that the source has. `value` is one process's in one interval. */
static const struct gauge {
	const char *name;
	const char *type;
	const char *column;
	const char *value;
	const char *needs; /* another table, if any */
} gauges[] = {
	{ "cpu", "flightrec.Process", "cpu", "total(cpu) / total(duration_ns)", NULL },
	{ "cpu", "jdk.CPULoad", "jvmUser",
	  "avg(jvmUser + jvmSystem) * (SELECT max(hwThreads) FROM \"jdk.CPUInformation\")",
	  "jdk.CPUInformation" },
	{ "memory", "jdk.ResidentSetSize", "size", "max(size)", NULL },
	{ "heap", "flightrec.HeapCensus", "size", "max(size)", NULL },
	{ "heap", "jdk.GCHeapSummary", "heapUsed", "max(heapUsed)", NULL },
};

static int64_t round_interval(int64_t least)
{
	static const int64_t seconds[] = { 1,	2,   5,	   10,	 15,   30,    60,    120,  300,
					   600, 900, 1800, 3600, 7200, 10800, 21600, 43200 };
	static const int64_t milliseconds[] = { 1, 2, 5, 10, 20, 50, 100, 200, 500 };
	const int64_t day = 86400 * FR_SECOND;

	for (size_t i = 0; i < FR_COUNT(milliseconds); i++)
		if (milliseconds[i] * FR_MILLISECOND >= least)
			return milliseconds[i] * FR_MILLISECOND;
	for (size_t i = 0; i < FR_COUNT(seconds); i++)
		if (seconds[i] * FR_SECOND >= least)
			return seconds[i] * FR_SECOND;
	return (least / day + 1) * day;
}

static int choose_axis(const struct script *script, struct axis *axis)
{
	const struct catalog *catalog = script->catalog;
	int64_t chosen = script->options->interval_ns;
	size_t screen = script->prints ? terminal_width(stdout) : 0;
	int64_t first = catalog->shelf.count ? INT64_MAX : 0, last = 0;
	char width[FR_UNITS_MAX];

	for (size_t i = 0; i < catalog->shelf.count; i++) {
		first = FR_MIN(first, FR_MAX(catalog->chunks[i].start_ns, 0));
		last = FR_MAX(last, catalog->chunks[i].end_ns);
	}
	first = FR_MAX(first, FR_MAX(catalog->range.since, catalog->began_ns));
	last = FR_MAX(FR_MIN(last, catalog->range.until) - 1, first);
	axis->marks = screen ? FR_MAX(screen, MARGIN + MARKS_MIN) - MARGIN : MARKS;
	axis->interval =
		chosen ? chosen : round_interval((last - first) / (int64_t)(axis->marks - 1) + 1);
	axis->first = first - first % axis->interval;
	axis->count = (size_t)((last - axis->first) / axis->interval) + 1;
	if (axis->count <= INTERVALS_MAX)
		return STATUS_OK;
	report(0, "--interval '%s' makes %zu intervals, and the limit is %d",
	       fr_spell_duration((uint64_t)chosen, width), axis->count, INTERVALS_MAX);
	return hint(STATUS_USAGE, "make it longer, or choose less time with --since and --until");
}

static bool is_no_rate(const struct event_table *table)
{
	return holds_statistics(table) || !strcmp(table->type, "flightrec.Loss") ||
	       !strcmp(table->type, "profiler.WallClockSample");
}

/* The last column orders the series: the gauges, then the losses, and then the types. */
static void write_sql(struct script *script, const struct axis *axis)
{
	const struct event_table *losses = script_table(script, "flightrec.Loss");
	char width[FR_UNITS_MAX];
	const char *added = "";

	fr_spell_duration((uint64_t)axis->interval, width);
	script_add(script,
		   "WITH counts AS (\n"
		   "  SELECT type, time_bucket(%Q, start_ns) AS at, count(*) AS n\n"
		   "  FROM events\n"
		   "  WHERE start_ns >= %lld",
		   width, (long long)axis->first);
	script_add_types(script, is_no_rate);
	script_add_thread(script);
	script_add(script,
		   "\n  GROUP BY at, type),\n"
		   "busiest AS (\n"
		   "  SELECT type, sum(n) AS all_n FROM counts GROUP BY 1 ORDER BY 2 DESC LIMIT "
		   "%lld)\n"
		   "SELECT series, unit, start_ns, value FROM (\n"
		   "  SELECT type AS series, 'events/s' AS unit, at AS start_ns,\n"
		   "         n * 1e9 / %lld AS value, 1.0 / all_n AS place\n"
		   "  FROM counts JOIN busiest USING (type)\n",
		   (long long)script_top(script, TYPES), (long long)axis->interval);
	for (const struct gauge *gauge = gauges; gauge < gauges + FR_COUNT(gauges); gauge++) {
		if (!strcmp(added, gauge->name) ||
		    !catalog_column(script_table(script, gauge->type), gauge->column) ||
		    (gauge->needs && !script_table(script, gauge->needs)))
			continue;
		added = gauge->name;
		script_add(script,
			   "  UNION ALL SELECT %Q, %Q, at, sum(value), %d FROM (\n"
			   "    SELECT time_bucket(%Q, start_ns) AS at,\n"
			   "           %s AS value\n"
			   "    FROM \"%w\" GROUP BY at, event_pid)\n"
			   "  WHERE at >= %lld GROUP BY at\n",
			   gauge->name, strcmp(gauge->name, "cpu") ? "bytes" : "cores",
			   (int)(gauge - gauges) - (int)FR_COUNT(gauges), width, gauge->value,
			   gauge->type, (long long)axis->first);
	}
	if (catalog_column(losses, "count"))
		script_add(script,
			   "  UNION ALL SELECT 'lost', 'events', time_bucket(%Q, max(start_ns, "
			   "%lld)),\n"
			   "                   total(count), 0\n"
			   "  FROM \"flightrec.Loss\" GROUP BY 3\n",
			   width, (long long)axis->first);
	script_add(script, ")\nORDER BY place, series, start_ns");
}

static enum measure measure_in(const char *unit)
{
	if (!strcmp(unit, "cores") || !strcmp(unit, "bytes"))
		return *unit == 'c' ? CORES : BYTES;
	return strchr(unit, '/') ? RATE : COUNT;
}

static struct series *series_for(struct fr_bytes *all, const struct axis *axis, sqlite3_stmt *row)
{
	const char *name = (const char *)sqlite3_column_text(row, 0);
	struct series *last = all->size ? (struct series *)(all->data + all->size) - 1 : NULL;
	struct series fresh = { .measure = measure_in((const char *)sqlite3_column_text(row, 1)) };

	if (last && !strcmp(last->name, name) && last->measure == fresh.measure)
		return last;
	fresh.name = must(strdup(name));
	fresh.values = must(calloc(axis->count + 1, sizeof(double)));
	for (size_t i = 0; i < axis->count && fresh.measure <= BYTES; i++)
		fresh.values[i] = NAN;
	return must(fr_bytes_append(all, &fresh, sizeof(fresh)));
}

static void take_row(struct fr_bytes *all, const struct axis *axis, sqlite3_stmt *row)
{
	struct series *series = series_for(all, axis, row);
	size_t at = (size_t)((sqlite3_column_int64(row, 2) - axis->first) / axis->interval);
	double value = sqlite3_column_double(row, 3);
	/* A gauge is read each second, and holds until the next reading. */
	size_t held = series->measure <= BYTES ? (size_t)(FR_SECOND / axis->interval) : 0;

	if (at >= axis->count || !isfinite(value) || value < 0)
		return;
	for (size_t i = at; i <= at + held - (held == 1) && i < axis->count; i++)
		series->values[i] = value;
	series->peak = fmax(series->peak, value);
	series->sum += value;
	series->measured++;
}

/* From 0 to the peak. Nothing at all is a blank, so that the least bar means "some". */
static void put_sparkline(struct fr_bytes *out, const struct series *series, size_t from, size_t to)
{
	static const char *const bars[] = { "\u2581", "\u2582", "\u2583", "\u2584",
					    "\u2585", "\u2586", "\u2587", "\u2588" };

	for (const double *value = series->values + from; value < series->values + to; value++)
		put(out, *value > 0 ? bars[lround(*value / series->peak * 7)] : " ");
}

static void add_amount(struct table *table, enum measure measure, double amount)
{
	char text[64];

	if (measure == BYTES) {
		table_size(table, (uint64_t)fmin(amount, 0x1p63));
	} else if (measure == CORES) {
		table_percent(table, amount);
	} else if (amount > 0 && amount < 0.05) {
		table_amount(table, measure == RATE ? "<0.1/s" : "<0.1");
	} else {
		bool large = amount >= 1e4;
		double shown = amount >= 1e6 ? amount / 1e6 : large ? amount / 1e3 : amount;

		snprintf(text, sizeof(text), "%.*f%s%s", shown < 100 && shown != floor(shown),
			 shown,
			 amount >= 1e6 ? "M"
			 : large       ? "k"
				       : "",
			 measure == RATE ? "/s" : "");
		table_amount(table, text);
	}
}

static void draw(struct script *script, const struct axis *axis, const struct fr_bytes *all,
		 size_t from)
{
	static const char *const names[] = { "SERIES", "", "MEAN", "PEAK" };
	size_t to = FR_MIN(from + axis->marks, axis->count);
	struct fr_bytes text = { 0 };
	char width[FR_UNITS_MAX];
	struct table *table;

	for (size_t end = from; end <= to; end += to - from) {
		put(&text, end == from ? "From " : " to ");
		put_time(&text, end_of(axis->first + (int64_t)(end - (end == to)) * axis->interval,
				       end == to ? axis->interval : 0));
		text.size -= axis->interval % FR_SECOND ? 3 : 7;
	}
	script_title(script, "%.*s, %s a mark", (int)text.size, text.data,
		     fr_spell_duration((uint64_t)axis->interval, width));
	table = table_open(stdout, TABLE_ALIGNED, names, FR_COUNT(names));
	for (size_t i = 0; i < all->size / sizeof(struct series); i++) {
		const struct series *series = (const struct series *)all->data + i;
		size_t over = series->measure <= BYTES ? FR_MAX(series->measured, 1) : axis->count;

		fr_bytes_clear(&text);
		put_char(&text, '|');
		put_sparkline(&text, series, from, to);
		put_bytes(&text, "|", 2);
		table_string(table, series->name);
		table_amount(table, (const char *)text.data);
		add_amount(table, series->measure, series->sum / (double)over);
		add_amount(table, series->measure, series->peak);
	}
	table_close(table);
	fr_bytes_free(&text);
}

void view_timeline(struct script *script)
{
	struct fr_bytes all = { 0 };
	struct axis axis = { 0 };

	script->status = choose_axis(script, &axis);
	if (script->status)
		return;
	write_sql(script, &axis);
	if (!script->prints) {
		script_show(script);
		return;
	}
	for (sqlite3_stmt *row = script_peek(script); row; row = script_next(script, row))
		take_row(&all, &axis, row);
	if (!all.size && !script->status)
		report(0, "%s has nothing to draw%s", source_title(script->options->source),
		       range_is_all(&script->catalog->range) ? "" : " in this time");
	for (size_t from = 0; all.size && from < axis.count; from += axis.marks)
		draw(script, &axis, &all, from);
	for (size_t i = 0; i < all.size / sizeof(struct series); i++) {
		free(((struct series *)all.data)[i].name);
		free(((struct series *)all.data)[i].values);
	}
	fr_bytes_free(&all);
}
