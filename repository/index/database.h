/* repository/index/database.h - a short-lived SQLite connection that remembers its first error.
 *
 * Threads: one connection belongs to one thread.
 * Signals: not safe.
 */
#ifndef FR_DATABASE_H
#define FR_DATABASE_H

#include <sqlite3.h>
#include <stdbool.h>
#include <stdint.h>

#define FR_STATEMENTS_KEPT 24

struct fr_database {
	sqlite3 *db;
	int err; /* a negative errno, with the cause in frec_error(); later calls do nothing */
	const char *schema; /* the script that makes the file, if the caller has set it */
	struct {
		const char *sql;
		sqlite3_stmt *statement;
	} kept[FR_STATEMENTS_KEPT];
};

/* Opens `name` in `dir`, whose path is `path`; or with a negative `dir` a database in memory.
 * Close it even after a failure. -EBUSY, -EBADMSG and -EROFS are worth telling apart. -EBADMSG
 * means that the file is corrupt, or lacks the tables of `schema`. Nothing else justifies removing
 * it: a statement may fail only because this version of SQLite refuses it. */
int fr_database_open(struct fr_database *database, int dir, const char *path, const char *name,
		     bool writable, int busy_ms);
void fr_database_close(struct fr_database *database);

int fr_database_script(struct fr_database *database, const char *sql);

/* Reads the whole file to look for damage. */
int fr_database_verify(struct fr_database *database);

/* Runs one statement, which must be a string literal, to its first row. `kinds` has a letter for
 * each argument: t for text or NULL, i for an int64_t, n for one that is NULL if negative, and b
 * for a pointer and a size_t. Returns the statement if there is a row; fr_database_next() gives
 * the others. */
sqlite3_stmt *fr_database_run(struct fr_database *database, const char *sql, const char *kinds,
			      ...);
sqlite3_stmt *fr_database_next(struct fr_database *database, sqlite3_stmt *statement);

/* Around a fork. SQLite's own locks are shared with the host, whose child must not find one held
 * by our thread; and that child's SQLite believes that it holds our file locks, so if a
 * connection was open, the child never opens one. */
void fr_database_before_fork(void);
void fr_database_after_fork(bool in_child);

#endif
