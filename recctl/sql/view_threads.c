/* recctl/sql/view_threads.c - the view `threads`. See script.h. */
#include "recctl/sql/script.h"

static bool is_unwanted(const struct event_table *table)
{
	return holds_statistics(table) || !strcmp(table->type, "flightrec.Loss");
}

/* A load is a share of all processors. Ours are each of one second; a JVM's period is a setting,
 * so there only the peak is known. */
static void add_loads(struct script *script)
{
	const struct event_table *loads = script_table(script, "jdk.ThreadCPULoad");
	const struct event_table *machine = script_table(script, "jdk.CPUInformation");

	script_add(script, "loads AS (\n  SELECT event_pid, event_tid, event_thread,\n");
	if (!catalog_column(loads, "user") || !catalog_column(loads, "system") ||
	    !catalog_column(machine, "hwThreads")) {
		script_add(script,
			   "         NULL AS cpu_ns, NULL AS peak FROM events WHERE false)");
		return;
	}
	script_add(script,
		   "         %s AS cpu_ns, max(user + system) * n AS peak\n"
		   "  FROM \"jdk.ThreadCPULoad\",\n"
		   "       (SELECT max(hwThreads) AS n FROM \"jdk.CPUInformation\")\n"
		   "  GROUP BY 1, 2, 3)",
		   script_table(script, "flightrec.Recording") ? "sum(user + system) * n * 1e9"
							       : "NULL");
}

/* As in the view `locks`, a thread that awaits a condition waits for work and not for a lock. */
static void add_parking(struct script *script)
{
	const struct event_table *table = script_table(script, "jdk.ThreadPark");

	if (catalog_column(table, "parkedClass") && script_wants(script, table, is_unwanted))
		script_add(
			script,
			" UNION ALL\n"
			"        SELECT event_pid, event_tid, event_thread, 'parked', 0,\n"
			"               total(duration_ns), NULL, NULL, NULL, NULL\n"
			"        FROM \"jdk.ThreadPark\"\n"
			"        WHERE NOT instr(coalesce(parkedClass, ''), '$ConditionObject')\n"
			"        GROUP BY 1, 2, 3");
}

void view_threads(struct script *script)
{
	bool raw = script->options->format != TABLE_ALIGNED;

	script_title(script,
		     "Threads by CPU time; PEAK is of one core, LOCKS the time waited for them");
	script_add(script, "WITH counts AS (\n"
			   "  SELECT event_pid, event_tid, event_thread, type, count(*) AS n,\n"
			   "         total(duration_ns) AS busy_ns,\n"
			   "         min(start_ns) AS first_ns, max(start_ns) AS last_ns\n"
			   "  FROM events\n"
			   "  WHERE event_thread IS NOT NULL");
	script_add_types(script, is_unwanted);
	script_add_thread(script);
	script_add(script, "\n  GROUP BY 1, 2, 3, 4),\n");
	add_loads(script);
	script_add(
		script,
		",\nthreads AS (\n"
		"  SELECT *, first_value(type) OVER (\n"
		"    PARTITION BY event_pid, event_tid, event_thread ORDER BY n DESC) AS mostly\n"
		"  FROM (SELECT *, NULL AS cpu_ns, NULL AS peak FROM counts UNION ALL\n"
		"        SELECT event_pid, event_tid, event_thread, NULL, 0, 0, NULL, NULL,\n"
		"               cpu_ns, peak FROM loads");
	add_parking(script);
	script_add(script, ")\n  WHERE true");
	script_add_thread(script);
	/* A person's table has to fit 80 columns. */
	script_add(
		script,
		")\nSELECT %sevent_tid, event_thread,\n"
		"       sum(cpu_ns) AS cpu_ns, max(peak) AS peak_share,\n"
		"       sum(n) FILTER (WHERE type = 'jdk.ExecutionSample') AS samples,\n"
		"       sum(busy_ns) FILTER (WHERE type IN\n"
		"         ('profiler.NativeLock', 'jdk.JavaMonitorEnter', 'parked')) AS locks_ns,\n"
		"       sum(n) AS events, mostly%s\n"
		"FROM threads\n"
		"GROUP BY event_pid, event_tid, event_thread\n"
		"ORDER BY cpu_ns DESC, samples DESC, events DESC\n"
		"LIMIT %lld",
		raw || has_several_processes(script) ? "event_pid, " : "",
		raw ? ", min(first_ns) AS first_ns, max(last_ns) AS last_ns" : "",
		(long long)script_top(script, -1));
	script_show(script);
}
