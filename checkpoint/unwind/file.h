/* checkpoint/unwind/file.h - reads a regular file that others may change or replace at any time.
 *
 * Threads: one fr_file belongs to one thread at a time.
 * Signals: safe, but errno is changed. No call is a cancellation point.
 *
 * The file is read and never mapped, so that its being cut short cannot raise SIGBUS.
 */
#ifndef FR_FILE_H
#define FR_FILE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/stat.h>

struct fr_file {
	int fd;
	const uint8_t *memory; /* Instead of fd, for the vDSO. */
	uint64_t size;
	uint64_t stamp; /* Never 0. Differs once the file has been changed or replaced. */
	struct stat status;
};

/* False for anything but a regular file, and unless `follow` for a symbolic link to one. */
bool fr_file_open(struct fr_file *file, const char *path, bool follow);

/* False if the file changed while it was open. */
bool fr_file_close(struct fr_file *file);

/* All of it or false. */
bool fr_file_read(const struct fr_file *file, uint64_t offset, void *out, size_t size);

static inline bool fr_file_holds(const struct fr_file *file, uint64_t offset, uint64_t size)
{
	return offset <= file->size && size <= file->size - offset;
}

#endif
