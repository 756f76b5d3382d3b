/* recctl/sql/module.c - an event table as a virtual table. See module.h.
 *
 * A plan's rows come from a scan, through a grouping if SQLite asked for one. An inner loop runs
 * its plan over and over. Once those scans have cost as much as an indexed copy would, it gets the
 * copy, so it never takes more than about twice what the better choice would have.
 */
#include "recctl/sql/module.h"

#include "recctl/report.h"
#include "recctl/sql/lookup.h"
#include "storage/error.h"

#include <stdlib.h>

struct known_plan {
	struct plan plan;
	int64_t spent;
	struct lookup lookup;
};

struct virtual_table {
	sqlite3_vtab base;
	struct catalog *catalog;
	const struct event_table *table;
	struct known_plan **plans; /* by idxNum */
	size_t plan_count;
};

struct cursor {
	sqlite3_vtab_cursor base;
	struct scan *scan;
	struct known_plan *plan;
	struct grouping *grouping;
	const struct cell *row; /* the grouping's */
	struct found found;
	struct scan *mirrored; /* a formula's cursor has no end, and shows that scan's row */
	bool at_end;
};

static struct virtual_table *table_of(const struct cursor *cursor)
{
	return (struct virtual_table *)cursor->base.pVtab;
}

static bool is_hidden(const struct event_table *table, size_t column)
{
	return column == COLUMN_TID || table->columns[column].bucket_ns ||
	       table->columns[column].formula;
}

static int declare(sqlite3 *db, const struct event_table *table)
{
	sqlite3_str *sql = sqlite3_str_new(db);
	char *text;
	int code;

	for (size_t i = 0; i < table->column_count; i++)
		sqlite3_str_appendf(sql, "%s\"%w\" %s%s", i ? ", " : "CREATE TABLE x (",
				    table->columns[i].name, declared_type(table->columns[i].form),
				    is_hidden(table, i) ? " HIDDEN" : "");
	sqlite3_str_appendall(sql, ")");
	text = must(sqlite3_str_finish(sql));
	code = sqlite3_declare_vtab(db, text);
	sqlite3_free(text);
	return code;
}

static int connect_table(sqlite3 *db, void *data, int count, const char *const *arguments,
			 sqlite3_vtab **out, char **error)
{
	struct catalog *catalog = data;
	size_t number = count == 4 ? strtoul(arguments[3], NULL, 10) : SIZE_MAX;
	struct virtual_table *table;
	int code;

	if (number >= catalog->table_count) {
		*error = sqlite3_mprintf("only flightrec_open() makes such tables");
		return SQLITE_ERROR;
	}
	code = declare(db, catalog->tables[number]);
	if (code)
		return code;
	table = must(calloc(1, sizeof(*table)));
	table->catalog = catalog;
	table->table = catalog->tables[number];
	*out = &table->base;
	return SQLITE_OK;
}

static int disconnect_table(sqlite3_vtab *base)
{
	struct virtual_table *table = (struct virtual_table *)base;

	for (size_t i = 0; i < table->plan_count; i++) {
		lookup_close(&table->plans[i]->lookup);
		free(table->plans[i]);
	}
	free(table->plans);
	free(table);
	return SQLITE_OK;
}

static int best_index(sqlite3_vtab *base, sqlite3_index_info *info)
{
	struct virtual_table *table = (struct virtual_table *)base;
	struct plan plan;
	size_t number = 0;

	plan_choose(table->table, info, &plan);
	while (number < table->plan_count &&
	       /* NOLINTNEXTLINE: plan_choose() clears the padding */
	       memcmp(&table->plans[number]->plan, &plan, sizeof(plan)) != 0)
		number++;
	if (number == table->plan_count) {
		table->plans =
			must(reallocarray(table->plans, ++table->plan_count, sizeof(void *)));
		table->plans[number] = must(calloc(1, sizeof(struct known_plan)));
		memcpy(&table->plans[number]->plan, &plan, sizeof(plan));
	}
	table->plans[number]->spent = 0; /* A new statement has not looped yet. */
	info->idxNum = (int)number;
	return SQLITE_OK;
}

static int open_cursor(sqlite3_vtab *base, sqlite3_vtab_cursor **out)
{
	struct virtual_table *table = (struct virtual_table *)base;
	struct cursor *cursor = must(calloc(1, sizeof(*cursor)));

	cursor->scan = scan_open(table->catalog, table->table);
	*out = &cursor->base;
	return SQLITE_OK;
}

static void end_rows(struct cursor *cursor)
{
	if (cursor->plan)
		cursor->plan->spent += scan_take_cost(cursor->scan);
	lookup_release(&cursor->found);
	grouping_close(cursor->grouping);
	cursor->grouping = NULL;
	cursor->row = NULL;
}

static int close_cursor(sqlite3_vtab_cursor *base)
{
	struct cursor *cursor = (struct cursor *)base;

	end_rows(cursor);
	scan_close(cursor->scan);
	free(cursor);
	return SQLITE_OK;
}

static int fail(struct cursor *cursor, const char *what, const char *why)
{
	sqlite3_free(cursor->base.pVtab->zErrMsg);
	cursor->base.pVtab->zErrMsg = sqlite3_mprintf("%s%s", what, why);
	return SQLITE_ERROR;
}

static int fail_lookup(struct cursor *cursor, int code)
{
	return fail(cursor, "cannot use a temporary database (TMPDIR chooses the place): ",
		    sqlite3_errstr(code));
}

static int next_row(sqlite3_vtab_cursor *base)
{
	struct cursor *cursor = (struct cursor *)base;
	int result;

	if (cursor->mirrored)
		return SQLITE_OK;
	if (cursor->grouping) {
		result = grouping_next(cursor->grouping);
		cursor->at_end = result <= 0;
		return result < 0 ? fail(cursor, "", frec_error()) : SQLITE_OK;
	}
	if (cursor->found.statement) {
		result = sqlite3_step(cursor->found.statement);
		cursor->at_end = result != SQLITE_ROW;
		return result == SQLITE_ROW || result == SQLITE_DONE ? SQLITE_OK
								     : fail_lookup(cursor, result);
	}
	cursor->at_end = !scan_next(cursor->scan);
	return SQLITE_OK;
}

static int group(struct cursor *cursor, const struct plan *plan)
{
	size_t count = table_of(cursor)->table->column_count;
	bool *used = must(calloc(count, sizeof(*used)));

	for (size_t i = 0; i < count; i++)
		used[i] = plan_uses(plan, i);
	cursor->grouping = grouping_open(&plan->order, used, count);
	cursor->row = grouping_row(cursor->grouping);
	free(used);
	return grouping_fill(cursor->grouping, cursor->scan);
}

static int filter(sqlite3_vtab_cursor *base, int number, const char *text, int count,
		  sqlite3_value **values)
{
	struct cursor *cursor = (struct cursor *)base;
	const struct event_table *table = table_of(cursor)->table, *only;
	struct known_plan *known = table_of(cursor)->plans[number];
	struct bounds bounds;
	int code = SQLITE_OK;

	(void)text;
	(void)count;
	cursor->mirrored = table_of(cursor)->catalog->mirrored;
	if (cursor->mirrored)
		return SQLITE_OK;
	end_rows(cursor);
	cursor->plan = known;
	sqlite3_free(base->pVtab->zErrMsg);
	base->pVtab->zErrMsg = plan_mistake(&known->plan, values);
	if (base->pVtab->zErrMsg)
		return SQLITE_ERROR;
	if (!known->lookup.db && known->spent > lookup_price(table))
		code = lookup_build(&known->lookup, table, &known->plan, cursor->scan);
	if (known->lookup.db)
		code = lookup_find(&known->lookup, table, &known->plan, values, &cursor->found);
	if (code)
		return fail_lookup(cursor, code);
	if (known->lookup.db)
		return next_row(base);
	only = plan_bounds(table_of(cursor)->catalog, table, &known->plan, values, &bounds);
	scan_restart(cursor->scan, only, &bounds);
	if (known->plan.order.count && group(cursor, &known->plan))
		return fail(cursor, "", frec_error());
	return next_row(base);
}

static int at_end(sqlite3_vtab_cursor *base)
{
	return ((struct cursor *)base)->at_end;
}

static struct scan *scan_of(const struct cursor *cursor)
{
	return cursor->mirrored ? cursor->mirrored : cursor->scan;
}

static int give_column(sqlite3_vtab_cursor *base, sqlite3_context *context, int column)
{
	struct cursor *cursor = (struct cursor *)base;
	struct cell cell;

	if (cursor->found.statement) {
		sqlite3_result_value(context,
				     sqlite3_column_value(cursor->found.statement, column));
		return SQLITE_OK;
	}
	cell = cursor->row ? cursor->row[column] : scan_cell(scan_of(cursor), (size_t)column);
	if (cell.kind == CELL_INTEGER)
		sqlite3_result_int64(context, cell.integer);
	else if (cell.kind == CELL_TEXT)
		sqlite3_result_text(context, cell.text, (int)cell.length, SQLITE_TRANSIENT);
	else if (cell.kind == CELL_REAL)
		sqlite3_result_double(context, cell.real);
	return SQLITE_OK;
}

static int give_rowid(sqlite3_vtab_cursor *base, sqlite3_int64 *rowid)
{
	struct cursor *cursor = (struct cursor *)base;
	size_t last = table_of(cursor)->table->column_count;

	if (cursor->found.statement)
		*rowid = sqlite3_column_int64(cursor->found.statement, (int)last);
	else
		*rowid = cursor->row ? cursor->row[last].integer : scan_rowid(scan_of(cursor));
	return SQLITE_OK;
}

const sqlite3_module events_module = {
	.xCreate = connect_table,
	.xConnect = connect_table,
	.xBestIndex = best_index,
	.xDisconnect = disconnect_table,
	.xDestroy = disconnect_table,
	.xOpen = open_cursor,
	.xClose = close_cursor,
	.xFilter = filter,
	.xNext = next_row,
	.xEof = at_end,
	.xColumn = give_column,
	.xRowid = give_rowid,
};
