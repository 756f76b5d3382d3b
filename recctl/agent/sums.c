/* recctl/agent/sums.c - see sums.h. */
#include "recctl/agent/sums.h"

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

void sums_free(struct sums *sums)
{
	names_free(&sums->keys);
	fr_bytes_free(&sums->memory);
	*sums = (struct sums){ 0 };
}
