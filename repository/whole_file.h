/* repository/whole_file.h - a file that appears whole under its name, or not at all.
 *
 * It is written without a name, so that a kill leaves nothing. Where the file system lacks
 * O_TMPFILE or /proc is gone, it has a hidden temporary name instead. So it has for the instant
 * in which it replaces an older file, since Linux cannot link over one.
 *
 * Threads: any; one file belongs to one thread, whose descriptor table it is in.
 * Signals: safe.
 */
#ifndef FR_WHOLE_FILE_H
#define FR_WHOLE_FILE_H

#include <limits.h>
#include <stdbool.h>

struct fr_whole_file {
	int fd; /* for reading and writing; -1 once closed */
	const char *path;
	char temporary[PATH_MAX]; /* or "" while it has no name */
};

/* Makes an empty file of mode 0600. `path` must outlive it. With `named` it takes the temporary
 * name in any case, and linkat() is never called, which a seccomp filter may forbid. Returns 0,
 * or a negative errno with the file closed. */
int fr_whole_file_open(struct fr_whole_file *file, const char *path, bool named);

/* Puts it under its name, in place of any older file, and closes it. Returns 0, or a negative
 * errno with the file discarded. */
int fr_whole_file_commit(struct fr_whole_file *file);

/* Removes the temporary name. The descriptor stays good, but the file cannot be committed. */
void fr_whole_file_unlink(struct fr_whole_file *file);

/* Discards what was not committed. May be repeated. */
void fr_whole_file_close(struct fr_whole_file *file);

#endif
