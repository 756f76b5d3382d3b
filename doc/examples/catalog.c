/* doc/examples/catalog.c - the shop's items and stock, in SQLite. The planted bug is here. */
#include "shop.h"

#include <flightrec.h>

#include <ctype.h>
#include <pthread.h>
#include <sqlite3.h>
#include <stdio.h>

/* There are few statements, so as a label each is stored once and not with every event. */
FREC_EVENT(query, "shop.Query", FREC_TIMED, FREC_LABEL(sql), FREC_BOOL(found));
FREC_EVENT(sold_out, "shop.SoldOut", FREC_INSTANT | FREC_STACK, FREC_I64(item));

/* Item 0 is a draft, and has no name yet. */
static const char schema[] =
	"CREATE TABLE items(id INTEGER PRIMARY KEY, name TEXT, stock INTEGER);"
	"WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < %d)"
	" INSERT INTO items SELECT i, 'Teapot No ' || i, i %% 50 FROM n;"
	"INSERT INTO items VALUES (0, NULL, 0)";

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static sqlite3 *db;

bool catalog_open(void)
{
	char sql[512];

	snprintf(sql, sizeof(sql), schema, ITEMS);
	return sqlite3_open(":memory:", &db) == SQLITE_OK &&
	       sqlite3_exec(db, sql, NULL, NULL, NULL) == SQLITE_OK;
}

/* Returns the statement on its first row, or NULL. The caller finalizes it. */
static sqlite3_stmt *run(const char *sql, long item)
{
	frec_ticks began = FREC_BEGIN(query);
	sqlite3_stmt *row = NULL;
	bool found;

	sqlite3_prepare_v2(db, sql, -1, &row, NULL);
	if (sqlite3_bind_parameter_count(row))
		sqlite3_bind_int64(row, 1, item);
	found = sqlite3_step(row) == SQLITE_ROW;
	FREC_END(query, began, sql, found);
	if (!found)
		sqlite3_finalize(row);
	return found ? row : NULL;
}

static __attribute__((noinline)) void shout(const unsigned char *name, char *out, size_t size)
{
	size_t length = 0;

	for (; name[length] && length + 1 < size; length++)
		out[length] = (char)toupper(name[length]);
	out[length] = '\0';
}

unsigned catalog_show(long item, char *body, size_t size)
{
	sqlite3_stmt *row;

	pthread_mutex_lock(&lock);
	row = run("SELECT name FROM items WHERE id = ?", item);
	/* The bug: SQLite gives a null pointer for a NULL. */
	if (row)
		shout(sqlite3_column_text(row, 0), body, size);
	sqlite3_finalize(row);
	pthread_mutex_unlock(&lock);
	return row ? 200 : 404;
}

unsigned catalog_buy(long item, char *body, size_t size)
{
	sqlite3_stmt *row;

	pthread_mutex_lock(&lock);
	row = run("SELECT 1 FROM items WHERE id = ? AND stock > 0", item);
	sqlite3_finalize(row);
	if (row)
		run("UPDATE items SET stock = stock - 1 WHERE id = ?", item);
	else
		FREC_EMIT(sold_out, item);
	pthread_mutex_unlock(&lock);
	snprintf(body, size, "%s", row ? "Thank you" : "Sold out");
	return row ? 200 : 409;
}

unsigned catalog_report(char *body, size_t size)
{
	sqlite3_stmt *row;

	pthread_mutex_lock(&lock);
	row = run("SELECT count(DISTINCT name) FROM items WHERE stock > 0", 0);
	if (row)
		snprintf(body, size, "%d items in stock", sqlite3_column_int(row, 0));
	sqlite3_finalize(row);
	pthread_mutex_unlock(&lock);
	return row ? 200 : 500;
}
