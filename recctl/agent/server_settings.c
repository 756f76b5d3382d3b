/* recctl/agent/server_settings.c - see server_settings.h. */
#include "recctl/agent/server_settings.h"

#include "recctl/output/put.h"

#include <stdlib.h>

static const struct setting {
	const char *name;
	const char *value;
	const char *needed_if; /* by default, if the server has another value */
} settings[] = {
	/* An insert is stored before it is confirmed, and none outlives its query_id. A table may
	 * have async_insert of its own. */
	{ "async_insert", "0", NULL },
	{ "wait_for_async_insert", "1", NULL },
	{ "insert_distributed_sync", "1", NULL },
	{ "replace_running_query", "0", NULL },
	/* A block may span twice BLOCK_DAYS_MAX partitions. */
	{ "max_partitions_per_insert_block", "0", "toUInt64OrZero(value) BETWEEN 1 AND 63" },
	/* The question of which rows are there gets a fresh answer, from all the rows. */
	{ "use_query_cache", "0", NULL },
	{ "skip_unavailable_shards", "0", NULL },
	{ "read_overflow_mode", "throw", NULL },
	{ "timeout_overflow_mode", "throw", NULL },
	/* It goes to the replica that took the inserts, or else to one that has caught up. */
	{ "load_balancing", "in_order", NULL },
	{ "fallback_to_stale_replicas_for_distributed_queries", "0", NULL },
	{ "select_sequential_consistency", "1", NULL },
};

static void put_query(struct fr_bytes *sql)
{
	put(sql, "SELECT name FROM system.settings WHERE ");
	for (const struct setting *each = settings; each < settings + FR_COUNT(settings); each++) {
		put_format(sql, "%s(name = '%s' AND ", each == settings ? "" : " OR ", each->name);
		if (each->needed_if)
			put_format(sql, "%s)", each->needed_if);
		else
			put_format(sql, "value != '%s')", each->value);
	}
	put(sql, " FORMAT TabSeparated");
	put_char(sql, '\0');
}

int server_settings(const char *url, char **parameters, struct http_reply *reply)
{
	struct fr_bytes sql = { 0 }, answer = { 0 }, list = { 0 };
	char *rest;
	int err;

	put_query(&sql);
	err = clickhouse_run(&(struct clickhouse_call){ .url = url,
							.sql = (const char *)sql.data,
							.receive = http_collect,
							.context = &answer },
			     reply);
	put_char(&answer, '\0');
	rest = (char *)answer.data;
	for (const char *name; (name = strsep(&rest, "\n"));)
		for (size_t i = 0; i < FR_COUNT(settings); i++)
			if (!strcmp(name, settings[i].name))
				put_format(&list, "%s%s=%s", list.size ? "&" : "", name,
					   settings[i].value);
	put_char(&list, '\0');
	*parameters = err ? NULL : must(strdup((const char *)list.data));
	fr_bytes_free(&sql);
	fr_bytes_free(&answer);
	fr_bytes_free(&list);
	return err;
}
