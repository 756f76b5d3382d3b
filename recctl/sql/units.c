/* recctl/sql/units.c - see units.h. */
#include "recctl/sql/units.h"

#include "recctl/sql/clauses.h"

#define NESTING_MAX 8

static struct piece trimmed(struct piece piece, const char *unwanted)
{
	while (piece.start < piece.end && strchr(unwanted, *piece.start))
		piece.start++;
	while (piece.start < piece.end && strchr(unwanted, piece.end[-1]))
		piece.end--;
	return piece;
}

#define SPACES " \t\r\n"

static bool ends_with(struct piece piece, const char *text)
{
	size_t length = strlen(text);

	return (size_t)(piece.end - piece.start) >= length &&
	       !strncasecmp(piece.end - length, text, length);
}

static enum fr_form form_by_ending(struct piece name)
{
	if (ends_with(name, "_ns"))
		return FORM_NANOSECONDS;
	if (ends_with(name, "_bytes") || piece_is(name, "bytes"))
		return FR_FORM_BYTES;
	return ends_with(name, "_share") ? FR_FORM_FRACTION : FORM_MIXED;
}

/* Among the tables that the statement mentions, if they agree. */
static enum fr_form form_of_column(const struct catalog *catalog, const char *sql,
				   struct piece name)
{
	enum fr_form found = 0;

	for (size_t i = 0; i < catalog->table_count; i++) {
		const struct event_table *table = catalog->tables[i];
		size_t count = strcasestr(sql, table->name) ? table->column_count : 0;

		for (const struct column *column = table->columns; count; count--, column++)
			if (piece_is(name, column->name))
				found = !found || found == column->form ? column->form : FORM_MIXED;
	}
	return found && found != FR_FORM_INTEGER ? found : form_by_ending(name);
}

/* The first comma or closing parenthesis that is not within others, or the end. */
static const char *end_of_argument(const char *at, const char *end)
{
	for (size_t depth = 0; at < end && (depth || (*at != ',' && *at != ')')); at++)
		depth += (size_t)((*at == '(') - (*at == ')'));
	return at;
}

/* If the expression is one call whose result has an argument's unit: that argument. */
static bool unwrap(struct piece *expression)
{
	static const char *const keepers[] = { "abs", "avg",	     "coalesce",   "ifnull",
					       "max", "min",	     "percentile", "round",
					       "sum", "nth_largest", "total" };
	const char *open =
		memchr(expression->start, '(', (size_t)(expression->end - expression->start));
	struct piece name = trimmed(
		(struct piece){ expression->start, open ? open : expression->start }, SPACES);
	size_t wanted = piece_is(name, "time_bucket") ? 1 : SIZE_MAX;
	const char *at = open, *end = expression->end;

	for (size_t i = 0; i < FR_COUNT(keepers); i++)
		wanted = piece_is(name, keepers[i]) ? 0 : wanted;
	if (!open || wanted == SIZE_MAX)
		return false;
	for (size_t i = 0; at < end && *at != ')'; i++) {
		const char *start = at + 1;

		at = end_of_argument(start, end);
		if (i == wanted)
			*expression = trimmed((struct piece){ start, at }, SPACES);
	}
	return at + 1 == end;
}

static enum fr_form form_of_expression(const struct catalog *catalog, const char *sql,
				       struct piece expression)
{
	const char *name;

	for (int i = 0; ends_with(expression, ")"); i++)
		if (i == NESTING_MAX || !unwrap(&expression))
			return FORM_MIXED;
	name = expression.start;
	for (const char *at = name; at < expression.end; at++) {
		if (!is_word_character(*at) && *at != '.' && *at != '"')
			return FORM_MIXED;
		name = *at == '.' ? at + 1 : name;
	}
	return form_of_column(catalog, sql, trimmed((struct piece){ name, expression.end }, "\""));
}

/* The call that ends this text, if nothing else is in its place in the list of results. */
static bool last_call(struct piece before, struct piece *call)
{
	size_t depth = 0;

	*call = (struct piece){ before.end, before.end };
	if (!ends_with(before, ")"))
		return false;
	do {
		call->start--;
		depth += (size_t)((*call->start == ')') - (*call->start == '('));
	} while (depth && call->start > before.start);
	while (call->start > before.start && is_word_character(call->start[-1]))
		call->start--;
	before = trimmed((struct piece){ before.start, call->start }, SPACES);
	return ends_with(before, ",") || ends_with(before, "SELECT");
}

/* Looks for "max(x) AS alias". Subqueries may use an alias again, and then they must agree. */
static enum fr_form form_of_alias(const struct catalog *catalog, const char *sql, const char *alias)
{
	enum fr_form found = 0, form;

	for (const char *at = strstr(sql, alias); at && *alias; at = strstr(at + 1, alias)) {
		struct piece before = trimmed((struct piece){ sql, at }, SPACES "\"'"), call;
		bool with_as = ends_with(before, "AS") && before.end - sql > 2 &&
			       !is_word_character(before.end[-3]);

		if (at == sql || is_word_character(at[-1]) || is_word_character(at[strlen(alias)]))
			continue;
		if (with_as)
			before = trimmed((struct piece){ sql, before.end - 2 }, SPACES);
		if (!with_as && !ends_with(before, ")"))
			continue;
		form = last_call(before, &call) ? form_of_expression(catalog, sql, call)
						: FORM_MIXED;
		found = !found || found == form ? form : FORM_MIXED;
	}
	return found ? found : FORM_MIXED;
}

enum fr_form form_of_result(const struct session *session, sqlite3_stmt *statement, int column)
{
	const struct catalog *catalog = &session->tables.catalog;
	const char *declared = sqlite3_column_decltype(statement, column);
	const char *name = sqlite3_column_name(statement, column), *sql = sqlite3_sql(statement);
	struct piece whole = { name, name + strlen(name) };
	enum fr_form form = declared ? form_declared_as(declared) : FORM_MIXED;
	bool plain = true;

	if (form != FORM_MIXED && form != FR_FORM_INTEGER)
		return form;
	for (const char *at = name; *at; at++)
		plain &= is_word_character(*at);
	form = form_of_alias(catalog, sql, name);
	if (form == FORM_MIXED && !plain)
		form = form_of_expression(catalog, sql, whole);
	return plain && (form == FORM_MIXED || form == FR_FORM_INTEGER) ? form_by_ending(whole)
									: form;
}
