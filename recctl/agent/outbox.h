/* recctl/agent/outbox.h - the profiles that wait for Pyroscope, on disk and within bounds.
 *
 * Threads: one.
 * Signals: not safe.
 */
#ifndef RECCTL_OUTBOX_H
#define RECCTL_OUTBOX_H

#include "recctl/agent/ledger.h"
#include "recctl/agent/pyroscope.h"
#include "recctl/agent/waiting.h"

struct outbox {
	const char *url;
	struct ledger ledger;
	struct backoff backoff;
	int64_t slow_until; /* the server has asked for no more before then */
	uint64_t dropped;
};

/* These two return as ledger_open() and ledger_close(). */
int outbox_open(struct outbox *outbox, const struct plan *plan);
int outbox_close(struct outbox *outbox, int status);

void outbox_add(struct outbox *outbox, const struct upload *upload);

/* Sends the oldest first, unless it is backing off, until one fails. Returns when to call it
 * again: INT64_MAX if nothing is left, and -1 if it `may_give_up` and has. */
int64_t outbox_send(struct outbox *outbox, bool may_give_up);

#endif
