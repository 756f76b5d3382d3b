/* recctl/agent/schema.c - see schema.h. */
#include "recctl/agent/schema.h"

#include "recctl/output/put.h"
#include "storage/error.h"

#include <errno.h>

#define LOCAL "_local"

/* clang-format off */
#define ORIGIN(id) \
	{ id, "String" }, { "service", "String" }, { "host", "String" }, { "build_id", "String" }, \
	{ "chunk_time", "DateTime" }

const struct fleet_table_about fleet_tables[FLEET_TABLES] = {
	[FLEET_CHUNK_EVENTS] = {
		"chunk_events",
		{ ORIGIN("chunk_id"), { "type", "String" }, { "count", "Int64" },
		  { "total_duration_ns", "Int64" }, { "max_duration_ns", "Int64" } },
		"type, chunk_time, chunk_id", NULL },
	[FLEET_EVENTS] = {
		"events",
		{ ORIGIN("chunk_id"), { "number", "UInt32" }, { "type", "String" },
		  { "start_ns", "Int64" }, { "duration_ns", "Int64" }, { "event_pid", "UInt32" },
		  { "event_tid", "UInt32" }, { "event_thread", "String" },
		  { "event_stack", "Array(String)" }, { "fields", "String" } },
		"type, chunk_time, chunk_id, number", NULL },
	[FLEET_SAMPLES] = {
		"samples",
		{ ORIGIN("chunk_id"), { "number", "UInt32" }, { "profile", "String" },
		  { "stack", "Array(String)" }, { "count", "Int64" }, { "weight", "Int64" } },
		"service, profile, chunk_time, chunk_id, number", NULL },
	[FLEET_CHUNKS] = {
		"chunks",
		{ ORIGIN("id"), { "recording_id", "String" }, { "path", "String" },
		  { "start_ns", "Int64" }, { "end_ns", "Int64" }, { "events", "Int64" },
		  { "lost", "Int64" }, { "bytes", "Int64" }, { "stored_bytes", "Int64" },
		  { "s3_url", "String" } },
		"chunk_time, id", NULL },
	[FLEET_RECORDINGS] = {
		"private_recordings",
		{ ORIGIN("id"), { "version", "UInt32" }, { "pid", "UInt32" },
		  { "start_ns", "Int64" }, { "end_ns", "Int64" }, { "state", "String" },
		  { "parent_id", "String" } },
		"id, version",
		"recordings AS SELECT id, service, host, pid, build_id, start_ns, end_ns, state,"
		" parent_id FROM " FLEET_DATABASE ".private_recordings"
		" ORDER BY version DESC LIMIT 1 BY id" },
	[FLEET_DUMPS] = {
		"private_dumps",
		{ ORIGIN("id"), { "recording_id", "String" }, { "path", "String" },
		  { "reason", "String" }, { "time_ns", "Int64" }, { "s3_url", "String" } },
		"id",
		"dumps AS SELECT id, service, host, build_id, recording_id, path, reason, time_ns,"
		" s3_url FROM " FLEET_DATABASE ".private_dumps LIMIT 1 BY id" },
};
/* clang-format on */

struct builder {
	const char *url;
	struct http_reply *reply;
	struct fr_bytes existing; /* a newline, a name, a tab and an engine for each table */
	struct fr_bytes sql;
	int err;
};

/* The engine of a table, up to a newline; NULL if there is no such table. */
static const char *engine_of(const struct builder *builder, const char *name, size_t length,
			     const char *ending)
{
	char line[64];
	const char *found;

	snprintf(line, sizeof(line), "\n%.*s%s\t", (int)length, name, ending);
	found = strstr((const char *)builder->existing.data, line);
	return found ? found + strlen(line) : NULL;
}

/* Only what is missing, so that an agent needs no right to create once it is all there. */
static void create(struct builder *builder, bool exists)
{
	put_char(&builder->sql, '\0');
	if (!builder->err && !exists)
		builder->err = clickhouse_run(
			&(struct clickhouse_call){ .url = builder->url,
						   .sql = (const char *)builder->sql.data },
			builder->reply);
	fr_bytes_clear(&builder->sql);
}

static void put_table(struct fr_bytes *sql, const struct fleet_table_about *table,
		      const char *ending)
{
	put_format(sql, "CREATE TABLE IF NOT EXISTS " FLEET_DATABASE ".%s%s ", table->name, ending);
	for (const struct fleet_column *column = table->columns; column->name; column++)
		put_format(sql, "%s%s %s", column == table->columns ? "(" : ", ", column->name,
			   column->type);
	put(sql, ") ENGINE = ");
}

static void complete_table(struct builder *builder, const struct fleet_table_about *table,
			   const char *cluster)
{
	const char *engine = engine_of(builder, table->name, strlen(table->name), "");
	const char *ending = cluster ? LOCAL : "";
	struct fr_bytes *sql = &builder->sql;

	if (cluster && engine && strncmp(engine, "Distributed", strlen("Distributed")) != 0) {
		builder->err =
			fr_fail(-EINVAL,
				FLEET_DATABASE ".%s was made without --cluster; rename it to "
					       "%s" LOCAL " to keep its rows",
				table->name, table->name);
		return;
	}
	put_table(sql, table, ending);
	put_format(sql, "ReplacingMergeTree() PARTITION BY toDate(chunk_time) ORDER BY (%s)",
		   table->key);
	create(builder, engine_of(builder, table->name, strlen(table->name), ending));
	if (cluster) {
		put_table(sql, table, "");
		put(sql, "Distributed(");
		put_sql_string(sql, cluster);
		put_format(sql, ", " FLEET_DATABASE ", %s" LOCAL ", cityHash64(host))",
			   table->name);
		create(builder, engine);
	}
	if (table->view) {
		put_format(sql, "CREATE VIEW IF NOT EXISTS " FLEET_DATABASE ".%s", table->view);
		create(builder, engine_of(builder, table->view, strcspn(table->view, " "), ""));
	}
}

int schema_complete(const char *url, const char *cluster, struct http_reply *reply)
{
	struct builder builder = { .url = url, .reply = reply };

	put_char(&builder.existing, '\n');
	builder.err = clickhouse_run(
		&(struct clickhouse_call){ .url = url,
					   .sql = "SELECT name, engine FROM system.tables"
						  " WHERE database = '" FLEET_DATABASE "'",
					   .receive = http_collect,
					   .context = &builder.existing },
		reply);
	put_char(&builder.existing, '\0');
	put(&builder.sql, "CREATE DATABASE IF NOT EXISTS " FLEET_DATABASE);
	create(&builder, builder.existing.data[1]);
	for (size_t i = 0; i < FLEET_TABLES && !builder.err; i++)
		complete_table(&builder, &fleet_tables[i], cluster);
	fr_bytes_free(&builder.existing);
	fr_bytes_free(&builder.sql);
	return builder.err;
}
