/* recctl/agent/sums.h - samples, summed by their kind and their stack.
 *
 * Threads: one.
 * Signals: not safe.
 */
#ifndef RECCTL_SUMS_H
#define RECCTL_SUMS_H

#include "recctl/names.h"
#include "recctl/profile/profile.h"

/* All zero is empty. */
struct sums {
	struct sample *items; /* in the order of first appearance */
	size_t count;
	struct names keys;
	struct fr_bytes memory;
};

/* A profile_request's `visit`, whose context is the sums. */
void sums_add(void *sums, const struct sample *sample);
void sums_scale(struct sums *sums, double factor);
void sums_free(struct sums *sums);

#endif
