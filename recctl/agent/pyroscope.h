/* recctl/agent/pyroscope.h - a profile in the shape that Pyroscope takes, and its upload.
 *
 * Threads: one.
 * Signals: not safe.
 */
#ifndef RECCTL_PYROSCOPE_H
#define RECCTL_PYROSCOPE_H

#include "recctl/agent/plan.h"
#include "recctl/agent/sums.h"
#include "recctl/net/http.h"
#include "repository/identity.h"

/* The server's. A value has no escapes, so it cannot hold what ends one. */
#define LABEL_KEY_MAX 1024
#define LABEL_VALUE_MAX 2048
#define LABEL_FORBIDDEN ",{}"

struct upload {
	const char *name; /* of the series, with its labels */
	int64_t start_ns;
	int64_t end_ns;
	struct fr_bytes profile;
};

/* With a terminator. */
void put_series_name(struct fr_bytes *out, const struct plan *plan,
		     const struct fr_identity *identity);

/* Within the server's limits: the lightest stacks become one, so that the totals stay. It sorts
 * the sums. */
void pyroscope_encode(enum profile_kind kind, struct sums *sums, struct stacks *stacks,
		      const struct profile_totals *totals, struct fr_bytes *out);

/* Returns 0, or -EINVAL and says why in frec_error(). Sends nothing. */
int pyroscope_check_credentials(void);

/* As http_perform(). */
int pyroscope_send(const char *url, const struct upload *upload, struct http_reply *reply);

#endif
