/* storage/memory.c - see memory.h. */
#include "storage/memory.h"

#include <string.h>
#include <sys/mman.h>

void *fr_pages_alloc(size_t size)
{
	void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	return pages == MAP_FAILED ? NULL : pages;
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
