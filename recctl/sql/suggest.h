/* recctl/sql/suggest.h - says which table, column or function a wrong name may have meant.
 *
 * Threads: one.
 * Signals: not safe.
 */
#ifndef RECCTL_SUGGEST_H
#define RECCTL_SUGGEST_H

#include "recctl/sql/session.h"

/* The best candidate so far. Set `word`, and the rest to zero. */
struct guess {
	const char *word;
	size_t distance;
	char best[256]; /* "" if none is near enough */
};

/* A dotted name is also compared by its last word. */
void guess_consider(struct guess *guess, const char *candidate);

/* Gives one hint for SQLite's message about that statement. */
void suggest_for_error(struct session *session, const char *sql, const char *error);

#endif
