/* storage/sort.h - sorts in place; qsort may call malloc.
 *
 * Threads: any.
 * Signals: safe.
 */
#ifndef FR_SORT_H
#define FR_SORT_H

#include "storage/memory.h"

/* Each item is `words` 64-bit words, and the first is its unsigned key. Not stable. */
void fr_sort_by_first_word(void *items, size_t count, size_t words);

#endif
