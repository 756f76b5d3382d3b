/* recctl/sql/lookup.c - see lookup.h. Columns are named c0, c1 and so on, as the table has them. */
#include "recctl/sql/lookup.h"

#include "recctl/report.h"
#include "storage/hash.h"

/* Copying and indexing a row takes about as long as scanning this many. */
#define ROW_PRICE 8

int64_t lookup_price(const struct event_table *table)
{
	return table->scan_cost + ROW_PRICE * table->rows;
}

static int run(sqlite3 *db, sqlite3_str *sql)
{
	char *text = must(sqlite3_str_finish(sql));
	int code = sqlite3_exec(db, text, NULL, NULL, NULL);

	sqlite3_free(text);
	return code;
}

static int prepare(sqlite3 *db, sqlite3_str *sql, sqlite3_stmt **statement)
{
	char *text = must(sqlite3_str_finish(sql));
	int code = sqlite3_prepare_v2(db, text, -1, statement, NULL);

	sqlite3_free(text);
	return code;
}

static int insert(sqlite3_stmt *statement)
{
	sqlite3_step(statement);
	return sqlite3_reset(statement);
}

/* Keeps the text under a number, which takes its place. A collision moves on to the next. */
static int keep_stack(sqlite3_stmt *keep, struct cell *stack)
{
	uint64_t number = fr_hash(stack->text, stack->length);
	int code = bind_cell(keep, 2, *stack);

	for (; !code; number++) {
		sqlite3_bind_int64(keep, 1, (int64_t)number);
		code = insert(keep);
		if (code != SQLITE_CONSTRAINT)
			break;
		code = SQLITE_OK;
	}
	*stack = integer_cell((int64_t)number);
	return code;
}

static int copy_rows(sqlite3 *db, const struct event_table *table, const struct plan *plan,
		     struct scan *scan)
{
	sqlite3_str *sql = sqlite3_str_new(db);
	sqlite3_stmt *add = NULL, *keep = NULL;
	int code;

	sqlite3_str_appendall(sql, "INSERT INTO copy VALUES (?");
	for (size_t i = 0; i < table->column_count; i++)
		sqlite3_str_appendall(sql, plan_uses(plan, i) ? ", ?" : "");
	sqlite3_str_appendall(sql, ")");
	code = prepare(db, sql, &add);
	if (!code)
		code = sqlite3_prepare_v2(db,
					  "INSERT INTO stacks SELECT ?1, ?2 WHERE NOT EXISTS"
					  " (SELECT 1 FROM stacks WHERE id = ?1 AND frames = ?2)",
					  -1, &keep, NULL);
	scan_restart(scan, table, &BOUNDS_NONE);
	while (!code && scan_next(scan)) {
		int index = 1;

		sqlite3_bind_int64(add, index++, scan_rowid(scan));
		for (size_t i = 0; i < table->column_count && !code; i++) {
			struct cell cell;

			if (!plan_uses(plan, i))
				continue;
			cell = scan_cell(scan, i);
			if (i == COLUMN_STACK && cell.kind == CELL_TEXT)
				code = keep_stack(keep, &cell);
			code = code ? code : bind_cell(add, index++, cell);
		}
		code = code ? code : insert(add);
	}
	sqlite3_finalize(add);
	sqlite3_finalize(keep);
	return code;
}

static const char *operator_of(const struct term *term)
{
	switch (term->op) {
	case SQLITE_INDEX_CONSTRAINT_EQ:
		return "=";
	case SQLITE_INDEX_CONSTRAINT_IS:
		return "IS";
	case SQLITE_INDEX_CONSTRAINT_GT:
		return ">";
	case SQLITE_INDEX_CONSTRAINT_GE:
		return ">=";
	case SQLITE_INDEX_CONSTRAINT_LT:
		return "<";
	case SQLITE_INDEX_CONSTRAINT_LE:
		return "<=";
	default:
		return NULL;
	}
}

/* The columns that are tested for equality, and then the one that has the most bounds. */
static int make_index(sqlite3 *db, const struct plan *plan)
{
	sqlite3_str *sql = sqlite3_str_new(db);
	int bounded = -1, most = 0;

	sqlite3_str_appendall(sql, "CREATE INDEX terms ON copy (");
	for (const struct term *term = plan->terms; term < plan->terms + plan->term_count; term++) {
		int count = 0;

		for (size_t i = 0; i < plan->term_count; i++)
			count += plan->terms[i].column == term->column;
		if (term->op == SQLITE_INDEX_CONSTRAINT_EQ ||
		    term->op == SQLITE_INDEX_CONSTRAINT_IS) {
			sqlite3_str_appendf(sql, "c%d, ", term->column);
		} else if (operator_of(term) && count > most) {
			bounded = term->column;
			most = count;
		}
	}
	if (bounded >= 0)
		sqlite3_str_appendf(sql, "c%d, ", bounded);
	sqlite3_str_appendall(sql, "id); COMMIT");
	return run(db, sql);
}

int lookup_build(struct lookup *lookup, const struct event_table *table, const struct plan *plan,
		 struct scan *scan)
{
	int code =
		sqlite3_open_v2("", &lookup->db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL);

	if (!code) {
		sqlite3_str *sql = sqlite3_str_new(lookup->db);

		sqlite3_str_appendall(
			sql, "PRAGMA journal_mode = OFF; PRAGMA cache_size = -4096;"
			     "BEGIN; CREATE TABLE stacks (id INTEGER PRIMARY KEY, frames UNIQUE);"
			     "CREATE TABLE copy (id INTEGER PRIMARY KEY");
		for (size_t i = 0; i < table->column_count; i++)
			if (plan_uses(plan, i))
				sqlite3_str_appendf(sql, ", c%d", (int)i);
		sqlite3_str_appendall(sql, ")");
		code = run(lookup->db, sql);
	}
	code = code ? code : copy_rows(lookup->db, table, plan, scan);
	code = code ? code : make_index(lookup->db, plan);
	if (code)
		lookup_close(lookup);
	return code;
}

/* Where one side is text and the other a number, only SQLite knows which it converts. */
static bool is_comparable(enum fr_form form, sqlite3_value *value)
{
	bool text = form == FR_FORM_TEXT || form == FR_FORM_THREAD || form == FR_FORM_STACK;
	int kind = sqlite3_value_type(value);

	if (kind == SQLITE_NULL)
		return true;
	if (form == FORM_MIXED)
		return false;
	return text ? kind == SQLITE_TEXT : kind == SQLITE_INTEGER || kind == SQLITE_FLOAT;
}

static void append_column(sqlite3_str *sql, size_t column)
{
	sqlite3_str_appendf(
		sql, column == COLUMN_STACK ? "(SELECT frames FROM stacks WHERE id = c%d)" : "c%d",
		(int)column);
}

static void append_term(sqlite3_str *sql, const struct term *term, int parameter)
{
	if (term->column == COLUMN_STACK && term->op == SQLITE_INDEX_CONSTRAINT_EQ) {
		sqlite3_str_appendf(sql, " AND c%d = (SELECT id FROM stacks WHERE frames = ?%d)",
				    COLUMN_STACK, parameter);
		return;
	}
	sqlite3_str_appendall(sql, " AND ");
	append_column(sql, term->column);
	sqlite3_str_appendf(sql, " %s ?%d", operator_of(term), parameter);
}

static int prepare_search(const struct event_table *table, const struct plan *plan,
			  struct found *found)
{
	sqlite3_str *sql = sqlite3_str_new(found->lookup->db);

	sqlite3_str_appendall(sql, "SELECT ");
	for (size_t i = 0; i < table->column_count; i++) {
		if (plan_uses(plan, i))
			append_column(sql, i);
		sqlite3_str_appendall(sql, plan_uses(plan, i) ? ", " : "NULL, ");
	}
	sqlite3_str_appendall(sql, "id FROM copy WHERE 1");
	for (size_t i = 0; i < plan->term_count; i++)
		if (found->terms >> i & 1)
			append_term(sql, &plan->terms[i], (int)i + 1);
	for (size_t i = 0; i < plan->order.count; i++)
		sqlite3_str_appendf(sql, "%s%d%s", i ? ", " : " ORDER BY ",
				    plan->order.columns[i] + 1,
				    plan->order.descending[i] ? " DESC" : "");
	return prepare(found->lookup->db, sql, &found->statement);
}

int lookup_find(struct lookup *lookup, const struct event_table *table, const struct plan *plan,
		sqlite3_value **values, struct found *found)
{
	int code = SQLITE_OK;

	*found = (struct found){ .lookup = lookup };
	for (size_t i = 0; i < plan->term_count; i++)
		if (operator_of(&plan->terms[i]) &&
		    is_comparable(table->columns[plan->terms[i].column].form, values[i]))
			found->terms |= 1u << i;
	if (lookup->idle && lookup->idle_terms == found->terms) {
		found->statement = lookup->idle;
		lookup->idle = NULL;
	} else {
		code = prepare_search(table, plan, found);
	}
	for (size_t i = 0; i < plan->term_count && !code; i++)
		if (found->terms >> i & 1)
			code = sqlite3_bind_value(found->statement, (int)i + 1, values[i]);
	return code;
}

void lookup_release(struct found *found)
{
	if (!found->statement)
		return;
	sqlite3_reset(found->statement);
	sqlite3_finalize(found->lookup->idle);
	found->lookup->idle = found->statement;
	found->lookup->idle_terms = found->terms;
	*found = (struct found){ 0 };
}

void lookup_close(struct lookup *lookup)
{
	sqlite3_finalize(lookup->idle);
	sqlite3_close(lookup->db);
	*lookup = (struct lookup){ 0 };
}
