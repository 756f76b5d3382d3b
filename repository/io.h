/* repository/io.h - file access below an open directory that follows no symbolic link.
 *
 * Others may write to a repository that root reads, so names in it are never trusted to be what
 * they should. Each function returns a negative errno on failure.
 *
 * Threads: any.
 * Signals: safe.
 */
#ifndef FR_IO_H
#define FR_IO_H

#include <dirent.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/stat.h>
#include <sys/types.h>

int fr_open_dir_at(int dir, const char *name);

/* Makes the directory, with exactly this mode, unless it is there; then opens it. */
int fr_make_dir_at(int dir, const char *name, mode_t mode);

/* Like mkdir -p, owner-only. The path is the user's own, so links in it are followed. */
int fr_make_path(const char *path);

/* Opens a regular file, and never blocks on a FIFO in its place. */
int fr_open_file_at(int dir, const char *name, int flags);

/* A new file for reading and writing, with exactly this mode, in place of any old one. */
int fr_create_at(int dir, const char *name, mode_t mode);

bool fr_exists_at(int dir, const char *name);

/* For a thread of the host: going over the limit on a file's size would send it SIGXFSZ. */
bool fr_may_write(size_t size);

/* Less than `size` only at the end of the file. */
ssize_t fr_read_at(int fd, void *data, size_t size, uint64_t offset);
int fr_write_at(int fd, const void *data, size_t size, uint64_t offset);
int fr_copy_file(int from, int to, uint64_t size);

/* Ignores a negative descriptor. */
void fr_close(int fd);

int64_t fr_modified_ns(const struct stat *status);
void fr_set_modified(int fd, int64_t ns);

/* Lists a directory without malloc, and without moving the given descriptor's position. */
struct fr_listing {
	int fd;
	size_t at;
	size_t size;
	_Alignas(struct dirent64) char entries[8192];
};

void fr_listing_open(struct fr_listing *listing, int dir);
/* NULL at the end, which also closes the listing. Leaves out "." and "..". */
const char *fr_listing_next(struct fr_listing *listing);
void fr_listing_close(struct fr_listing *listing);

/* Removes the files in a directory, but not what is in directories below it. */
void fr_empty_dir(int dir);

#endif
