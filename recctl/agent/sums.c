/* recctl/agent/sums.c - see sums.h. */
#include "recctl/agent/sums.h"

#include <math.h>

/* Leaves room to add many of them up. */
#define SCALED_MAX 0x1p56

void sums_add(void *context, const struct sample *sample)
{
	struct sums *sums = context;
	const size_t key[] = { sample->kind, sample->stack->number };
	struct sample *sum = element_at(&sums->memory, names_number(&sums->keys, key, sizeof(key)),
					sizeof(*sum));

	if (!sum->stack) {
		*sum = *sample;
	} else {
		sum->count += sample->count;
		sum->weight = end_of(sum->weight, sample->weight);
	}
	sums->items = (struct sample *)sums->memory.data;
	sums->count = sums->keys.count;
}

void sums_scale(struct sums *sums, double factor)
{
	for (size_t i = 0; i < sums->count; i++) {
		struct sample *sum = &sums->items[i];

		sum->count *= factor;
		sum->weight = llround(FR_MIN((double)sum->weight * factor, SCALED_MAX));
	}
}

void sums_free(struct sums *sums)
{
	names_free(&sums->keys);
	fr_bytes_free(&sums->memory);
	*sums = (struct sums){ 0 };
}
