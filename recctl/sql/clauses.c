/* recctl/sql/clauses.c - see clauses.h. */
#include "recctl/sql/clauses.h"

#include <ctype.h>
#include <string.h>

bool is_word_character(char c)
{
	return isalnum((unsigned char)c) || c == '_' || (c & 0x80);
}

bool piece_is(struct piece piece, const char *text)
{
	return (size_t)piece_length(piece) == strlen(text) &&
	       !strncasecmp(piece.start, text, strlen(text));
}

bool piece_names(struct piece piece, const char *name)
{
	if (piece_length(piece) > 1 && strchr("\"'`[", *piece.start))
		piece = (struct piece){ piece.start + 1, piece.end - 1 };
	return piece_is(piece, name);
}

static const char *past(const char *at, const char *mark)
{
	const char *found = strstr(at, mark);

	return found ? found + strlen(mark) : at + strlen(at);
}

static const char *past_spaces(const char *at)
{
	for (;;) {
		at += strspn(at, " \t\r\n\f");
		if (strncmp(at, "--", 2) != 0 && strncmp(at, "/*", 2) != 0)
			return at;
		at = past(at + 2, *at == '-' ? "\n" : "*/");
	}
}

static const char *past_token(const char *at)
{
	const char quote[] = { *at, '\0' };

	if (*at == '[')
		return past(at, "]");
	if (!is_word_character(*at) && !strchr("\"'`", *at))
		return at + 1;
	while (is_word_character(*quote) && is_word_character(*at))
		at++;
	while (!is_word_character(*quote) && *at == *quote)
		at = past(at + 1, quote);
	return at;
}

/* All that is in parentheses is one token. The statement's end is an empty one. */
static struct piece next(struct piece token)
{
	const char *start = past_spaces(token.end), *end = start;
	size_t depth = 0;

	for (const char *at = start; *at && *at != ';' && (at == start || depth);
	     at = past_spaces(end)) {
		depth += (size_t)((*at == '(') - (*at == ')'));
		end = past_token(at);
	}
	return (struct piece){ start, end };
}

static bool ends_clause(struct piece token)
{
	static const char *const words[] = { "",       "FROM",	 "WHERE",    "GROUP",
					     "HAVING", "WINDOW", "ORDER",    "LIMIT",
					     "UNION",  "EXCEPT", "INTERSECT" };

	for (size_t i = 0; i < sizeof(words) / sizeof(*words); i++)
		if (piece_is(token, words[i]))
			return true;
	return false;
}

/* From the token before the list to the one after it. */
static bool take_items(struct piece *token, struct items *list)
{
	do {
		struct item *item = &list->items[list->count];

		*token = next(*token);
		if (list->count++ == ITEMS_MAX)
			return false;
		item->whole = item->last = item->before_last =
			(struct piece){ token->start, token->start };
		for (; !ends_clause(*token) && !piece_is(*token, ","); *token = next(*token)) {
			if (!piece_is(item->last, "AS"))
				item->before_last = item->whole;
			item->whole.end = token->end;
			item->last = *token;
		}
	} while (piece_is(*token, ","));
	return true;
}

static struct piece take_table(struct piece token, struct clauses *clauses)
{
	clauses->from = clauses->table = next(token);
	token = next(clauses->table);
	if (piece_is(token, "AS"))
		token = next(token);
	if (ends_clause(token))
		return token;
	clauses->from.end = token.end;
	return next(token);
}

bool clauses_find(const char *sql, struct clauses *clauses)
{
	struct piece token = next((struct piece){ sql, sql });

	*clauses = (struct clauses){ 0 };
	if (!piece_is(token, "SELECT"))
		return false;
	if (piece_is(next(token), "DISTINCT") || piece_is(next(token), "ALL"))
		token = next(token);
	if (!take_items(&token, &clauses->results) || !piece_is(token, "FROM"))
		return false;
	token = take_table(token, clauses);
	clauses->has_where = piece_is(token, "WHERE");
	for (bool more = clauses->has_where; more; more = !ends_clause(token))
		token = next(token);
	if (!piece_is(token, "GROUP"))
		return false;
	token = next(token);
	if (!take_items(&token, &clauses->groups))
		return false;
	while (piece_length(token) && !piece_is(token, "SELECT") && !piece_is(token, "VALUES"))
		token = next(token);
	return !piece_length(token);
}
