/* recctl/sql/formulas.h - has a table group its rows by an expression, as it does by a column.
 *
 * SQLite tells a table what the rows are grouped by only if that is columns, and otherwise sorts
 * them all itself. So each such expression becomes a hidden column, whose value a statement of its
 * own works out from the scan's row. An expression of one column is worked out once for each of
 * that column's values in a chunk, as far as the grouping remembers them.
 *
 * Threads: one.
 * Signals: not safe.
 */
#ifndef RECCTL_FORMULAS_H
#define RECCTL_FORMULAS_H

#include "recctl/sql/grouping.h"
#include "recctl/sql/session.h"

/* All zero at first. */
struct formulas {
	size_t count;
	struct formula list[GROUP_KEYS_MAX];
	sqlite3_stmt *rewritten;
};

/* Takes the first step, and gives its code. Returns the statement to step on with: this one, or
 * another that has the same rows. Once for a session. */
sqlite3_stmt *formulas_begin(struct formulas *formulas, struct session *session,
			     sqlite3_stmt *statement, int *code);
void formulas_end(struct formulas *formulas);

#endif
