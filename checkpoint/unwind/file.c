/* checkpoint/unwind/file.c - see file.h.
 *
 * open(), pread() and close() are cancellation points, and a crash handler may run on a thread
 * that is being cancelled: hence syscall().
 */
#include "checkpoint/unwind/file.h"

#include "storage/hash.h"
#include "storage/hook.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

static uint64_t stamp_of(const struct stat *status)
{
	uint64_t facts[] = { status->st_dev, status->st_ino, (uint64_t)status->st_size,
			     (uint64_t)status->st_mtim.tv_sec, (uint64_t)status->st_mtim.tv_nsec };

	return fr_hash(facts, sizeof(facts)) | 1;
}

bool fr_file_open(struct fr_file *file, const char *path, bool follow)
{
	long flags = O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY | (follow ? 0 : O_NOFOLLOW);
	struct stat *status = &file->status;

	FR_HOOK("file-open");
	/* Look first, since merely opening a device or a FIFO has effects. */
	if (fstatat(AT_FDCWD, path, status, follow ? 0 : AT_SYMLINK_NOFOLLOW) ||
	    !S_ISREG(status->st_mode))
		return false;
	file->memory = NULL;
	file->fd = (int)syscall(SYS_openat, (long)AT_FDCWD, path, flags);
	if (file->fd < 0)
		return false;
	if (syscall(SYS_fstat, (long)file->fd, status) || !S_ISREG(status->st_mode)) {
		syscall(SYS_close, (long)file->fd);
		return false;
	}
	file->size = (uint64_t)status->st_size;
	file->stamp = stamp_of(status);
	return true;
}

bool fr_file_close(struct fr_file *file)
{
	struct stat status;
	bool unchanged;

	if (file->memory)
		return true;
	unchanged =
		!syscall(SYS_fstat, (long)file->fd, &status) && stamp_of(&status) == file->stamp;
	syscall(SYS_close, (long)file->fd);
	return unchanged;
}

bool fr_file_read(const struct fr_file *file, uint64_t offset, void *out, size_t size)
{
	long got;

	FR_HOOK("file-read");
	if (!fr_file_holds(file, offset, size))
		return false;
	if (file->memory) {
		memcpy(out, file->memory + offset, size);
		return true;
	}
	do
		got = syscall(SYS_pread64, (long)file->fd, out, size, offset);
	while (got < 0 && errno == EINTR);
	return got == (long)size;
}
