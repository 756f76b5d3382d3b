/* storage/sparse.c - see sparse.h. */
#include "storage/sparse.h"

#include "storage/memory.h"

static struct range {
	_Atomic uintptr_t start; /* 0 if free */
	_Atomic size_t size;
} ranges[256];

void fr_sparse_add(const void *start, size_t size)
{
	for (struct range *range = ranges; start && range < ranges + FR_COUNT(ranges); range++) {
		uintptr_t none = 0;

		if (atomic_compare_exchange_strong(&range->start, &none, (uintptr_t)start)) {
			atomic_store(&range->size, size);
			return;
		}
	}
}

void fr_sparse_remove(const void *start)
{
	for (struct range *range = ranges; start && range < ranges + FR_COUNT(ranges); range++) {
		if (atomic_load(&range->start) == (uintptr_t)start) {
			atomic_store(&range->size, 0);
			atomic_store(&range->start, 0);
		}
	}
}

void fr_sparse_next(uintptr_t from, uintptr_t *start, uintptr_t *end)
{
	*start = *end = UINTPTR_MAX;
	for (struct range *range = ranges; range < ranges + FR_COUNT(ranges); range++) {
		uintptr_t first = atomic_load(&range->start), size = atomic_load(&range->size);

		if (size && first + size > from && first < *start) {
			*start = first;
			*end = first + size;
		}
	}
}
