/* recctl/commands/query.c - recctl query: runs one SQL statement, which can only read.
 *
 * Threads: one.
 * Signals: not safe.
 */
#include "recctl/commands/flags.h"
#include "recctl/net/answer.h"
#include "recctl/sql/results.h"

static int ask_fleet(const struct call *call, enum table_format format)
{
	for (const struct flag *flag = call->command->flags; flag->name; flag++)
		if (call_flag(call, flag->name) && strcmp(flag->name, "clickhouse") != 0 &&
		    strcmp(flag->name, "format") != 0)
			return report(STATUS_USAGE,
				      "--%s does not go with --clickhouse; say it in SQL",
				      flag->name);
	if (call->operand_count > 1)
		return report(STATUS_USAGE, "--clickhouse takes the place of SOURCE");
	return answer_show(call_flag(call, "clickhouse"),
			   call->operand_count ? call->operands[0] : NULL, format);
}

static int ask_source(const struct call *call, enum table_format format)
{
	const char *sql = call->operand_count > 1 ? call->operands[1] : NULL;
	struct session session;
	sqlite3_stmt *statement;
	struct range range;
	struct style style;
	int status = call_range(call, &range);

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

static int run(const struct call *call)
{
	enum table_format format;
	int status = table_parse_format(call_flag(call, "format"), &format);

	if (status)
		return status;
	if (call_flag(call, "clickhouse"))
		return ask_fleet(call, format);
	return call->operand_count ? ask_source(call, format) : call_lacks_operands(call);
}

const struct command query_command = {
	.name = "query",
	.operands = "SOURCE [SQL]",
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
	.examples =
		"  recctl query app\n"
		"  recctl query app 'SELECT path, percentile(duration_ns, 99)\n"
		"                    FROM \"app.Request\" GROUP BY 1' --since 5m\n"
		"  recctl query 4711 'SELECT type, sum(count) FROM chunk_events GROUP BY 1'\n"
		"  recctl query /var/lib/app/rec 'SELECT * FROM dumps' --format json\n"
		"  recctl query --clickhouse http://fleet:8123 'SELECT count() FROM recordings'\n",
	.flags = { FLAG_SINCE,
		   FLAG_UNTIL,
		   FLAG_FORMAT,
		   { .name = "clickhouse",
		     .value = "URL",
		     .help = "in place of SOURCE, ask what the agents sent there" },
		   FLAGS_STYLE },
	.run = run,
};
