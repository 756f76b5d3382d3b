/* repository/whole_file.c - see whole_file.h. */
#include "repository/whole_file.h"

#include "repository/io.h"
#include "storage/clock.h"
#include "storage/hash.h"
#include "storage/text.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define PREFIX ".flightrec-"
#define NAME_DIGITS 8
#define NAME_TRIES 100

struct proc_name {
	char text[40];
};

/* Not /proc/self: the thread may have a descriptor table of its own. */
static struct proc_name proc_name_of(int fd)
{
	struct proc_name name;
	struct fr_text text = fr_text_in(name.text, sizeof(name.text));

	fr_text_add(&text, "/proc/thread-self/fd/");
	fr_text_add_number(&text, (uint64_t)fd, 10, 1);
	return name;
}

/* With its last slash. */
static size_t directory_length(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? (size_t)(slash + 1 - path) : 0;
}

static struct fr_text begin_in_directory(struct fr_whole_file *file)
{
	struct fr_text text = fr_text_in(file->temporary, sizeof(file->temporary));

	fr_text_add_bytes(&text, file->path, directory_length(file->path));
	return text;
}

static int create_as(struct fr_whole_file *file, const char *name)
{
	file->fd = open(name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	return file->fd < 0 ? -errno : 0;
}

static int link_as(struct fr_whole_file *file, const char *name)
{
	return linkat(AT_FDCWD, proc_name_of(file->fd).text, AT_FDCWD, name, AT_SYMLINK_FOLLOW)
		       ? -errno
		       : 0;
}

static int take_temporary_name(struct fr_whole_file *file,
			       int (*take)(struct fr_whole_file *, const char *))
{
	int err = -EEXIST;

	for (uint64_t i = 0; i < NAME_TRIES && err == -EEXIST; i++) {
		struct fr_text text = begin_in_directory(file);
		uint64_t random = fr_hash_mix((uint64_t)fr_now() + i, (uint64_t)gettid());

		fr_text_add(&text, PREFIX);
		fr_text_add_number(&text, (uint32_t)random, 16, NAME_DIGITS);
		err = take(file, file->temporary);
	}
	if (err)
		*file->temporary = '\0';
	return err;
}

static bool open_unnamed(struct fr_whole_file *file)
{
	struct fr_text directory = begin_in_directory(file);

	fr_text_add(&directory, ".");
	file->fd = open(directory.data, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
	*file->temporary = '\0';
	if (file->fd >= 0 && fr_exists_at(file->fd, proc_name_of(file->fd).text))
		return true;
	fr_whole_file_close(file);
	return false;
}

int fr_whole_file_open(struct fr_whole_file *file, const char *path, bool named)
{
	file->fd = -1;
	file->path = path;
	*file->temporary = '\0';
	if (directory_length(path) + sizeof(PREFIX) + NAME_DIGITS > sizeof(file->temporary))
		return -ENAMETOOLONG;
	return !named && open_unnamed(file) ? 0 : take_temporary_name(file, create_as);
}

/* Closing comes first, since NFS reports a failed write only then. */
static int rename_into_place(struct fr_whole_file *file)
{
	int err = close(file->fd) ? -errno : 0;

	file->fd = -1;
	if (!err && rename(file->temporary, file->path))
		err = -errno;
	if (!err)
		*file->temporary = '\0';
	return err;
}

int fr_whole_file_commit(struct fr_whole_file *file)
{
	int err = *file->temporary ? 0 : link_as(file, file->path);

	if (err == -EEXIST)
		err = take_temporary_name(file, link_as);
	if (*file->temporary)
		err = rename_into_place(file);
	fr_whole_file_close(file);
	return err;
}

void fr_whole_file_unlink(struct fr_whole_file *file)
{
	if (*file->temporary)
		unlink(file->temporary);
	*file->temporary = '\0';
}

void fr_whole_file_close(struct fr_whole_file *file)
{
	fr_whole_file_unlink(file);
	fr_close(file->fd);
	file->fd = -1;
}
