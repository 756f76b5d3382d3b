/* recctl/commands/query.c - recctl query: runs one SQL statement, which can only read.
 *
 * Threads: one.
 * Signals: not safe.
 */
#include "recctl/commands/flags.h"
#include "recctl/sql/results.h"

static int run(const struct call *call)
{
	const char *sql = call->operand_count > 1 ? call->operands[1] : NULL;
	enum table_format format;
	struct session session;
	sqlite3_stmt *statement;
	struct range range;
	struct style style;
	int status = table_parse_format(call_flag(call, "format"), &format);

	status = status ? status : call_range(call, &range);
	status = status ? status : call_style(call, &style);
	status = status ? status : session_open(&session, call->operands[0], &range, &style, sql);
	if (status)
		return status;
	if (!sql)
		status = results_show_tables(&session, format);
	else if (!(status = session_prepare(&session, sql, &statement)))
		status = results_show(&session, statement, format, false);
	return session_close(&session, status);
}

const struct command query_command = {
	.name = "query",
	.operands = "SOURCE [SQL]",
	.operands_min = 1,
	.operands_max = 2,
	.takes_sql = true,
	.purpose = "Ask about the events, and the index, in SQL",
	.details =
		"Without SQL it lists the tables and their columns. The dialect is SQLite's, and "
		"times\n"
		"are nanoseconds since 1970. Each event type is a table, named in double "
		"quotes:\n\n"
		"  \"app.Request\"(start_ns, duration_ns, event_pid, event_thread, event_stack, "
		"FIELD...)\n"
		"  events(start_ns, duration_ns, event_pid, event_thread, event_stack, type, "
		"fields)\n"
		"  recordings, chunks, chunk_events, dumps     the index\n\n"
		"  percentile(value, 99)          exact up to 100000 values, then within 0.1%\n"
		"  nth_largest(value, n)          the bound of a group's n largest integers\n"
		"  time_bucket('1s', start_ns)    the start of the interval\n"
		"  frame(event_stack, 0)          one frame: 0 is the innermost, -1 the outermost\n"
		"  frames(event_stack)            a table of (depth, frame)\n"
		"  event_tid                      the thread's id, a column that * leaves out\n",
	.more_help = style_help,
	.examples = "  recctl query app\n"
		    "  recctl query app 'SELECT path, percentile(duration_ns, 99)\n"
		    "                    FROM \"app.Request\" GROUP BY 1' --since 5m\n"
		    "  recctl query 4711 'SELECT type, sum(count) FROM chunk_events GROUP BY 1'\n"
		    "  recctl query /var/lib/app/rec 'SELECT * FROM dumps' --format json\n",
	.flags = { FLAG_SINCE,
		   FLAG_UNTIL,
		   { .name = "format",
		     .value = "FORMAT",
		     .help = "table (the default), or csv or json with raw values" },
		   FLAGS_STYLE },
	.run = run,
};
