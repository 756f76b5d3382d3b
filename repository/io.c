/* repository/io.c - see io.h. */
#include "repository/io.h"

#include "storage/clock.h"
#include "storage/memory.h"
#include "storage/text.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#define COPY_SIZE (256 * FR_KIB)

/* A directory that could not be opened holds nothing, unless that was for want of a descriptor. */
static int open_at(int dir, const char *name, int flags, mode_t mode)
{
	int fd = dir < 0 ? -1 : openat(dir, name, flags | O_CLOEXEC | O_NOFOLLOW, mode);

	if (dir < 0)
		return dir == -EMFILE || dir == -ENFILE ? dir : -ENOENT;
	return fd >= 0 ? fd : -errno;
}

int fr_open_dir_at(int dir, const char *name)
{
	return open_at(dir, name, O_RDONLY | O_DIRECTORY, 0);
}

int fr_make_dir_at(int dir, const char *name, mode_t mode)
{
	bool made = dir >= 0 && mkdirat(dir, name, 0700) == 0;
	int err = made || errno == EEXIST ? 0 : -errno, fd = fr_open_dir_at(dir, name);

	if (dir < 0)
		return dir;
	if (made && fd >= 0)
		fchmod(fd, mode);
	return fd < 0 && err ? err : fd;
}

int fr_make_path(const char *path)
{
	char part[PATH_MAX];
	struct fr_text text = fr_text_in(part, sizeof(part));
	int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (fd >= 0 || errno != ENOENT)
		return fd >= 0 ? fd : -errno;
	while (path[text.length] && text.length < sizeof(part) - 1) {
		const char *rest = path + text.length;

		fr_text_add_bytes(&text, rest, 1 + strcspn(rest + 1, "/"));
		if (mkdir(part, 0700) != 0 && errno != EEXIST) {
			int err = -errno;

			/* A read-only parent gives its own error even for what exists. */
			if (access(part, F_OK) != 0)
				return err;
		}
	}
	fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	return fd >= 0 ? fd : -errno;
}

int fr_open_file_at(int dir, const char *name, int flags)
{
	int fd = open_at(dir, name, flags | O_NONBLOCK | O_NOCTTY, 0);
	struct stat status;

	if (fd < 0 || (fstat(fd, &status) == 0 && S_ISREG(status.st_mode)))
		return fd;
	close(fd);
	return -EBADMSG;
}

int fr_create_at(int dir, const char *name, mode_t mode)
{
	int fd = open_at(dir, name, O_RDWR | O_CREAT | O_EXCL, 0600);

	if (fd == -EEXIST && unlinkat(dir, name, 0) == 0)
		fd = open_at(dir, name, O_RDWR | O_CREAT | O_EXCL, 0600);
	if (fd >= 0 && mode != 0600)
		fchmod(fd, mode);
	return dir < 0 ? dir : fd;
}

bool fr_exists_at(int dir, const char *name)
{
	struct stat status;

	return dir >= 0 && fstatat(dir, name, &status, AT_SYMLINK_NOFOLLOW) == 0;
}

bool fr_may_write(size_t size)
{
	struct rlimit limit;

	return getrlimit(RLIMIT_FSIZE, &limit) != 0 || limit.rlim_cur >= size;
}

ssize_t fr_read_at(int fd, void *data, size_t size, uint64_t offset)
{
	size_t done = 0;

	while (done < size) {
		ssize_t got = pread(fd, (char *)data + done, size - done, (off_t)(offset + done));

		if (got < 0 && errno != EINTR)
			return -errno;
		if (got == 0)
			break;
		done += (size_t)FR_MAX(got, 0);
	}
	return (ssize_t)done;
}

int fr_write_at(int fd, const void *data, size_t size, uint64_t offset)
{
	for (size_t done = 0; done < size;) {
		ssize_t put =
			pwrite(fd, (const char *)data + done, size - done, (off_t)(offset + done));

		if (put == 0 || (put < 0 && errno != EINTR))
			return put ? -errno : -EIO;
		done += (size_t)FR_MAX(put, 0);
	}
	return 0;
}

int fr_copy_file(int from, int to, uint64_t size)
{
	void *room = fr_pages_alloc(COPY_SIZE);
	int err = room ? 0 : -ENOMEM;

	for (uint64_t done = 0; done < size && !err; done += COPY_SIZE) {
		size_t part = FR_MIN(size - done, COPY_SIZE);
		ssize_t got = fr_read_at(from, room, part, done);

		if (got == (ssize_t)part)
			err = fr_write_at(to, room, part, done);
		else
			err = got < 0 ? (int)got : -EBADMSG;
	}
	fr_pages_free(room, COPY_SIZE);
	return err;
}

void fr_close(int fd)
{
	if (fd >= 0)
		close(fd);
}

int64_t fr_modified_ns(const struct stat *status)
{
	return (int64_t)((uint64_t)status->st_mtim.tv_sec * FR_SECOND +
			 (uint64_t)status->st_mtim.tv_nsec);
}

void fr_set_modified(int fd, int64_t ns)
{
	struct timespec times[2] = { { .tv_nsec = UTIME_OMIT }, fr_timespec(ns) };

	futimens(fd, times);
}

void fr_listing_open(struct fr_listing *listing, int dir)
{
	listing->fd = fr_open_dir_at(dir, ".");
	listing->at = listing->size = 0;
}

const char *fr_listing_next(struct fr_listing *listing)
{
	while (listing->fd >= 0) {
		const struct dirent64 *entry = (const void *)(listing->entries + listing->at);

		if (listing->at == listing->size) {
			ssize_t got =
				getdents64(listing->fd, listing->entries, sizeof(listing->entries));

			listing->at = 0;
			listing->size = (size_t)FR_MAX(got, 0);
			if (got <= 0)
				fr_listing_close(listing);
			continue;
		}
		listing->at += entry->d_reclen;
		if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
			return entry->d_name;
	}
	return NULL;
}

void fr_listing_close(struct fr_listing *listing)
{
	fr_close(listing->fd);
	listing->fd = -1;
}

void fr_empty_dir(int dir)
{
	struct fr_listing listing;
	const char *name;

	for (fr_listing_open(&listing, dir); (name = fr_listing_next(&listing));)
		unlinkat(dir, name, 0);
}
