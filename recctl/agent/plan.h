/* recctl/agent/plan.h - what the agent was told to do, checked, and the jobs that do it.
 *
 * Threads: one.
 * Signals: not safe.
 */
#ifndef RECCTL_AGENT_PLAN_H
#define RECCTL_AGENT_PLAN_H

#include "recctl/patterns.h"
#include "recctl/profile/profile.h"

#include <limits.h>

/* The kinds of profile that a round can take are the first of enum profile_kind. */
#define ROUND_KINDS (PROFILE_HEAP + 1)
#define LABELS_MAX 20
#define SERVERS_MAX 64

struct plan {
	char *const *sources;
	size_t source_count; /* 0 for all on this host */
	char state[PATH_MAX];
	bool once;

	const char *profiles;
	int64_t max_age;
	uint64_t max_size;
	char *pyroscope;
	struct label {
		char *key;
		char *value;
	} labels[LABELS_MAX + 1]; /* they end with a NULL key */

	char *settings[ROUND_KINDS]; /* as in cpu=10ms; NULL for a kind that is not taken */
	bool kinds_named;	     /* by the user */
	int64_t duration;
	int64_t interval;
	int64_t delay;
	size_t rounds; /* 0 for no end */

	const char *s3;
	char *clickhouse[SERVERS_MAX + 1]; /* the first takes the rows; they end with NULL */
	const char *cluster;
	struct patterns events;
	int64_t linger;
};

/* Each runs until it is done or told to stop, and returns an exit status. */
int job_profiles(struct plan *plan);
int job_s3(struct plan *plan);
int job_clickhouse(struct plan *plan);

/* Runs those that the plan has a destination for. */
int supervise(struct plan *plan);

#endif
