/* recctl/sql/view_crash.c - the view `crash`. See script.h. */
#include "recctl/output/human.h"
#include "recctl/recording.h"
#include "recctl/sql/script.h"

#include <stdlib.h>

#define LAST_EVENTS 5
#define CRASH "flightrec.Crash"
/* Memory is read each second, so the last reading may be well short of the limit. */
#define NEAR_LIMIT 0.9

/* The process that is looked at: the last to end badly, or else the last. */
struct subject {
	int64_t pid;
	int64_t since; /* A pid may have been used before, and again. */
	int64_t until;
	char *how; /* a signal's name, or a state */
	char *who; /* for a title */
};

static const char *text_at(sqlite3_stmt *row, int column)
{
	const char *text = (const char *)sqlite3_column_text(row, column);

	return text ? text : "";
}

static bool find_subject(struct script *script, struct subject *subject)
{
	struct fr_bytes who = { 0 };
	sqlite3_stmt *row;

	script_add(script,
		   "SELECT pid, min(c.start_ns) AS since_ns, max(c.end_ns) AS until_ns, service,\n"
		   "       CASE WHEN max(e.count) THEN 'crashed'\n"
		   "            WHEN state = 'unclean' AND parent_id IS NOT NULL THEN 'child'\n"
		   "            ELSE coalesce(state, 'unknown') END AS how\n"
		   "FROM recordings AS r JOIN chunks AS c ON recording_id = r.id\n"
		   "LEFT JOIN chunk_events AS e ON chunk_id = c.id AND type = '" CRASH "'\n"
		   "GROUP BY r.id\n"
		   "ORDER BY how IN ('crashed', 'unclean') DESC, how = 'child' DESC,\n"
		   "         until_ns DESC LIMIT 1");
	row = script_query(script);
	if (!row)
		return false;
	put_format(&who, "%s%s", text_at(row, 3), *text_at(row, 3) ? "" : "The process");
	if (sqlite3_column_int64(row, 0))
		put_format(&who, " (pid %s)", text_at(row, 0));
	*subject = (struct subject){ sqlite3_column_int64(row, 0), sqlite3_column_int64(row, 1),
				     sqlite3_column_int64(row, 2), must(strdup(text_at(row, 4))),
				     must(strndup((const char *)who.data, who.size)) };
	sqlite3_finalize(row);
	fr_bytes_free(&who);
	return true;
}

static void add_subject(struct script *script, const struct subject *subject)
{
	script_add(script, "WHERE start_ns BETWEEN %lld AND %lld", (long long)subject->since,
		   (long long)subject->until);
	if (subject->pid)
		script_add(script, " AND event_pid = %lld", (long long)subject->pid);
}

/* Both end the text. The first is the title, and the second goes below it. */
static void say_first(struct script *script, struct fr_bytes *text)
{
	if (script->prints)
		script_title(script, "%.*s", (int)text->size, text->data);
	fr_bytes_clear(text);
}

static void say(struct script *script, struct fr_bytes *text)
{
	put_char(text, '\0');
	if (script->prints && !script->status)
		table_paragraph(stdout, 0, (const char *)text->data);
	fr_bytes_clear(text);
}

/* Returns whether there is a crash event. */
static bool tell_signal(struct script *script, struct subject *subject, struct fr_bytes *text)
{
	const struct event_table *crashes = script_table(script, CRASH);
	sqlite3_stmt *row;

	if (!catalog_column(crashes, "signalName") || !catalog_column(crashes, "address"))
		return false;
	script_add(script, "SELECT signalName, address, start_ns, event_thread, event_tid, rowid\n"
			   "FROM \"" CRASH "\"\n");
	add_subject(script, subject);
	script_add(script, "\nORDER BY start_ns DESC LIMIT 1");
	row = script_query(script);
	if (!row)
		return false;
	free(subject->how);
	subject->how = must(strdup(text_at(row, 0)));
	put_format(text, "%s crashed with %s at ", subject->who, subject->how);
	put_time(text, sqlite3_column_int64(row, 2));
	say_first(script, text);
	put_format(text, "Thread %s (tid %s)", text_at(row, 3), text_at(row, 4));
	if (sqlite3_column_int64(row, 1) || !strcmp(subject->how, "SIGSEGV")) {
		put(text, ", address ");
		put_hex(text, (uint64_t)sqlite3_column_int64(row, 1));
	}
	say(script, text);
	if (script->options->format == TABLE_ALIGNED) {
		script_title(script, "Its stack");
		script_add(script,
			   "SELECT depth, frame FROM \"" CRASH "\" AS c, frames(c.event_stack)\n"
			   "WHERE c.rowid = %s",
			   text_at(row, 5));
		script_show(script);
	}
	sqlite3_finalize(row);
	return true;
}

/* The last values of two columns, or 0. */
static void read_last(struct script *script, const struct subject *subject, const char *type,
		      const char *first, const char *second, int64_t values[2])
{
	const struct event_table *table = script_table(script, type);
	sqlite3_stmt *row;

	values[0] = values[1] = 0;
	if (!catalog_column(table, first) || !catalog_column(table, second))
		return;
	script_add(script, "SELECT %s, %s FROM \"%w\"\n", first, second, table->name);
	add_subject(script, subject);
	script_add(script, "\nORDER BY start_ns DESC LIMIT 1");
	for (row = script_query(script); row; row = script_next(script, row))
		for (int i = 0; i < 2; i++)
			values[i] = sqlite3_column_int64(row, i);
}

static void tell_memory(struct script *script, const struct subject *subject, struct fr_bytes *text)
{
	int64_t resident[2], cgroup[2];

	read_last(script, subject, "jdk.ResidentSetSize", "size", "peak", resident);
	read_last(script, subject, "flightrec.Cgroup", "memoryUsed", "memoryLimit", cgroup);
	if (resident[0]) {
		put(text, "It last had ");
		put_size(text, (uint64_t)resident[0]);
		put(text, " in memory, and at most ");
		put_size(text, (uint64_t)resident[1]);
		put_char(text, '.');
		say(script, text);
	}
	if (cgroup[1]) {
		put(text, "Its cgroup used ");
		put_size(text, (uint64_t)cgroup[0]);
		put(text, " of ");
		put_size(text, (uint64_t)cgroup[1]);
		put(text, (double)cgroup[0] >= NEAR_LIMIT * (double)cgroup[1]
				  ? ", which points to the OOM killer."
				  : ".");
		say(script, text);
	}
}

static void tell_ending(struct script *script, struct subject *subject)
{
	static const char *const words[][3] = {
		{ "crashed", "crashed",
		  "The record of the signal is missing, or not in this time." },
		{ "unclean", "ended without warning",
		  "It left no crash record and did not stop: the cause is SIGKILL, the OOM killer, "
		  "_exit, a signal such as SIGTERM that it does not handle, or the machine's "
		  "end." },
		{ "child", "ended without stopping its recording",
		  "It is a forked child, and those often end so, by _exit or exec. If this one "
		  "does "
		  "not, it was killed." },
		{ "stopped", "stopped in good order", "Nothing here has crashed or been killed." },
		{ "live", "is still running", "Nothing here has crashed or been killed." },
		{ "unknown", "has no crash in this file",
		  "A file does not tell whether its process was killed; the repository does." },
	};
	struct fr_bytes text = { 0 };
	size_t kind = 0;

	while (kind < FR_COUNT(words) - 1 && strcmp(words[kind][0], subject->how) != 0)
		kind++;
	if (kind || !tell_signal(script, subject, &text)) {
		put_format(&text, "%s %s; it is recorded up to ", subject->who, words[kind][1]);
		put_time(&text, subject->until);
		say_first(script, &text);
		put(&text, words[kind][2]);
		say(script, &text);
	}
	if (kind == 1 || kind == 2)
		tell_memory(script, subject, &text);
	fr_bytes_free(&text);
}

static bool is_measured(const struct event_table *table)
{
	return is_measurement(&(struct fr_jfr_type){ .name = table->type });
}

/* A profiler's samples would crowd out the rest, but may be all there is. */
static bool has_own_events(struct script *script)
{
	for (size_t i = 1; i < script->catalog->table_count; i++) {
		const struct event_table *table = script->catalog->tables[i];

		if (table->rows && strncmp(table->type, "flightrec.", strlen("flightrec.")) != 0 &&
		    script_wants(script, table, is_measured))
			return true;
	}
	return false;
}

static void add_events(struct script *script, const struct subject *subject)
{
	add_subject(script, subject);
	script_add_types(script, has_own_events(script) ? is_measured : holds_statistics);
	script_add_thread(script);
}

static void show_last_events(struct script *script, const struct subject *subject)
{
	script_title(script, "Each thread's last events");
	script_add(script,
		   "WITH threads AS (\n"
		   "SELECT event_tid AS tid,\n"
		   "       nth_largest(start_ns + coalesce(duration_ns, 0), %lld) AS from_ns,\n"
		   "       max(start_ns + coalesce(duration_ns, 0)) AS last_ns\n"
		   "FROM events\n",
		   (long long)script_top(script, LAST_EVENTS));
	add_events(script, subject);
	script_add(script, "\nGROUP BY event_tid)\n");
	if (script->options->format == TABLE_ALIGNED)
		script_add(
			script,
			"SELECT tid, event_thread, %lld - start_ns AS before_end_ns, duration_ns,\n"
			"       type, nullif(fields, '{}') AS fields, frame(event_stack, 0) AS "
			"function\n",
			(long long)subject->until);
	else
		script_add(script,
			   "SELECT %Q AS ending, event_pid, event_tid, event_thread, start_ns,\n"
			   "       duration_ns, type, fields, event_stack\n",
			   subject->how);
	script_add(script, "FROM events CROSS JOIN threads ON tid = event_tid\n");
	add_events(script, subject);
	script_add(script, "\n  AND start_ns + coalesce(duration_ns, 0) >= from_ns\n"
			   "ORDER BY last_ns DESC, tid, start_ns + coalesce(duration_ns, 0)");
	script_show(script);
}

void view_crash(struct script *script)
{
	struct subject subject = { 0 };

	if (script->options->show_sql)
		script_title(script, "Which process, and how it ended");
	script->catalog->unfiltered = true;
	if (find_subject(script, &subject))
		tell_ending(script, &subject);
	else if (!script->status)
		report(0, "%s has no events%s", source_title(script->options->source),
		       range_is_all(&script->catalog->range) ? "" : " in this time");
	script->catalog->unfiltered = false;
	if (subject.how || !script->prints)
		show_last_events(script, &subject);
	free(subject.how);
	free(subject.who);
}
