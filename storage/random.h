/* storage/random.h - random numbers for sampling. Not for secrets.
 *
 * Threads: any.
 * Signals: safe.
 */
#ifndef FR_RANDOM_H
#define FR_RANDOM_H

#include <stdint.h>

/* In each process, so that a fork's children do not all draw the same. */
void fr_random_seed(void);

uint64_t fr_random(void);

/* Above 0, and at most 1. */
static inline double fr_random_fraction(void)
{
	return (double)((fr_random() >> 11) + 1) * 0x1p-53;
}

#endif
