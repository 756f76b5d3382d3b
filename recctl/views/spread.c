/* recctl/views/spread.c - see spread.h. Each power of two has 64 bins. */
#include "recctl/views/spread.h"

#include "recctl/names.h"

#include <math.h>

#define BITS 6

void spread_add(struct spread *spread, int64_t ns)
{
	uint64_t value = (uint64_t)FR_MAX(ns, 0);
	size_t shift = (size_t)(63 - BITS - __builtin_clzll(value | 1u << BITS));

	++*(uint64_t *)element_at(&spread->bins, (shift << BITS) + (value >> shift),
				  sizeof(uint64_t));
	spread->count++;
	spread->sum_ns += (double)value;
}

double spread_at(const struct spread *spread, double fraction)
{
	const uint64_t *bins = (const uint64_t *)spread->bins.data;
	uint64_t rank = (uint64_t)fmax(ceil(fraction * (double)spread->count), 1), seen = 0;
	size_t bin = 0, shift;

	while ((seen += bins[bin]) < FR_MIN(rank, spread->count))
		bin++;
	shift = FR_MAX(bin >> BITS, 1) - 1;
	return ldexp((double)(bin - (shift << BITS)) + (shift ? 0.5 : 0), (int)shift);
}
