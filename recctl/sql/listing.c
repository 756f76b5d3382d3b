/* recctl/sql/listing.c - lists a source's tables and their columns. See results.h. */
#include "recctl/output/put.h"
#include "recctl/sql/results.h"

/* The counts are the index's. A type without events only has its name added to `empty`. */
static void show_table(const struct catalog *catalog, const char *name, const char *columns,
		       struct fr_bytes *empty)
{
	const struct event_table *table = NULL;

	for (size_t i = 0; i < catalog->table_count; i++)
		if (!strcmp(catalog->tables[i]->name, name))
			table = catalog->tables[i];
	if (table && table->type && !table->rows) {
		put_format(empty, "%s%s", empty->size ? ", " : "", name);
		return;
	}
	if (table)
		table_title(stdout, TABLE_ALIGNED, "%s: %jd row%s", name, (intmax_t)table->rows,
			    table->rows == 1 ? "" : "s");
	else
		table_title(stdout, TABLE_ALIGNED, "%s", name);
	table_paragraph(stdout, 2, columns);
}

int results_show_tables(struct session *session, enum table_format format)
{
#define COLUMNS                                                                         \
	" FROM (SELECT rowid AS n, name FROM sqlite_master WHERE type = 'table') AS t," \
	" pragma_table_info(t.name) AS c"
#define ORDER \
	" ORDER BY min(t.n, (SELECT rowid FROM sqlite_master WHERE name = 'events') + 1), t.name"
	bool aligned = format == TABLE_ALIGNED;
	struct fr_bytes empty = { 0 };
	sqlite3_stmt *row;
	int code,
		status = session_prepare(
			session,
			aligned ? "SELECT t.name, group_concat(c.name, ', ')" COLUMNS
				  " GROUP BY t.n" ORDER
				: "SELECT t.name AS \"table\", c.name AS \"column\", c.type" COLUMNS
					  ORDER ", c.cid",
			&row);

	if (status || !aligned)
		return status ? status : results_show(session, row, format, false);
	while ((code = sqlite3_step(row)) == SQLITE_ROW)
		show_table(&session->tables.catalog, (const char *)sqlite3_column_text(row, 0),
			   (const char *)sqlite3_column_text(row, 1), &empty);
	if (empty.size) {
		put_char(&empty, '\0');
		table_title(stdout, TABLE_ALIGNED,
			    "Without rows (--format csv lists their columns)");
		table_paragraph(stdout, 2, (const char *)empty.data);
	}
	fr_bytes_free(&empty);
	return session_finish(row, code);
}
