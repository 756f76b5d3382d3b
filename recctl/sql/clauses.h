/* recctl/sql/clauses.h - finds the parts of a SELECT that groups the rows of one table.
 *
 * It is no parser: it takes a statement that SQLite has accepted, and does not look into
 * parentheses.
 *
 * Threads: any.
 * Signals: not safe.
 */
#ifndef RECCTL_CLAUSES_H
#define RECCTL_CLAUSES_H

#include <stdbool.h>
#include <stddef.h>

#define ITEMS_MAX 32

/* Part of a statement. */
struct piece {
	const char *start;
	const char *end;
};

/* One of a list with commas. */
struct item {
	struct piece whole;
	struct piece last;	  /* its last token, which may be an alias */
	struct piece before_last; /* without that, or an AS before it */
};

struct items {
	size_t count;
	struct item items[ITEMS_MAX];
};

struct clauses {
	struct items results;
	struct piece table; /* its name */
	struct piece from;  /* with its alias */
	bool has_where;
	struct items groups;
};

/* False for any other statement, such as a join, a compound or one with a WITH. */
bool clauses_find(const char *sql, struct clauses *clauses);

static inline int piece_length(struct piece piece)
{
	return (int)(piece.end - piece.start);
}

/* In any letter case. The second also takes the name in quotes. */
bool piece_is(struct piece piece, const char *text);
bool piece_names(struct piece piece, const char *name);

bool is_word_character(char c);

#endif
