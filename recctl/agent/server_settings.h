/* recctl/agent/server_settings.h - the settings of ClickHouse that exact delivery relies on.
 *
 * Threads: one.
 * Signals: not safe.
 */
#ifndef RECCTL_SERVER_SETTINGS_H
#define RECCTL_SERVER_SETTINGS_H

#include "recctl/net/clickhouse.h"

/* Asks which of them that server has, with another value for our user: a server refuses a setting
 * that it does not know. Gives those as the parameters of a URL, allocated. Returns as
 * clickhouse_run(). */
int server_settings(const char *url, char **parameters, struct http_reply *reply);

#endif
