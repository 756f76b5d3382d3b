/* recctl/sql/formulas.c - see formulas.h. */
#include "recctl/sql/formulas.h"

#include "recctl/output/put.h"
#include "recctl/sql/clauses.h"

#include <stdlib.h>

#define NAME "formula %d"

struct rewriting {
	struct formulas *formulas;
	struct session *session;
	sqlite3_stmt *statement;
	struct clauses clauses;
	size_t table;			    /* its number */
	struct piece texts[GROUP_KEYS_MAX]; /* by formula */
	int of_group[ITEMS_MAX];	    /* a formula's number, or -1 */
};

static struct event_table *table_of(const struct rewriting *rewriting)
{
	return rewriting->session->tables.catalog.tables[rewriting->table];
}

static bool is_same(struct piece a, struct piece b)
{
	return piece_length(a) == piece_length(b) &&
	       !memcmp(a.start, b.start, (size_t)piece_length(a));
}

/* Without its alias: a result that has none is named after its text. Empty for a column. */
static struct piece expression_of(const struct rewriting *rewriting, size_t result)
{
	const struct item *item = &rewriting->clauses.results.items[result];
	const char *name = must((void *)sqlite3_column_name(rewriting->statement, (int)result));

	if (!sqlite3_column_decltype(rewriting->statement, (int)result)) {
		if (piece_is(item->whole, name))
			return item->whole;
		if (piece_names(item->last, name))
			return item->before_last;
	}
	return (struct piece){ item->whole.start, item->whole.start };
}

/* A table's column comes before an alias of the same name. */
static bool may_be_alias(const struct event_table *table, struct piece word)
{
	for (size_t i = 0; i < table->column_count; i++)
		if (piece_names(word, table->columns[i].name))
			return false;
	return *word.start != '\'' && !sqlite3_keyword_check(word.start, piece_length(word)) &&
	       !piece_names(word, "rowid") && !piece_names(word, "_rowid_") &&
	       !piece_names(word, "oid");
}

/* A term of one token can only stand for an expression as a result's number or alias. */
static struct piece meaning_of(const struct rewriting *rewriting, const struct item *term)
{
	struct piece word = term->whole;
	bool is_number = strspn(word.start, "0123456789") == (size_t)piece_length(word);

	if (term->last.start != word.start)
		return word;
	for (size_t i = 0; i < rewriting->clauses.results.count; i++) {
		const char *name = must((void *)sqlite3_column_name(rewriting->statement, (int)i));

		if (is_number ? strtoul(word.start, NULL, 10) == i + 1
			      : piece_names(word, name) && may_be_alias(table_of(rewriting), word))
			return expression_of(rewriting, i);
	}
	return (struct piece){ word.start, word.start };
}

struct reads {
	const struct event_table *table;
	const struct column *column; /* the last */
	bool varies;		     /* with more than that column */
};

static int note_read(void *context, int action, const char *table, const char *name,
		     const char *schema, const char *view)
{
	struct reads *reads = context;

	(void)table;
	(void)schema;
	(void)view;
	if (action == SQLITE_READ) {
		const struct column *column = catalog_column(reads->table, name);

		reads->varies |= !column || (reads->column && reads->column != column);
		reads->column = column;
	}
	reads->varies |= action == SQLITE_FUNCTION && strcasestr(name, "random");
	return SQLITE_OK;
}

static bool mentions(struct piece piece, const char *word)
{
	const char *found = strcasestr(piece.start, word);

	return found && found < piece.end;
}

/* Rows are grouped before the WHERE is tested. To work something out for each of them would cost
 * more than it saves, if few pass. */
static bool add_formula(struct rewriting *rewriting, struct piece text)
{
	struct formulas *formulas = rewriting->formulas;
	struct formula *formula = &formulas->list[formulas->count];
	struct reads reads = { .table = table_of(rewriting) };
	struct piece from = rewriting->clauses.from;
	sqlite3 *db = rewriting->session->db;
	char *sql;

	if (!piece_length(text) || formulas->count == GROUP_KEYS_MAX || mentions(text, "COLLATE") ||
	    mentions(text, "SELECT"))
		return false;
	sql = must(sqlite3_mprintf("SELECT %.*s FROM %.*s", piece_length(text), text.start,
				   piece_length(from), from.start));
	sqlite3_set_authorizer(db, note_read, &reads);
	sqlite3_prepare_v2(db, sql, -1, &formula->statement, NULL);
	sqlite3_set_authorizer(db, NULL, NULL);
	sqlite3_free(sql);
	/* Times hardly ever repeat. */
	formula->source = -1;
	if (reads.column && !reads.varies && reads.column > &reads.table->columns[COLUMN_DURATION])
		formula->source = (int)(reads.column - reads.table->columns);
	if (!formula->statement || !reads.column ||
	    sqlite3_column_decltype(formula->statement, 0) ||
	    (rewriting->clauses.has_where && formula->source < 0)) {
		sqlite3_finalize(formula->statement);
		return false;
	}
	rewriting->texts[formulas->count++] = text;
	return true;
}

static bool find_formulas(struct rewriting *rewriting)
{
	const struct catalog *catalog = &rewriting->session->tables.catalog;
	struct clauses *clauses = &rewriting->clauses;

	if (!clauses_find(sqlite3_sql(rewriting->statement), clauses) ||
	    clauses->results.count != (size_t)sqlite3_column_count(rewriting->statement))
		return false;
	while (!piece_names(clauses->table, table_of(rewriting)->name))
		if (++rewriting->table == catalog->table_count)
			return false;
	for (size_t i = 0; i < clauses->groups.count; i++)
		rewriting->of_group[i] =
			add_formula(rewriting, meaning_of(rewriting, &clauses->groups.items[i]))
				? (int)rewriting->formulas->count - 1
				: -1;
	return rewriting->formulas->count;
}

static void replace(struct fr_bytes *out, const char **done, struct piece piece, const char *sign,
		    int formula)
{
	put_format(out, "%.*s %s\"" NAME "\" ", (int)(piece.start - *done), *done, sign, formula);
	*done = piece.end;
}

/* The plus takes away the column's affinity. An alias may be compared, so a CAST keeps its own. */
static void put_rewritten(struct fr_bytes *out, const struct rewriting *rewriting)
{
	const struct clauses *clauses = &rewriting->clauses;
	const char *done = sqlite3_sql(rewriting->statement);

	for (size_t i = 0; i < clauses->results.count; i++) {
		struct piece text = expression_of(rewriting, i);
		size_t found = 0;

		while (found < rewriting->formulas->count &&
		       !is_same(text, rewriting->texts[found]))
			found++;
		if (found < rewriting->formulas->count && !mentions(text, "CAST"))
			replace(out, &done, text, "+", (int)found);
	}
	for (size_t i = 0; i < clauses->groups.count; i++)
		if (rewriting->of_group[i] >= 0)
			replace(out, &done, clauses->groups.items[i].whole, "",
				rewriting->of_group[i]);
	put_bytes(out, done, strlen(done) + 1);
}

static bool add_columns(const struct rewriting *rewriting)
{
	for (size_t i = 0; i < rewriting->formulas->count; i++) {
		struct column *column;
		char name[32];

		snprintf(name, sizeof(name), NAME, (int)i);
		column = catalog_add_hidden(table_of(rewriting), name, FORM_MIXED);
		if (!column)
			return false;
		column->formula = &rewriting->formulas->list[i];
	}
	session_renew_table(rewriting->session, rewriting->table);
	return true;
}

/* The first step takes in every row. If anything goes wrong in it, such as an error in a row that
 * the WHERE would have left out, the statement is run as it was written. */
sqlite3_stmt *formulas_begin(struct formulas *formulas, struct session *session,
			     sqlite3_stmt *statement, int *code)
{
	struct rewriting rewriting = { .formulas = formulas,
				       .session = session,
				       .statement = statement };
	struct fr_bytes sql = { 0 };
	bool failed;

	if (find_formulas(&rewriting)) {
		put_rewritten(&sql, &rewriting);
		if (add_columns(&rewriting))
			sqlite3_prepare_v2(session->db, (char *)sql.data, -1, &formulas->rewritten,
					   NULL);
		fr_bytes_free(&sql);
	}
	*code = formulas->rewritten ? sqlite3_step(formulas->rewritten) : SQLITE_ERROR;
	failed = *code != SQLITE_ROW && *code != SQLITE_DONE;
	for (size_t i = 0; i < formulas->count; i++)
		failed |= formulas->list[i].failed;
	if (!failed)
		return formulas->rewritten;
	*code = sqlite3_step(statement);
	return statement;
}

void formulas_end(struct formulas *formulas)
{
	sqlite3_finalize(formulas->rewritten);
	for (size_t i = 0; i < formulas->count; i++)
		sqlite3_finalize(formulas->list[i].statement);
}
