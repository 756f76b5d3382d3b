/* recctl/agent/schema.h - the fleet's tables in ClickHouse, and how they come to exist.
 *
 * Threads: one.
 * Signals: not safe.
 */
#ifndef RECCTL_SCHEMA_H
#define RECCTL_SCHEMA_H

#include "recctl/net/clickhouse.h"

/* Every table begins with an id, the service, the host, the build and a time for its partition. */
#define ORIGIN_COLUMNS 5
#define COLUMNS_MAX 16

/* In the order of insertion: a chunk that has any row has its chunk_events, and one that is among
 * the chunks has all its rows. */
enum fleet_table {
	FLEET_CHUNK_EVENTS,
	FLEET_EVENTS,
	FLEET_SAMPLES,
	FLEET_CHUNKS,
	FLEET_RECORDINGS,
	FLEET_DUMPS,
	FLEET_TABLES
};

extern const struct fleet_table_about {
	const char *name;
	struct fleet_column {
		const char *name; /* NULL after the last */
		const char *type;
	} columns[COLUMNS_MAX];
	const char *key;
	const char *view; /* that shows each id's latest row; may be NULL */
} fleet_tables[FLEET_TABLES];

/* Makes what is missing on that server; with a cluster, which may be NULL, as Distributed tables
 * over local ones. Returns as clickhouse_run(). */
int schema_complete(const char *url, const char *cluster, struct http_reply *reply);

#endif
