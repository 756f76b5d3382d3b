/* recctl/sql/suggest.c - see suggest.h. */
#include "recctl/sql/suggest.h"

#include "recctl/report.h"
#include "storage/distance.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#define TABLES "SELECT name FROM sqlite_master WHERE type = 'table'"
/* Of the tables that the statement mentions. */
#define COLUMNS                                                       \
	"SELECT c.name FROM (" TABLES " UNION SELECT 'frames') AS t," \
	" pragma_table_xinfo(t.name) AS c WHERE instr(lower(?1), lower(t.name)) > 0"
#define FUNCTIONS "SELECT name FROM pragma_function_list"

/* What other tools, and JFR itself, call our columns. */
static const char *const synonyms[][2] = {
	{ "startTime", "start_ns" },	     { "time", "start_ns" },
	{ "timestamp", "start_ns" },	     { "stackTrace", "event_stack" },
	{ "sampledThread", "event_thread" },
};

/* In half edits, so that a whole name wins over a part of one. */
static size_t distance_to(const char *word, const char *candidate)
{
	const char *tail = candidate + strlen(candidate);
	size_t distance = 2 * fr_distance(word, candidate), length = strlen(word);

	while (tail > candidate && tail[-1] != '.' && tail[-1] != '_')
		tail--;
	distance = FR_MIN(distance, 2 * fr_distance(word, tail) + 1);
	return length > 2 && !strncasecmp(word, candidate, length) ? FR_MIN(distance, 3) : distance;
}

void guess_consider(struct guess *guess, const char *candidate)
{
	size_t distance = distance_to(guess->word, candidate), length = strlen(guess->word);

	if (distance / 2 > FR_MAX(2, length / 4) || distance / 2 >= length ||
	    (*guess->best && distance >= guess->distance))
		return;
	guess->distance = distance;
	snprintf(guess->best, sizeof(guess->best), "%s", candidate);
}

static void consider_rows(struct guess *guess, sqlite3 *db, const char *names, const char *sql)
{
	sqlite3_stmt *row = NULL;

	sqlite3_prepare_v2(db, names, -1, &row, NULL);
	if (row && sqlite3_bind_parameter_count(row))
		sqlite3_bind_text(row, 1, sql, -1, SQLITE_STATIC);
	while (row && sqlite3_step(row) == SQLITE_ROW)
		guess_consider(guess, (const char *)sqlite3_column_text(row, 0));
	sqlite3_finalize(row);
}

static const char *after(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) ? NULL : text + strlen(prefix);
}

static void offer(const char *name)
{
	size_t length = strlen(name);
	bool bare =
		strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789") ==
			length &&
		!sqlite3_keyword_check(name, (int)length);
	char *written = must(sqlite3_mprintf(bare ? "%s" : "\"%w\"", name));

	hint(0, "did you mean %s?", written);
	sqlite3_free(written);
}

static bool is_in_double_quotes(const char *sql, const char *word)
{
	for (const char *at = strstr(sql, word); at && *word; at = strstr(at + 1, word))
		if (at > sql && at[-1] == '"' && at[strlen(word)] == '"')
			return true;
	return false;
}

static void guess_column(struct guess *guess, sqlite3 *db, const char *sql, const char *column)
{
	const char *dot = strrchr(column, '.');

	guess->word = dot && !is_in_double_quotes(sql, column) ? dot + 1 : column;
	for (size_t i = 0; i < FR_COUNT(synonyms); i++)
		if (!strcasecmp(guess->word, synonyms[i][0]))
			guess->word = synonyms[i][1];
	consider_rows(guess, db, COLUMNS, sql);
	/* It exists, but not where it was looked for. */
	if (!strcasecmp(guess->best, dot ? dot + 1 : column))
		*guess->best = '\0';
}

/* Newer versions of SQLite put a quoted name in quotes, and add a question of their own. */
static const char *missing_column(char *message)
{
	const char *name = after(message, "no such column: ");
	char *end = name && *name == '"' ? strstr(name + 1, "\" - should this be") : NULL;

	if (!end)
		return name;
	*end = '\0';
	return name + 1;
}

void suggest_for_error(struct session *session, const char *sql, const char *error)
{
	char *message = must(strdup(error)); /* The next statement replaces SQLite's. */
	const char *table = after(message, "no such table: ");
	const char *column = missing_column(message);
	const char *function = after(message, "no such function: ");
	const char *token = after(message, "unrecognized token: \"");
	struct guess guess = { .word = table ? table : function };

	if (column)
		guess_column(&guess, session->db, sql, column);
	else if (guess.word)
		consider_rows(&guess, session->db, table ? TABLES : FUNCTIONS, sql);
	if (strstr(sql, "\u201c") || strstr(sql, "\u2018") || strstr(sql, "\u00a0"))
		hint(0, "it has curly quotes or a no-break space, as pasted text may; retype them");
	else if (table && !strcasecmp(table, guess.best))
		hint(0, "a name with a dot goes in double quotes: \"%s\"", guess.best);
	else if (function && (strcasestr(function, "median") || strcasestr(function, "quantile")))
		hint(0, "write percentile(value, 50) for the median, and so on up to 100");
	else if (*guess.best && !(column && isdigit((unsigned char)*column)))
		offer(guess.best);
	else if (column && is_in_double_quotes(sql, column))
		hint(0, "double quotes are for names; text goes in single ones: '%s'", column);
	else if (function)
		hint(0, "'recctl help query' lists the functions that are added to SQLite's");
	else if (token && isdigit((unsigned char)*token))
		hint(0, "numbers have no units: times are nanoseconds, so 5ms is 5e6");
	else if (strstr(message, "near \".\"") && *sql != '.')
		hint(0, "a name with a dot goes in double quotes: \"app.Request\"");
	else
		hint(0, "'recctl query SOURCE' lists the tables and their columns");
	free(message);
}
