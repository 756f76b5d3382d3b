/* storage/memory.c - see memory.h. */
#include "storage/memory.h"

#include "storage/seccomp.h"

#include <errno.h>
#include <linux/futex.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

atomic_bool fr_pages_stay_unlocked;

void *fr_pages_map(size_t size, int fd)
{
	bool unlock = atomic_load(&fr_pages_stay_unlocked) && !fr_seccomp_is_stricter();
	/* A locked mapping is filled at once, so it is unlocked while it is still small. */
	void *first = mmap(NULL, unlock ? 1 : size, PROT_READ | PROT_WRITE,
			   fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED, fd, 0);
	void *pages = first;

	if (unlock && first != MAP_FAILED) {
		munlock(first, 1);
		pages = mremap(first, 1, size, MREMAP_MAYMOVE);
		if (pages == MAP_FAILED)
			munmap(first, 1);
	}
	return pages == MAP_FAILED ? NULL : pages;
}

void *fr_pages_alloc(size_t size)
{
	return fr_pages_map(size, -1);
}

void *fr_pages_once(void *_Atomic *place, size_t size)
{
	void *pages = atomic_load(place), *mine = pages ? NULL : fr_pages_alloc(size);

	if (!mine || atomic_compare_exchange_strong(place, &pages, mine))
		return mine ? mine : pages;
	fr_pages_free(mine, size);
	return pages;
}

bool fr_pages_replace(void *pages, size_t size)
{
	return mmap(pages, size, PROT_READ | PROT_WRITE,
		    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1, 0) != MAP_FAILED;
}

/* The kernel adds 0 to a word of each page. Unlike madvise() and fallocate(), futex() is a call
 * that every emitting thread may make, on every kernel, and with no descriptor. */
bool fr_pages_reserve(void *start, size_t size)
{
	uintptr_t page = (uintptr_t)getpagesize(), end = (uintptr_t)start + size;
	uint32_t unused = 0;
	int saved = errno;
	bool good = true;

	for (uintptr_t at = (uintptr_t)start / page * page; at < end && good; at += page)
		good = syscall(SYS_futex, &unused, FUTEX_WAKE_OP_PRIVATE, 0, NULL, at,
			       FUTEX_OP(FUTEX_OP_ADD, 0, FUTEX_OP_CMP_EQ, 0)) >= 0 ||
		       errno != EFAULT;
	errno = saved;
	return good;
}

void fr_pages_release(void *start, size_t size)
{
	uintptr_t page = (uintptr_t)getpagesize();
	uintptr_t first = ((uintptr_t)start + page - 1) / page * page;
	uintptr_t end = ((uintptr_t)start + size) / page * page;

	/* The first is for a file's pages, and the second for private ones. */
	if (first < end && madvise((void *)first, end - first, MADV_REMOVE) != 0)
		madvise((void *)first, end - first, MADV_DONTNEED);
}

void fr_pages_free(void *pages, size_t size)
{
	if (pages)
		munmap(pages, size);
}

uint8_t *fr_bytes_grow(struct fr_bytes *bytes, size_t more)
{
	size_t capacity = FR_MAX(bytes->capacity, 16 * FR_KIB);
	uint8_t *data;

	if (bytes->failed || more > SIZE_MAX / 4 - bytes->size) {
		bytes->failed = true;
		return NULL;
	}
	while (capacity - bytes->size <= more)
		capacity *= 2;
	data = fr_pages_alloc(capacity);
	if (!data) {
		bytes->failed = true;
		return NULL;
	}
	if (bytes->size)
		memcpy(data, bytes->data, bytes->size);
	fr_pages_free(bytes->data, bytes->capacity);
	bytes->data = data;
	bytes->capacity = capacity;
	return data + bytes->size;
}

void *fr_bytes_append(struct fr_bytes *bytes, const void *data, size_t size)
{
	uint8_t *room = fr_bytes_room(bytes, size);

	if (room && size) {
		memcpy(room, data, size);
		bytes->size += size;
	}
	return room;
}

void fr_bytes_clear(struct fr_bytes *bytes)
{
	bytes->size = 0;
	bytes->failed = false;
}

void fr_bytes_free(struct fr_bytes *bytes)
{
	fr_pages_free(bytes->data, bytes->capacity);
	*bytes = (struct fr_bytes){ 0 };
}
