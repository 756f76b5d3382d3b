/* recctl/sql/script.h - what the views that are written in SQL share.
 *
 * A view writes its statements for the source at hand, so that each runs as --sql prints it. The
 * first failure ends the view: later calls do nothing.
 *
 * Threads: one.
 * Signals: not safe.
 */
#ifndef RECCTL_SCRIPT_H
#define RECCTL_SCRIPT_H

#include "recctl/report.h"
#include "recctl/sql/session.h"
#include "recctl/sql/views.h"

struct script {
	const struct sql_view_options *options;
	struct session session;
	struct catalog *catalog;
	struct patterns *events;
	struct fr_bytes sql; /* the statement that is being written */
	bool prints;	     /* tables and titles for a person */
	bool has_printed;
	int status;
};

/* With SQLite's formats, such as %Q for text and %w for a name. */
void script_add(struct script *script, const char *format, ...);

/* Conditions that begin with AND. The first is for --threads. The second names the types that
 * --events does, or else all but those that describe a chunk or are `unwanted`. */
void script_add_thread(struct script *script);
void script_add_types(struct script *script, bool (*unwanted)(const struct event_table *table));

/* The type's table, if it has rows. */
const struct event_table *script_table(const struct script *script, const char *type);
bool script_wants(struct script *script, const struct event_table *table,
		  bool (*unwanted)(const struct event_table *table));

/* Whether the type holds what is measured each second or at each rotation. */
bool holds_statistics(const struct event_table *table);

bool has_several_processes(const struct script *script);

/* What --top says, or `usual`; for a LIMIT. */
int64_t script_top(const struct script *script, int64_t usual);

/* Begins a section: a blank line and a title. With --sql it is a comment. */
void script_title(struct script *script, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

/* The first two end the statement, which --sql prints only for the first. All three give it at
 * its next row, or else NULL. */
sqlite3_stmt *script_query(struct script *script);
sqlite3_stmt *script_peek(struct script *script);
sqlite3_stmt *script_next(struct script *script, sqlite3_stmt *row);
/* Shows its rows, or with --sql its text. */
void script_show(struct script *script);

/* The columns of one type's table that are worth showing to a person. */
void script_add_columns(struct script *script, const struct event_table *table);

void view_slow(struct script *script);
void view_timeline(struct script *script);
void view_threads(struct script *script);
void view_crash(struct script *script);

#endif
