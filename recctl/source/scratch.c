/* recctl/source/scratch.c - see scratch.h. */
#include "recctl/source/scratch.h"

#include "repository/io.h"
#include "repository/whole_file.h"
#include "storage/error.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static const char *directory(void)
{
	const char *chosen = getenv("TMPDIR");

	return chosen && *chosen ? chosen : "/var/tmp";
}

static int fail(int err)
{
	return fr_fail_errno(err, "cannot use a temporary file in %s (TMPDIR chooses the place)",
			     directory());
}

int scratch_append(struct scratch *scratch, const void *data, size_t size)
{
	struct fr_whole_file file;
	char path[PATH_MAX + 1];
	int err;

	if (!size)
		return 0;
	if (!scratch->size) {
		snprintf(path, sizeof(path), "%s/", directory());
		err = fr_whole_file_open(&file, path, false);
		if (err)
			return fail(err);
		fr_whole_file_unlink(&file);
		scratch->fd = file.fd;
	}
	err = fr_write_at(scratch->fd, data, size, scratch->size);
	scratch->size += size;
	return err ? fail(err) : 0;
}

int scratch_read(const struct scratch *scratch, void *into, size_t size, uint64_t offset)
{
	ssize_t got = fr_read_at(scratch->fd, into, size, offset);

	return got == (ssize_t)size ? 0 : fail(got < 0 ? (int)got : -EIO);
}

void scratch_close(struct scratch *scratch)
{
	if (scratch->size)
		close(scratch->fd);
	*scratch = (struct scratch){ 0 };
}
