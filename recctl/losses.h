/* recctl/losses.h - says what a result lacks, in the same words for every command.
 *
 * Threads: one.
 * Signals: not safe.
 */
#ifndef RECCTL_LOSSES_H
#define RECCTL_LOSSES_H

#include <stdbool.h>
#include <stdint.h>

struct losses {
	uint64_t lost;	    /* events */
	uint64_t bytes;	    /* of events, which is how a JVM counts them */
	uint64_t throttled; /* events */
	uint64_t stacks;
};

static inline bool losses_any(const struct losses *losses)
{
	return losses->lost || losses->bytes || losses->throttled || losses->stacks;
}

void losses_report(const struct losses *losses);

#endif
