/* repository/snapshot.c - see snapshot.h. */
#include "repository/snapshot.h"

#include "storage/buffer.h"

#include <errno.h>
#include <unistd.h>

/* Reads part of the file again: into the copy, or with `into` elsewhere. */
static int reread(int fd, const struct fr_arena *arena, void *part, size_t size, void *into)
{
	ssize_t got = fr_read_at(fd, into ? into : part, size,
				 (uint64_t)((uint8_t *)part - (uint8_t *)arena->header));

	return got < 0 ? (int)got : (size_t)got == size ? 0 : -EINVAL;
}

/* A buffer's length was read before its records are read again, so those are whole. Its word is
 * read a second time after that: if the buffer was stolen meanwhile, it is left out. */
static int settle_buffers(int fd, const struct fr_arena *arena)
{
	struct fr_handle handle;
	int err = 0;

	for (uint32_t unit = 0; !err && fr_buffer_next(arena, &unit, true, &handle);) {
		struct fr_buffer *buffer = fr_buffer_at(arena, handle.unit);
		uint64_t word = 0;

		err = reread(fd, arena, buffer, sizeof(*buffer), NULL);
		if (!err)
			err = reread(fd, arena, buffer->records,
				     FR_MIN((uint32_t)buffer->written,
					    fr_order_capacity(fr_buffer_order(handle.word))),
				     NULL);
		if (!err)
			err = reread(fd, arena, (void *)&arena->states[handle.unit], sizeof(word),
				     &word);
		if (fr_buffer_ticket(word) != fr_buffer_ticket(handle.word))
			arena->states[handle.unit] = FR_BUFFER_INSIDE;
	}
	return err;
}

/* All that records refer to lies before the states, and is read after the records. */
static int settle(int fd, const struct fr_arena *arena)
{
	struct fr_arena_header *header = arena->header;
	uint64_t before = header->commits, after = 0;
	int err = reread(fd, arena, (void *)arena->states, arena->units * sizeof(uint64_t), NULL);

	if (!err)
		err = settle_buffers(fd, arena);
	if (!err)
		err = reread(fd, arena, header,
			     (size_t)((uint8_t *)arena->states - (uint8_t *)header), NULL);
	if (!err)
		err = reread(fd, arena, (void *)&header->commits, sizeof(after), &after);
	return err || before == after ? err : -EAGAIN;
}

static int copy(int fd, struct fr_arena *arena)
{
	struct stat status;
	size_t size;
	void *memory;
	int err;

	if (fstat(fd, &status) != 0)
		return -errno;
	size = (size_t)status.st_size;
	if (size < FR_ARENA_MIN || size > FR_ARENA_MAX)
		return -EINVAL;
	memory = fr_pages_alloc(size);
	if (!memory)
		return -ENOMEM;
	*arena = (struct fr_arena){ .header = memory };
	err = reread(fd, arena, memory, sizeof(*arena->header), NULL);
	if (!err)
		err = fr_arena_open(arena, memory, size);
	if (!err)
		err = settle(fd, arena);
	if (err) {
		fr_pages_free(memory, size);
		*arena = (struct fr_arena){ 0 };
	}
	return err;
}

int fr_snapshot_take(const struct fr_folder *folder, struct fr_arena *arena)
{
	int fd = fr_folder_open_arena(folder, O_RDONLY), err;

	*arena = (struct fr_arena){ 0 };
	if (fd < 0)
		return fd == -EBADMSG || fd == -ELOOP ? -EINVAL : fd;
	err = copy(fd, arena);
	close(fd);
	return err;
}

void fr_snapshot_free(struct fr_arena *arena)
{
	fr_pages_free(arena->header, arena->size);
	*arena = (struct fr_arena){ 0 };
}
