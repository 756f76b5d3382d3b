/* repository/salvage.c - see salvage.h. */
#include "repository/salvage.h"

#include "storage/hook.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#define BATCH_SIZE FR_MIB

static int write_batches(struct fr_drain *drain, int fd)
{
	int result;

	fr_drain_end_chunk(drain, drain->commit.wall_offset);
	fr_drain_begin(drain, true);
	while ((result = fr_drain_next(drain, BATCH_SIZE)) > 0) {
		result = fr_write_at(fd, drain->out.data, drain->out.size, drain->out_offset);
		if (result)
			return result;
		fr_drain_commit(drain);
	}
	if (result || !drain->commit.header.size)
		return result;
	drain->commit.header.state = 0;
	result = fr_chunk_write_header(fd, &drain->commit.header);
	return result ? result : 1;
}

int fr_salvage_tail(const struct fr_salvage *salvage, int fd)
{
	struct fr_drain *drain = fr_pages_alloc(sizeof(*drain));
	int result;

	if (!drain)
		return -ENOMEM;
	result = fr_drain_open(drain, salvage->arena, salvage->identity, salvage->mode,
			       salvage->demangle);
	drain->crash = salvage->crash;
	if (!result)
		result = write_batches(drain, fd);
	fr_drain_close(drain);
	fr_pages_free(drain, sizeof(*drain));
	return result;
}

/* A file with no committed length holds only events that are still in the arena. */
static int seal_open_chunk(const struct fr_folder *folder, const struct fr_commit *commit)
{
	struct fr_name name = fr_chunk_name(commit->chunk, FR_OPEN);
	int err = 0;

	for (int place = 0; place < FR_PLACES && !err; place++) {
		int dir = folder->dirs[place], fd;
		struct stat status;

		if (!fr_exists_at(dir, name.text))
			continue;
		if (!commit->header.size) {
			err = unlinkat(dir, name.text, 0) ? -errno : 0;
			continue;
		}
		fd = fr_open_file_at(dir, name.text, O_RDWR);
		/* A file that lost its end is left for repair; one with two names is not ours. */
		if (fd >= 0 && fstat(fd, &status) == 0 && status.st_nlink == 1 &&
		    (uint64_t)status.st_size >= commit->header.size)
			fr_chunk_seal(dir, fd, commit->chunk, &commit->header, false,
				      fr_modified_ns(&status));
		fr_close(fd);
	}
	return err;
}

static int add_tail(const struct fr_salvage *salvage, int dir, uint64_t number)
{
	struct fr_name partial = fr_chunk_name(number, FR_PARTIAL);
	int fd = fr_create_at(dir, partial.text, 0600);
	int result = fd < 0 ? fd : fr_salvage_tail(salvage, fd);

	if (result > 0 && salvage->mode == FR_DRAIN_SALVAGE)
		fr_set_modified(fd, fr_identity_steady_now(salvage->identity));
	fr_close(fd);
	FR_HOOK("salvage.written");
	if (result > 0 && renameat(dir, partial.text, dir, fr_chunk_name(number, FR_SEALED).text))
		result = -errno;
	if (result <= 0 && fd >= 0)
		unlinkat(dir, partial.text, 0);
	return result;
}

int fr_salvage_into(const struct fr_salvage *salvage, const struct fr_folder *folder,
		    enum fr_place best, uint64_t *last)
{
	struct fr_commit commit;
	uint64_t commits;
	int result;

	if (!fr_journal_read(salvage->arena, &commits, &commit))
		return -EBADMSG;
	*last = commit.chunk + (commit.header.size > 0);
	result = seal_open_chunk(folder, &commit);
	FR_HOOK("salvage.sealed");
	if (result || fr_chunk_exists(folder, *last, FR_SEALED))
		return result;
	result = add_tail(salvage, folder->dirs[best], *last);
	if (result < 0 &&
	    add_tail(salvage, folder->dirs[best == FR_HOME ? FR_SHADOW : FR_HOME], *last) > 0)
		result = 1;
	*last -= result <= 0;
	return FR_MIN(result, 0);
}
