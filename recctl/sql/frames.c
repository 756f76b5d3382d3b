/* recctl/sql/frames.c - frame(stack, depth) and the table frames(stack). See module.h. */
#include "recctl/report.h"
#include "recctl/sql/module.h"

#include <stdlib.h>
#include <string.h>

enum {
	FRAMES_DEPTH,
	FRAMES_NAME,
	FRAMES_STACK,
};

struct cursor {
	sqlite3_vtab_cursor base;
	char *stack;
	const char *line; /* NULL at the end */
	int64_t depth;
};

static const char *first_line(const char *stack)
{
	return stack && *stack ? stack : NULL;
}

static const char *next_line(const char *line)
{
	line = strchr(line, '\n');
	return line ? line + 1 : NULL;
}

static void give_line(sqlite3_context *context, const char *line)
{
	sqlite3_result_text(context, line, (int)strcspn(line, "\n"), SQLITE_TRANSIENT);
}

void frame_function(sqlite3_context *context, int count, sqlite3_value **arguments)
{
	const char *line = first_line((const char *)sqlite3_value_text(arguments[0]));
	int64_t depth;

	(void)count;
	if (sqlite3_value_numeric_type(arguments[1]) != SQLITE_INTEGER) {
		sqlite3_result_error(context,
				     "frame(stack, depth): the depth is a whole number, 0 for the"
				     " innermost frame and -1 for the outermost",
				     -1);
		return;
	}
	depth = sqlite3_value_int64(arguments[1]);
	for (const char *other = depth < 0 ? line : NULL; other; other = next_line(other))
		depth++;
	for (; line && depth > 0; depth--)
		line = next_line(line);
	if (line && !depth)
		give_line(context, line);
}

static int connect_table(sqlite3 *db, void *data, int count, const char *const *arguments,
			 sqlite3_vtab **out, char **error)
{
	int code = sqlite3_declare_vtab(db,
					"CREATE TABLE x (depth INTEGER, frame TEXT, stack HIDDEN)");

	(void)data;
	(void)count;
	(void)arguments;
	(void)error;
	if (!code)
		*out = must(calloc(1, sizeof(**out)));
	return code;
}

static int disconnect_table(sqlite3_vtab *table)
{
	free(table);
	return SQLITE_OK;
}

static int best_index(sqlite3_vtab *table, sqlite3_index_info *info)
{
	int code = SQLITE_ERROR;

	for (int i = 0; i < info->nConstraint && code; i++) {
		const struct sqlite3_index_constraint *term = &info->aConstraint[i];

		if (term->iColumn != FRAMES_STACK || term->op != SQLITE_INDEX_CONSTRAINT_EQ)
			continue;
		code = term->usable ? SQLITE_OK : SQLITE_CONSTRAINT;
		info->aConstraintUsage[i].argvIndex = info->aConstraintUsage[i].omit = term->usable;
	}
	if (code == SQLITE_ERROR)
		table->zErrMsg = sqlite3_mprintf("frames needs a stack, as in frames(event_stack)");
	info->estimatedCost = 20;
	info->estimatedRows = 20;
	return code;
}

static int open_cursor(sqlite3_vtab *table, sqlite3_vtab_cursor **out)
{
	(void)table;
	*out = must(calloc(1, sizeof(struct cursor)));
	return SQLITE_OK;
}

static int close_cursor(sqlite3_vtab_cursor *base)
{
	free(((struct cursor *)base)->stack);
	free(base);
	return SQLITE_OK;
}

static int filter(sqlite3_vtab_cursor *base, int number, const char *text, int count,
		  sqlite3_value **values)
{
	struct cursor *cursor = (struct cursor *)base;
	const char *stack = (const char *)sqlite3_value_text(values[0]);

	(void)number;
	(void)text;
	(void)count;
	free(cursor->stack);
	cursor->stack = stack ? must(strdup(stack)) : NULL;
	cursor->line = first_line(cursor->stack);
	cursor->depth = 0;
	return SQLITE_OK;
}

static int next_row(sqlite3_vtab_cursor *base)
{
	struct cursor *cursor = (struct cursor *)base;

	cursor->line = next_line(cursor->line);
	cursor->depth++;
	return SQLITE_OK;
}

static int at_end(sqlite3_vtab_cursor *base)
{
	return !((struct cursor *)base)->line;
}

static int give_column(sqlite3_vtab_cursor *base, sqlite3_context *context, int column)
{
	const struct cursor *cursor = (struct cursor *)base;

	if (column == FRAMES_DEPTH)
		sqlite3_result_int64(context, cursor->depth);
	else if (column == FRAMES_NAME)
		give_line(context, cursor->line);
	else
		sqlite3_result_text(context, cursor->stack, -1, SQLITE_TRANSIENT);
	return SQLITE_OK;
}

static int give_rowid(sqlite3_vtab_cursor *base, sqlite3_int64 *rowid)
{
	*rowid = ((struct cursor *)base)->depth;
	return SQLITE_OK;
}

const sqlite3_module frame_rows_module = {
	.xConnect = connect_table,
	.xBestIndex = best_index,
	.xDisconnect = disconnect_table,
	.xOpen = open_cursor,
	.xClose = close_cursor,
	.xFilter = filter,
	.xNext = next_row,
	.xEof = at_end,
	.xColumn = give_column,
	.xRowid = give_rowid,
};
