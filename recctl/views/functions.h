/* recctl/views/functions.h - sums a profile by function: in it, and in it or what it calls.
 *
 * Threads: one.
 * Signals: not safe.
 */
#ifndef RECCTL_FUNCTIONS_H
#define RECCTL_FUNCTIONS_H

#include "recctl/profile/profile.h"
#include "storage/memory.h"

struct function {
	const struct stack_frame *frame; /* one with this label; NULL if no sample has it */
	int64_t self;
	int64_t total;
	uint64_t samples; /* of `self` */
	uint64_t last;	  /* the sample that `total` has last counted: recursion counts once */
};

/* All zero at first. */
struct functions {
	struct fr_bytes list; /* by label number */
	uint64_t samples;
	double squares; /* the sum of each weight's */
};

/* A profile's visitor, whose context is a struct functions. */
void functions_add(void *context, const struct sample *sample);

#endif
