/* storage/memory.h - memory without malloc, whose lock a crashed thread may hold.
 *
 * Threads: any; one fr_bytes belongs to one thread at a time.
 * Signals: safe.
 */
#ifndef FR_MEMORY_H
#define FR_MEMORY_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define FR_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define FR_MIN(a, b) ((a) < (b) ? (a) : (b))
#define FR_MAX(a, b) ((a) > (b) ? (a) : (b))
#define FR_KIB ((size_t)1024)
#define FR_MIB (1024 * FR_KIB)

/* Zeroed whole pages, or NULL. */
void *fr_pages_alloc(size_t size);
void fr_pages_free(void *pages, size_t size);

/* The same; or, unless `fd` is negative, a shared mapping of that file's start. */
void *fr_pages_map(size_t size, int fd);

/* The pages at `place`, which the first caller allocates. NULL if that fails. */
void *fr_pages_once(void *_Atomic *place, size_t size);

/* Puts private zeros in place of whatever is mapped there. */
bool fr_pages_replace(void *pages, size_t size);

/* Makes the kernel provide these bytes of a mapped file now, and leaves their content alone. False
 * where a store would have raised SIGBUS, as on a full file system. */
bool fr_pages_reserve(void *start, size_t size);

/* Gives back the whole pages among these bytes. Their content is then undefined. */
void fr_pages_release(void *start, size_t size);

/* Set once the host has called mlockall(): new pages are then kept out of that lock. */
extern atomic_bool fr_pages_stay_unlocked;

/* A growing array of bytes; all zero is an empty one. Once growth has failed, later appends do
 * nothing, so that a writer need only look at `failed` when it is done. */
struct fr_bytes {
	uint8_t *data;
	size_t size;
	size_t capacity;
	bool failed;
};

uint8_t *fr_bytes_grow(struct fr_bytes *bytes, size_t more);

/* Room for `more` bytes at the end, or NULL. The caller adds what it used to `size`. */
static inline uint8_t *fr_bytes_room(struct fr_bytes *bytes, size_t more)
{
	if (bytes->capacity - bytes->size > more && !bytes->failed)
		return bytes->data + bytes->size;
	return fr_bytes_grow(bytes, more);
}

/* Returns where the copy is, until the next append, or NULL. */
void *fr_bytes_append(struct fr_bytes *bytes, const void *data, size_t size);

/* Empties it and forgets a failure, but keeps the memory. */
void fr_bytes_clear(struct fr_bytes *bytes);
void fr_bytes_free(struct fr_bytes *bytes);

#endif
