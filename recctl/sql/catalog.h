/* recctl/sql/catalog.h - the event tables of a SOURCE: their columns, and which chunks hold what.
 *
 * A type's columns are the fields that it has had in any chunk, in order of first appearance. SQL
 * ignores letter case, so a name that is taken gets _2, _3 and so on.
 *
 * Threads: one.
 * Signals: not safe.
 */
#ifndef RECCTL_CATALOG_H
#define RECCTL_CATALOG_H

#include "recctl/names.h"
#include "recctl/source/shelf.h"
#include "recctl/sql/values.h"
#include "repository/index/outline.h"

enum {
	COLUMN_START,
	COLUMN_DURATION,
	COLUMN_PID,
	COLUMN_THREAD,
	COLUMN_STACK,
	COLUMN_TID, /* hidden */
	COMMON_COLUMNS,
	/* The table of all events has these in place of fields. */
	COLUMN_TYPE = COMMON_COLUMNS,
	COLUMN_FIELDS,
};

/* The form of a column whose field has been both text and a number, or had several units. */
#define FORM_MIXED ((enum fr_form)'*')

/* An expression that rows are grouped by. See formulas.h. */
struct formula {
	struct sqlite3_stmt *statement; /* selects it from the table */
	int source;			/* the one column that it depends on, or -1 */
	bool failed;
};

struct column {
	char *name;
	char *field; /* NULL for the columns above */
	enum fr_form form;
	/* A column with either of these is hidden. */
	int64_t bucket_ns; /* it holds the start, rounded down to this */
	struct formula *formula;
};

/* Thirty years: no width, but any recorded time. */
#define BUCKET_MAX 1000000000000000000

/* The start of the interval that has this time, if there is such a number. */
static inline struct cell bucket_of(int64_t width, int64_t time)
{
	int64_t over = time % width;

	return __builtin_sub_overflow(time, over < 0 ? over + width : over, &time)
		       ? NULL_CELL
		       : integer_cell(time);
}

/* What one chunk has of a table. */
struct holding {
	size_t chunk;
	int64_t longest; /* negative if none of them is timed */
};

struct event_table {
	char *name;
	char *type; /* NULL for the table of all events */
	bool timed;
	struct column *columns;
	size_t column_count;
	struct holding *holdings; /* in the order of the chunks */
	size_t holding_count;
	int64_t rows;
	int64_t scan_cost; /* of reading all of it, in events stepped over */
};

struct catalog_chunk {
	int64_t start_ns;
	int64_t end_ns;
	int64_t cost; /* as above */
	int64_t pid;  /* 0 if unknown */
};

struct catalog {
	struct shelf shelf;
	struct range range;
	int64_t began_ns; /* by the chunks' headers, or 0: a long event may start before it */
	struct namer namer;
	bool unfiltered;	     /* for now, --include and --exclude leave no event out */
	struct event_table **tables; /* the first is that of all events */
	size_t table_count;
	struct catalog_chunk *chunks; /* numbered as on the shelf */
	bool progress;		      /* scans call progress_show() with these */
	uint64_t done;
	uint64_t total;
	struct scan *mirrored; /* while a formula is worked out: the scan whose row it is for */

	struct names types; /* numbered as the tables, less one */
	struct names taken; /* tables' names, in lower case */
	struct names outlines;
};

void catalog_open(struct catalog *catalog, const struct scope *scope, const struct range *range,
		  const struct style *style);
void catalog_close(struct catalog *catalog);

void catalog_add_outline(struct catalog *catalog, const char *bytes, size_t size);

/* After all outlines. NULL if the table has that name already. */
struct column *catalog_add_hidden(struct event_table *table, const char *name, enum fr_form form);

/* Describes the chunk that was last put on the shelf; then come its types, once each. */
void catalog_add_chunk(struct catalog *catalog, int64_t start_ns, int64_t end_ns, int64_t events,
		       int64_t pid);
void catalog_add_events(struct catalog *catalog, const char *type, int64_t count, int64_t longest);

/* The table of the type with exactly this name, or NULL. */
struct event_table *catalog_table(const struct catalog *catalog, const char *type, size_t length);

/* NULL if the table, which may itself be NULL, has none of that name. */
const struct column *catalog_column(const struct event_table *table, const char *name);

/* The SQL type that a column is declared with, which gives its affinity and tells its unit. */
const char *declared_type(enum fr_form form);
enum fr_form form_declared_as(const char *type);

/* For each field of a type in turn: its column, or -1. `bound` has a flag for each column, clear
 * at first, which keeps fields of the same name apart. The thread's column also serves the tid. */
int catalog_bind(const struct event_table *table, const char *field, enum fr_form form,
		 bool *bound);

#endif
