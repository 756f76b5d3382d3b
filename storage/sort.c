/* storage/sort.c - see sort.h. Heapsort: no recursion and no bad case. */
#include "storage/sort.h"

#include <string.h>

static uint64_t key_of(const uint8_t *item)
{
	uint64_t key;

	memcpy(&key, item, sizeof(key));
	return key;
}

static void swap(uint8_t *a, uint8_t *b, size_t size)
{
	for (size_t i = 0; i < size; i += sizeof(uint64_t)) {
		uint64_t word = key_of(a + i);

		memcpy(a + i, b + i, sizeof(word));
		memcpy(b + i, &word, sizeof(word));
	}
}

static void sift_down(uint8_t *items, size_t at, size_t count, size_t size)
{
	for (size_t child; (child = 2 * at + 1) < count; at = child) {
		child += child + 1 < count &&
			 key_of(items + (child + 1) * size) > key_of(items + child * size);
		if (key_of(items + at * size) >= key_of(items + child * size))
			return;
		swap(items + at * size, items + child * size, size);
	}
}

void fr_sort_by_first_word(void *items, size_t count, size_t words)
{
	size_t size = words * sizeof(uint64_t);

	for (size_t at = count / 2; at-- > 0;)
		sift_down(items, at, count, size);
	while (count-- > 1) {
		swap(items, (uint8_t *)items + count * size, size);
		sift_down(items, 0, count, size);
	}
}
