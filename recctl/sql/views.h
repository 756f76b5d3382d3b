/* recctl/sql/views.h - the views that are written in SQL, and the view of one event type.
 *
 * Threads: one.
 * Signals: not safe.
 */
#ifndef RECCTL_SQL_VIEWS_H
#define RECCTL_SQL_VIEWS_H

#include "recctl/output/table.h"
#include "recctl/patterns.h"
#include "recctl/profile/style.h"
#include "recctl/range.h"

struct script;

struct sql_view {
	const char *name;
	const char *purpose; /* one line, without its end */
	void (*run)(struct script *script);
};

/* Ends with a null name. */
extern const struct sql_view sql_views[];

struct sql_view_options {
	const char *source;
	struct range range;
	enum table_format format;
	size_t top;		 /* --top: how many rows; 0 for the view's own default */
	struct patterns *events; /* may be empty */
	const struct style *style;
	int64_t interval_ns;	   /* of the timeline, or 0 */
	bool show_sql;		   /* --sql: print the statements in place of their rows */
	const char *const *others; /* other views' names, to suggest; ends with NULL */
};

/* A name that is not among sql_views is an event type's. Returns an exit status. */
int sql_view_run(const char *name, const struct sql_view_options *options);

#endif
