/* repository/index/database.c - see database.h. */
#include "repository/index/database.h"

#include "repository/io.h"
#include "storage/clock.h"
#include "storage/error.h"
#include "storage/hash.h"
#include "storage/memory.h"

#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define VFS_NAME "flightrec"
/* SQLite allows 512 bytes, with "-journal". */
#define DIRECT_PATH_MAX 400
#define FORK_PATIENCE (100 * FR_MILLISECOND)

/* The process-wide locks that a connection takes now and then, never over disk work. */
static const int shared_mutexes[] = {
	SQLITE_MUTEX_STATIC_VFS1, SQLITE_MUTEX_STATIC_PRNG, 2 /* STATIC_MAIN, renamed in 3.33 */,
	SQLITE_MUTEX_STATIC_LRU,  SQLITE_MUTEX_STATIC_PMEM, SQLITE_MUTEX_STATIC_MEM,
};

static pthread_mutex_t fork_lock = PTHREAD_MUTEX_INITIALIZER;
static unsigned connections;
static size_t mutexes_held;
static bool forbidden;
static sqlite3_vfs vfs;

/* The stock one resolves links, which would turn a short path through /proc into a long one. */
static int keep_path(sqlite3_vfs *unused, const char *path, int size, char *out)
{
	(void)unused;
	return snprintf(out, (size_t)size, "%s", path) < size ? SQLITE_OK : SQLITE_CANTOPEN;
}

/* Looked up each time, since the host may have shut SQLite down meanwhile. */
static int admit(void)
{
	const sqlite3_vfs *stock;
	int err = 0;

	pthread_mutex_lock(&fork_lock);
	connections++;
	if (forbidden) {
		err = fr_fail(-EPERM, "the process was forked while the index was open");
	} else if (!sqlite3_vfs_find(VFS_NAME) && (stock = sqlite3_vfs_find("unix"))) {
		vfs = *stock;
		vfs.zName = VFS_NAME;
		vfs.xFullPathname = keep_path;
		sqlite3_vfs_register(&vfs, false);
	}
	pthread_mutex_unlock(&fork_lock);
	return err;
}

static int add_to_hash(void *hash, int count, char **cells, char **names)
{
	(void)names;
	for (int i = 0; i < count; i++)
		if (cells[i])
			*(uint64_t *)hash =
				*(uint64_t *)hash * 31 + fr_hash(cells[i], strlen(cells[i]));
	return 0;
}

/* A callback of sqlite3_exec(), which gets a statement and ends the loop if the two connections
 * answer it differently. A lack of memory or a lock shows no difference. */
static int answers_differ(void *both, int count, char **statement, char **names)
{
	sqlite3 **db = both;
	uint64_t expected = 0, found = 0;
	int code;

	(void)count, (void)names;
	if (!*statement || sqlite3_exec(db[0], *statement, add_to_hash, &expected, NULL))
		return false;
	code = sqlite3_exec(db[1], *statement, add_to_hash, &found, NULL);
	return code ? code == SQLITE_ERROR || code == SQLITE_CORRUPT : found != expected;
}

/* Compares the file's version and columns with those of a new database in memory. */
static bool lacks_schema(const struct fr_database *database)
{
	sqlite3 *both[] = { NULL, database->db };
	bool lacks =
		database->db && database->schema && !sqlite3_open(":memory:", &both[0]) &&
		!sqlite3_exec(both[0], database->schema, NULL, NULL, NULL) &&
		sqlite3_exec(both[0],
			     "SELECT 'PRAGMA main.table_info(' || name || ')' FROM sqlite_master"
			     " WHERE type = 'table' UNION ALL SELECT 'PRAGMA user_version'",
			     answers_differ, (void *)both, NULL) == SQLITE_ABORT;

	sqlite3_close(both[0]);
	return lacks;
}

static int check(struct fr_database *database, int code)
{
	static const int errors[] = {
		[SQLITE_BUSY] = EBUSY,	   [SQLITE_LOCKED] = EBUSY,    [SQLITE_NOMEM] = ENOMEM,
		[SQLITE_READONLY] = EROFS, [SQLITE_CANTOPEN] = EROFS,  [SQLITE_PERM] = EROFS,
		[SQLITE_FULL] = ENOSPC,	   [SQLITE_CORRUPT] = EBADMSG, [SQLITE_NOTADB] = EBADMSG,
	};
	size_t primary = (size_t)code & 0xff;

	if (code == SQLITE_OK || code == SQLITE_ROW || code == SQLITE_DONE || database->err)
		return database->err;
	database->err = primary < FR_COUNT(errors) && errors[primary] ? -errors[primary] : -EIO;
	fr_fail(database->err, "%s",
		database->db ? sqlite3_errmsg(database->db) : sqlite3_errstr(code));
	if (primary == SQLITE_ERROR && lacks_schema(database))
		database->err = -EBADMSG;
	return database->err;
}

int fr_database_open(struct fr_database *database, int dir, const char *path, const char *name,
		     bool writable, int busy_ms)
{
	int flags = writable ? SQLITE_OPEN_READWRITE : SQLITE_OPEN_READONLY, fd;
	char file[DIRECT_PATH_MAX + 64] = ":memory:";
	struct stat status;

	*database = (struct fr_database){ .err = admit() };
	if (database->err)
		return database->err;
	if (dir >= 0 && strlen(path) < DIRECT_PATH_MAX)
		snprintf(file, sizeof(file), "%s/%s", path, name);
	else if (dir >= 0)
		snprintf(file, sizeof(file), "/proc/thread-self/fd/%d/%s", dir, name);
	/* Made here for its mode. An existing file is not opened: closing it would drop locks. */
	if (dir >= 0 && writable &&
	    (fd = openat(dir, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)) >= 0)
		close(fd);
	if (dir >= 0 && fstatat(dir, name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
	    !S_ISREG(status.st_mode))
		return database->err = fr_fail(-EBADMSG, "it is not a regular file");
	if (!check(database, sqlite3_open_v2(file, &database->db,
					     flags | SQLITE_OPEN_NOMUTEX | SQLITE_OPEN_PRIVATECACHE,
					     VFS_NAME))) {
		sqlite3_busy_timeout(database->db, busy_ms);
		/* The file may be another user's work. */
		sqlite3_db_config(database->db, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL);
		sqlite3_db_config(database->db, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL);
	}
	return database->err;
}

void fr_database_close(struct fr_database *database)
{
	for (int i = 0; i < FR_STATEMENTS_KEPT && database->kept[i].sql; i++)
		sqlite3_finalize(database->kept[i].statement);
	if (database->db)
		sqlite3_close(database->db);
	pthread_mutex_lock(&fork_lock);
	connections--;
	pthread_mutex_unlock(&fork_lock);
}

int fr_database_script(struct fr_database *database, const char *sql)
{
	if (database->err)
		return database->err;
	/* A statement that stands on a row would keep a commit from ending its lock. */
	for (int i = 0; i < FR_STATEMENTS_KEPT && database->kept[i].sql; i++)
		sqlite3_reset(database->kept[i].statement);
	return check(database, sqlite3_exec(database->db, sql, NULL, NULL, NULL));
}

static sqlite3_stmt *prepare(struct fr_database *database, const char *sql)
{
	int i = 0;

	while (i < FR_STATEMENTS_KEPT - 1 && database->kept[i].sql && database->kept[i].sql != sql)
		i++;
	if (database->kept[i].sql != sql) {
		sqlite3_finalize(database->kept[i].statement);
		database->kept[i].sql = sql;
		check(database, sqlite3_prepare_v2(database->db, sql, -1,
						   &database->kept[i].statement, NULL));
	}
	sqlite3_reset(database->kept[i].statement);
	return database->kept[i].statement;
}

sqlite3_stmt *fr_database_run(struct fr_database *database, const char *sql, const char *kinds, ...)
{
	sqlite3_stmt *statement = database->err ? NULL : prepare(database, sql);
	va_list arguments;

	va_start(arguments, kinds);
	for (int i = 0; kinds[i] && !database->err; i++) {
		bool pointer = kinds[i] == 't' || kinds[i] == 'b';
		const char *text = pointer ? va_arg(arguments, const char *) : NULL;
		int64_t number = pointer ? 0 : va_arg(arguments, int64_t);

		if (kinds[i] == 'b')
			check(database,
			      sqlite3_bind_blob64(statement, i + 1, text, va_arg(arguments, size_t),
						  SQLITE_TRANSIENT));
		else if (kinds[i] == 'i' || (kinds[i] == 'n' && number >= 0))
			check(database, sqlite3_bind_int64(statement, i + 1, number));
		else
			check(database,
			      sqlite3_bind_text(statement, i + 1, text, -1, SQLITE_TRANSIENT));
	}
	va_end(arguments);
	return fr_database_next(database, statement);
}

sqlite3_stmt *fr_database_next(struct fr_database *database, sqlite3_stmt *statement)
{
	int code = database->err ? SQLITE_DONE : sqlite3_step(statement);

	check(database, code);
	return code == SQLITE_ROW ? statement : NULL;
}

int fr_database_verify(struct fr_database *database)
{
	sqlite3_stmt *row = fr_database_run(database, "PRAGMA main.quick_check(1)", "");
	const char *verdict = row ? (const char *)sqlite3_column_text(row, 0) : NULL;

	if (verdict && strcmp(verdict, "ok") != 0)
		database->err = fr_fail(-EBADMSG, "%s", verdict);
	else if (verdict && lacks_schema(database))
		database->err = fr_fail(-EBADMSG, "a table is missing or altered");
	return database->err;
}

static void release_mutexes(void)
{
	while (mutexes_held)
		sqlite3_mutex_leave(sqlite3_mutex_alloc(shared_mutexes[--mutexes_held]));
}

void fr_database_before_fork(void)
{
	int64_t deadline = fr_now() + FORK_PATIENCE;

	pthread_mutex_lock(&fork_lock);
	/* All or none, so that no order of taking them can deadlock. */
	while (connections && !forbidden && mutexes_held < FR_COUNT(shared_mutexes) &&
	       fr_now() < deadline) {
		if (sqlite3_mutex_try(sqlite3_mutex_alloc(shared_mutexes[mutexes_held])) ==
		    SQLITE_OK) {
			mutexes_held++;
		} else {
			release_mutexes();
			fr_sleep(20 * FR_MICROSECOND);
		}
	}
}

void fr_database_after_fork(bool in_child)
{
	release_mutexes();
	forbidden |= in_child && connections;
	pthread_mutex_unlock(&fork_lock);
}
