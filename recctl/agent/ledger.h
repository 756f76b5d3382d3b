/* recctl/agent/ledger.h - what the agent remembers of one destination, in an SQLite file.
 *
 * doc/formats.md has its tables. Use it only outside owner_become().
 *
 * Threads: one. The file stays locked, so that two agents cannot share it.
 * Signals: not safe.
 */
#ifndef RECCTL_LEDGER_H
#define RECCTL_LEDGER_H

#include "repository/index/database.h"

struct ledger {
	struct fr_database database;
	char *path;
	char id[33]; /* random, and its own for good */
};

/* The file is named by the kind and a hash of the destination. Returns an exit status. */
int ledger_open(struct ledger *ledger, const char *state, const char *kind,
		const char *destination);

/* Returns `status`, unless the ledger has failed: then it says so. */
int ledger_close(struct ledger *ledger, int status);

#endif
