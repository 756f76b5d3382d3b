/* recctl/agent/harvest.h - reads a round's samples, and hands its profiles to the destinations.
 *
 * A file is one process's. Pyroscope gets one profile for each service, host and build, since a
 * series for each pid would have no end.
 *
 * Pyroscope's profiles add up to whole intervals. Samplers that a round switched on are scaled from
 * the round to its interval; the others are left to the closing turn, which reads all of it.
 *
 * Threads: one.
 * Signals: not safe.
 */
#ifndef RECCTL_HARVEST_H
#define RECCTL_HARVEST_H

#include "recctl/agent/files.h"
#include "recctl/agent/outbox.h"
#include "recctl/agent/round.h"

struct destinations {
	struct files *files; /* either may be NULL */
	struct outbox *outbox;
};

/* Returns false if a file could not be written. */
bool harvest(const struct round *round, const struct places *places, struct destinations to);

#endif
