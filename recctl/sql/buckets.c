/* recctl/sql/buckets.c - see buckets.h. */
#include "recctl/sql/buckets.h"

#include "recctl/output/put.h"
#include "storage/units.h"

#include <regex.h>
#include <stdlib.h>

/* With quotes in it, it cannot be part of a string. */
#define CALL "\\<time_bucket *\\( *'([0-9a-z. ]+)' *, *start_ns *\\)"

static void add_columns(struct session *session, const char *sql, const char *call, int64_t width)
{
	const struct catalog *catalog = &session->tables.catalog;

	for (size_t i = 0; i < catalog->table_count; i++) {
		struct event_table *table = catalog->tables[i];
		struct column *column = strcasestr(sql, table->name)
						? catalog_add_hidden(table, call, FR_FORM_TIME)
						: NULL;

		if (column) {
			column->bucket_ns = width;
			session_renew_table(session, i);
		}
	}
}

/* Returns whether there was any call. */
static bool put_with_columns(struct fr_bytes *out, struct session *session, const char *sql)
{
	const char *at = sql;
	regmatch_t found[2];
	regex_t call;

	if (regcomp(&call, CALL, REG_EXTENDED | REG_ICASE))
		out_of_memory();
	for (; !regexec(&call, at, FR_COUNT(found), found, 0); at += found[0].rm_eo) {
		char *text = must(
			strndup(at + found[0].rm_so, (size_t)(found[0].rm_eo - found[0].rm_so)));
		char *width = must(
			strndup(at + found[1].rm_so, (size_t)(found[1].rm_eo - found[1].rm_so)));
		uint64_t ns;

		if (!fr_parse_duration(width, &ns) && ns && ns < BUCKET_MAX)
			add_columns(session, sql, text, (int64_t)ns);
		put_format(out, "%.*s\"%s\"", (int)found[0].rm_so, at, text);
		free(width);
		free(text);
	}
	put_bytes(out, at, strlen(at) + 1);
	regfree(&call);
	return at != sql;
}

static int note_table(void *tables, int action, const char *table, const char *column,
		      const char *schema, const char *view)
{
	(void)column;
	(void)schema;
	(void)view;
	/* A table that was made again connects, and so reads its schema, on its first use. */
	if (action == SQLITE_READ && strcmp(table, "sqlite_master") != 0)
		put_bytes(tables, table, strlen(table) + 1);
	return SQLITE_OK;
}

/* Lists the table of each column that the statement names. NULL if it is wrong. */
static sqlite3_stmt *prepare(sqlite3 *db, const char *sql, struct fr_bytes *tables)
{
	sqlite3_stmt *statement = NULL;

	sqlite3_set_authorizer(db, note_table, tables);
	sqlite3_prepare_v2(db, sql, -1, &statement, NULL);
	sqlite3_set_authorizer(db, NULL, NULL);
	return statement;
}

/* A result without an alias is named after its text. */
static bool have_same_names(sqlite3_stmt *a, sqlite3_stmt *b)
{
	for (int i = 0; i < sqlite3_column_count(a); i++)
		if (strcmp(must((void *)sqlite3_column_name(a, i)),
			   must((void *)sqlite3_column_name(b, i))) != 0)
			return false;
	return true;
}

/* A call's start_ns may be a subquery's or the index's, and the new name that of an event table
 * further out. Then the two statements take their columns from different tables. */
sqlite3_stmt *buckets_as_columns(struct session *session, sqlite3_stmt *statement)
{
	struct fr_bytes sql = { 0 }, before = { 0 }, after = { 0 };
	sqlite3_stmt *other = NULL;
	bool same = false;

	if (strcasestr(sqlite3_sql(statement), "GROUP") &&
	    put_with_columns(&sql, session, sqlite3_sql(statement))) {
		sqlite3_finalize(prepare(session->db, sqlite3_sql(statement), &before));
		other = prepare(session->db, (const char *)sql.data, &after);
		same = other && after.size && before.size == after.size &&
		       !memcmp(before.data, after.data, after.size) &&
		       have_same_names(statement, other);
	}
	sqlite3_finalize(same ? statement : other);
	fr_bytes_free(&sql);
	fr_bytes_free(&before);
	fr_bytes_free(&after);
	return same ? other : statement;
}
