/* storage/sparse.h - lists our large mappings of which little is ever touched, so that the host's
 * mlockall() can leave them out.
 *
 * Threads: any. The atomics are sequentially consistent.
 * Signals: safe.
 */
#ifndef FR_SPARSE_H
#define FR_SPARSE_H

#include <stddef.h>
#include <stdint.h>

/* One that does not fit in the list is merely locked like the rest. */
void fr_sparse_add(const void *start, size_t size);
void fr_sparse_remove(const void *start);

/* Where the first listed range that ends after `from` starts and ends; UINTPTR_MAX if none. */
void fr_sparse_next(uintptr_t from, uintptr_t *start, uintptr_t *end);

#endif
