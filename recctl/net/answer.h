/* recctl/net/answer.h - asks the fleet's ClickHouse, and shows its answer as any other table.
 *
 * Threads: one.
 * Signals: not safe.
 */
#ifndef RECCTL_ANSWER_H
#define RECCTL_ANSWER_H

#include "recctl/output/table.h"

/* The address is as the user gave it. Without SQL it lists the tables. Returns an exit status. */
int answer_show(const char *address, const char *sql, enum table_format format);

#endif
