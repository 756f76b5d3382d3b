/* repository/spool.c - see spool.h. */
#include "repository/spool.h"

#include "storage/hook.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

/* Of records. Small enough for a batch to stay in the processor's cache. */
#define BATCH_SIZE (512 * FR_KIB)

int fr_spool_open(struct fr_spool *spool, const struct fr_site *site, fr_demangler *demangle)
{
	spool->site = site;
	spool->fd = -1;
	return fr_drain_open(&spool->drain, &site->arena, &site->identity, FR_DRAIN_LIVE, demangle);
}

void fr_spool_close(struct fr_spool *spool)
{
	fr_close(spool->fd);
	fr_drain_close(&spool->drain);
}

static bool is_frozen(struct fr_spool *spool)
{
	return atomic_load(&spool->frozen);
}

static int create_in(const struct fr_spool *spool, enum fr_place place)
{
	int dir = fr_site_open(spool->site, (enum fr_dir)place);
	int fd = fr_create_at(dir, fr_chunk_name(spool->drain.commit.chunk, FR_OPEN).text,
			      fr_site_file_mode(spool->site));

	fr_close(dir);
	return fd;
}

static int create(struct fr_spool *spool)
{
	int error = atomic_load_explicit(&spool->disk_error, memory_order_relaxed), fd;

	spool->place = error ? FR_SHADOW : FR_HOME;
	fd = create_in(spool, spool->place);
	if (fd < 0 && error < 0) {
		/* Without a shadow, a disk that is known to be bad is still the only hope. */
		spool->place = FR_HOME;
		fd = create_in(spool, FR_HOME);
	}
	spool->fd = FR_MAX(fd, -1);
	spool->opened = fr_now();
	return FR_MIN(fd, 0);
}

/* A cleaner removed the open chunk, whose bytes are still ours through the descriptor. */
static int restore(struct fr_spool *spool)
{
	int old = spool->fd, err = create(spool);

	if (err && spool->place == FR_HOME) {
		spool->place = FR_SHADOW;
		spool->fd = create_in(spool, FR_SHADOW);
		err = FR_MIN(spool->fd, 0);
	}
	if (!err)
		err = fr_copy_file(old, spool->fd, spool->drain.commit.header.size);
	close(old);
	return err;
}

static bool was_removed(const struct fr_spool *spool)
{
	struct stat status;

	return spool->fd >= 0 && fstat(spool->fd, &status) == 0 && !status.st_nlink;
}

void fr_spool_seal(struct fr_spool *spool, bool final, int64_t wall_offset)
{
	struct fr_commit *commit = &spool->drain.commit;
	uint64_t number = commit->chunk;
	int64_t size = (int64_t)commit->header.size;
	bool any = size > 0;
	int dir;

	if (is_frozen(spool))
		return;
	if (any && was_removed(spool))
		restore(spool);
	dir = spool->fd < 0 ? -1 : fr_site_open(spool->site, (enum fr_dir)spool->place);
	if (any && spool->fd >= 0) {
		/* If this fails the chunk stays "open", and is stored from there all the same. */
		fr_chunk_seal(dir, spool->fd, number, &commit->header, final,
			      fr_identity_steady_now(&spool->site->identity));
	} else if (dir >= 0) {
		unlinkat(dir, fr_chunk_name(number, FR_OPEN).text, 0);
	}
	fr_close(dir);
	fr_close(spool->fd);
	spool->fd = -1;
	FR_HOOK("spool.sealed");
	fr_drain_end_chunk(&spool->drain, wall_offset);
	atomic_fetch_add(&spool->backlog, size);
	if (any)
		atomic_store_explicit(&spool->sealed, number, memory_order_release);
}

static int write_batch(struct fr_spool *spool)
{
	struct fr_drain *drain = &spool->drain;
	int err = spool->fd < 0 ? create(spool) : 0;

	FR_HOOK("spool.writing");
	if (!err && !is_frozen(spool))
		err = fr_write_at(spool->fd, drain->out.data, drain->out.size, drain->out_offset);
	FR_HOOK("spool.written");
	if (err || is_frozen(spool)) {
		fr_drain_abandon(drain);
		return err ? err : -ECANCELED;
	}
	fr_drain_commit(drain);
	fr_chunk_write_header(spool->fd, &drain->header);
	return 0;
}

static int drain_pass(struct fr_spool *spool, bool everything, bool *disk_failed)
{
	struct fr_drain *drain = &spool->drain;
	const struct fr_commit *commit = &drain->commit;

	fr_drain_begin(drain, everything);
	while (!is_frozen(spool)) {
		uint64_t room = spool->chunk_size - FR_MIN(commit->header.size, spool->chunk_size);
		int result = fr_drain_next(drain, FR_MIN(BATCH_SIZE, room + 1));

		if (result <= 0)
			return result;
		result = write_batch(spool);
		*disk_failed = result && result != -ECANCELED && spool->place == FR_HOME;
		if (result)
			return result;
		if (commit->header.size >= spool->chunk_size)
			fr_spool_seal(spool, false, commit->wall_offset);
	}
	return -ECANCELED;
}

int fr_spool_flush(struct fr_spool *spool, bool everything)
{
	for (bool retried = false;; retried = true) {
		bool disk_failed = false;
		int err = drain_pass(spool, everything, &disk_failed), none = 0;

		if (!err)
			return 0;
		fr_spool_seal(spool, false, spool->drain.commit.wall_offset);
		if (!disk_failed || retried)
			return err;
		atomic_compare_exchange_strong_explicit(&spool->disk_error, &none, err,
							memory_order_relaxed, memory_order_relaxed);
	}
}
