/* storage/private_heap.h - serves malloc() on our own threads, where the preload library's hooks
 * send it. glibc would give each such thread an arena of 64 MiB of address space, and take a lock
 * that the host may hold.
 *
 * Threads: any may free.
 * Signals: a handler that interrupts a call gets NULL, or leaks the block.
 */
#ifndef FR_PRIVATE_HEAP_H
#define FR_PRIVATE_HEAP_H

#include "storage/compiler.h"
#include "storage/memory.h"

#define FR_PRIVATE_HEAP_SIZE (3 * FR_MIB)

extern FR_PRIVATE char fr_shared_private_heap[FR_PRIVATE_HEAP_SIZE];

/* True on our own threads, and on one of the host's while it starts one. */
extern FR_PRIVATE __attribute__((tls_model("initial-exec"))) _Thread_local bool fr_shared_own_work;

static inline bool fr_is_private_block(const void *block)
{
	return FR_UNLIKELY((uintptr_t)block - (uintptr_t)fr_shared_private_heap <
			   FR_PRIVATE_HEAP_SIZE);
}

/* Zeroed, and aligned as malloc()'s are. NULL if there is no room. */
FR_PRIVATE void *fr_shared_private_alloc(size_t size);
FR_PRIVATE void fr_shared_private_free(void *block);
FR_PRIVATE size_t fr_shared_private_size(const void *block);

/* Gives the free pages back to the system. */
void fr_private_heap_trim(void);

/* Around a fork; the second in both processes. */
void fr_private_heap_lock(void);
void fr_private_heap_unlock(void);

#endif
