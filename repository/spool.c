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

static void remove_from(const struct fr_spool *spool, enum fr_place place)
{
	int dir = fr_site_open(spool->site, (enum fr_dir)place);

	if (dir >= 0)
		unlinkat(dir, fr_chunk_name(spool->drain.commit.chunk, FR_OPEN).text, 0);
	fr_close(dir);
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

/* Copies the open chunk, whose bytes are ours through the descriptor whatever became of the file.
 */
static int move_to(struct fr_spool *spool, enum fr_place place)
{
	int fd = create_in(spool, place);
	int err = fd < 0 ? fd : fr_copy_file(spool->fd, fd, spool->drain.commit.header.size);

	if (!err)
		err = fr_chunk_write_header(fd, &spool->drain.commit.header);
	if (err) {
		fr_close(fd);
		if (fd >= 0)
			remove_from(spool, place);
		return err;
	}
	if (place != spool->place)
		remove_from(spool, spool->place);
	close(spool->fd);
	spool->fd = fd;
	spool->place = place;
	return 0;
}

static int finish_file(const struct fr_spool *spool, bool final)
{
	const struct fr_commit *commit = &spool->drain.commit;
	int dir = fr_site_open(spool->site, (enum fr_dir)spool->place);
	int err = fr_chunk_seal(dir, spool->fd, commit->chunk, &commit->header, final,
				fr_identity_steady_now(&spool->site->identity));

	fr_close(dir);
	return err;
}

int fr_spool_put_back(struct fr_spool *spool)
{
	struct stat status;

	return spool->fd >= 0 && fstat(spool->fd, &status) == 0 && !status.st_nlink
		       ? move_to(spool, spool->place)
		       : 0;
}

/* The chunk goes elsewhere if a cleaner has removed it, or if its disk takes no more writes. */
static int seal_file(struct fr_spool *spool, bool final)
{
	enum fr_place other = spool->place == FR_HOME ? FR_SHADOW : FR_HOME;
	int err = fr_spool_put_back(spool);

	if (!err)
		err = finish_file(spool, final);
	if (err && !spool->site->identity.memory_only && move_to(spool, other) == 0)
		err = finish_file(spool, final);
	return err;
}

int fr_spool_seal(struct fr_spool *spool, bool final, int64_t wall_offset)
{
	struct fr_commit *commit = &spool->drain.commit;
	uint64_t number = commit->chunk;
	int64_t size = (int64_t)commit->header.size;
	int err = is_frozen(spool) ? -ECANCELED : size ? seal_file(spool, final) : 0;

	/* Until its header is on file, only the commit record knows the chunk's length. */
	spool->must_seal = err != 0;
	if (err)
		return err;
	if (!size && spool->fd >= 0)
		remove_from(spool, spool->place);
	fr_close(spool->fd);
	spool->fd = -1;
	FR_HOOK("spool.sealed");
	fr_drain_end_chunk(&spool->drain, wall_offset);
	atomic_fetch_add(&spool->backlog, size);
	atomic_store(&spool->open_size, 0);
	/* Release [sealed], pairs with the keeper's store_backlog(): the file is finished. */
	if (size)
		atomic_store_explicit(&spool->sealed, number, memory_order_release);
	return 0;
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
	atomic_fetch_add(&spool->written, drain->out.size);
	atomic_store(&spool->open_size, drain->header.size);
	return 0;
}

static int drain_pass(struct fr_spool *spool, enum fr_flush flush, bool *disk_failed)
{
	struct fr_drain *drain = &spool->drain;
	const struct fr_commit *commit = &drain->commit;

	fr_drain_begin(drain, flush != FR_FLUSH_FULL);
	while (!is_frozen(spool)) {
		int result = spool->must_seal || commit->header.size >= spool->chunk_size
				     ? fr_spool_seal(spool, false, commit->wall_offset)
				     : 0;

		if (!result && flush != FR_FLUSH_FORCED &&
		    atomic_load(&spool->written) >= atomic_load(&spool->allowed))
			return -EAGAIN;
		if (!result)
			result = fr_drain_next(
				drain, FR_MIN(BATCH_SIZE, spool->chunk_size - commit->header.size));
		if (result <= 0)
			return result;
		result = write_batch(spool);
		*disk_failed = result && result != -ECANCELED && spool->place == FR_HOME;
		if (result)
			return result;
	}
	return -ECANCELED;
}

int fr_spool_flush(struct fr_spool *spool, enum fr_flush flush)
{
	for (bool retried = false;; retried = true) {
		bool disk_failed = false;
		int err = drain_pass(spool, flush, &disk_failed), none = 0;

		if (!err || (err == -EAGAIN && !disk_failed))
			return err;
		fr_spool_seal(spool, false, spool->drain.commit.wall_offset);
		if (!disk_failed || retried)
			return err;
		atomic_compare_exchange_strong_explicit(&spool->disk_error, &none, err,
							memory_order_relaxed, memory_order_relaxed);
	}
}

void fr_spool_make_home(struct fr_spool *spool, struct fr_site *site)
{
	if (!site->identity.memory_only && !site->proofs[FR_HOME] && !site->errors[FR_HOME])
		fr_site_make_home(site);
	if (site->errors[FR_HOME])
		atomic_store(&spool->disk_error, site->errors[FR_HOME]);
}
