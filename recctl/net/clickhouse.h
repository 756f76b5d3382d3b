/* recctl/net/clickhouse.h - statements to ClickHouse, over its HTTP interface.
 *
 * CLICKHOUSE_USER and CLICKHOUSE_PASSWORD are the credentials.
 *
 * Threads: one.
 * Signals: not safe.
 */
#ifndef RECCTL_CLICKHOUSE_H
#define RECCTL_CLICKHOUSE_H

#include "recctl/net/http.h"

#define FLEET_DATABASE "flightrec"

struct clickhouse_call {
	const char *url; /* from http_base_url() */
	const char *sql;
	const char *parameters;	     /* as in a URL; may be NULL */
	const struct fr_bytes *rows; /* compressed, for an INSERT; else NULL */
	bool reads;		     /* it can change nothing, and may take any time */
	int (*receive)(void *context, const char *data, size_t size);
	void *context;
};

/* As http_perform(); but -EALREADY if it was not begun, since one with its query_id is running. */
int clickhouse_run(const struct clickhouse_call *call, struct http_reply *reply);

/* Returns 0, or -EINVAL and says why in frec_error(). Sends nothing. */
int clickhouse_check_credentials(void);

/* In single quotes. */
void put_sql_string(struct fr_bytes *out, const char *text);

#endif
