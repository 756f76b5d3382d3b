/* repository/recover.c - see recover.h. */
#include "repository/recover.h"

#include "checkpoint/unwind/demangle.h"
#include "repository/dump.h"
#include "repository/index/index.h"
#include "repository/salvage.h"
#include "repository/snapshot.h"
#include "repository/store.h"
#include "storage/hook.h"

#include <errno.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

/* A younger recording of another service is left to its own next start. */
#define OTHERS_AFTER (60 * FR_SECOND)

struct job {
	const struct fr_recovery *recovery;
	int repository;
	struct fr_identity self; /* for this boot's and this mount namespace's ids */
	int count;
};

static int lock(int home, int64_t patience)
{
	for (int64_t deadline = fr_now() + patience; flock(home, LOCK_EX | LOCK_NB) != 0;
	     fr_sleep(2 * FR_MILLISECOND))
		if (errno != EWOULDBLOCK || fr_now() >= deadline)
			return -errno;
	return 0;
}

int fr_recover_arena(const struct fr_folder *folder, enum fr_place place,
		     struct fr_recovered *result)
{
	struct fr_arena arena;
	struct fr_salvage salvage = { &arena, result->identity, FR_DRAIN_SALVAGE_LATER, fr_demangle,
				      NULL };
	int err = fr_snapshot_take(folder, &arena);
	uint64_t last;

	if (err == -ENOENT)
		return 0;
	if (!err) {
		salvage.crash = fr_crash_read(&arena);
		if (salvage.crash)
			result->state = FR_CRASHED;
		else if (arena.header->has_exited)
			result->state = FR_STOPPED;
		err = fr_salvage_into(&salvage, folder, place, &last);
	}
	fr_snapshot_free(&arena);
	result->had_arena = !err;
	result->damaged = err == -EINVAL || err == -EBADMSG;
	return result->damaged ? 0 : err;
}

/* Returns 1 if the chunk is now in the home, 0 if nothing of it could be read. */
static int store(const struct fr_folder *folder, uint64_t number, struct fr_bytes *chunk,
		 bool *damaged)
{
	struct fr_chunk_file file;
	int64_t result = 0;

	/* A kill may have left it under two names. */
	while (result >= 0 && !fr_chunk_find(folder, number, FR_OPEN, &file)) {
		struct fr_name name = fr_chunk_name(number, file.stage);
		bool done = file.place == FR_HOME && file.stage == FR_STORED;
		bool spare =
			fr_exists_at(folder->dirs[FR_HOME], fr_chunk_name(number, FR_STORED).text);

		result = spare ? 0 : fr_chunk_load(&file, true, chunk);
		if (!spare && !result)
			result = fr_chunk_store(folder, number, &file, chunk, FR_HOME, 0600, false);
		close(file.fd);
		if (done)
			return 1;
		/* An open chunk is without a header until its first flush. */
		*damaged |= result == -EBADMSG && file.stage != FR_OPEN;
		if (result >= 0 || result == -EBADMSG)
			result = unlinkat(folder->dirs[file.place], name.text, 0) && errno != ENOENT
					 ? -errno
					 : 0;
	}
	return (int)result;
}

static int store_all(const struct fr_folder *folder, struct fr_recovered *result, uint64_t *last)
{
	struct fr_bytes numbers = { 0 }, chunk = { 0 };
	int stored;

	fr_chunk_numbers(folder, FR_OPEN, &numbers);
	stored = numbers.failed ? -ENOMEM : 0;
	for (size_t i = 0; i < numbers.size / sizeof(*last) && stored >= 0; i++) {
		uint64_t number = ((uint64_t *)numbers.data)[i];

		stored = store(folder, number, &chunk, &result->damaged);
		if (stored > 0)
			*last = number;
	}
	fr_bytes_free(&numbers);
	fr_bytes_free(&chunk);
	return FR_MIN(stored, 0);
}

/* The crash handler removes the arena only once its dump is complete. */
static int settle_crash(const struct job *job, const struct fr_folder *folder,
			struct fr_recovered *result, uint64_t last)
{
	struct fr_name name = fr_dump_name("crash", result->identity->id, 0);
	struct fr_history history = { last, FR_CRASH_HISTORY, FR_CRASH_HISTORY_BYTES };
	bool due = result->state == FR_CRASHED;
	int dumps = due ? fr_make_dir_at(job->repository, FR_DUMPS_DIR, 0700)
			: fr_open_dir_at(job->repository, FR_DUMPS_DIR);
	int err = due ? fr_dump_save(folder, &history, dumps, name.text, 0) : 0;

	if (fr_exists_at(dumps, name.text))
		result->state = FR_CRASHED;
	fr_close(dumps);
	/* The events are safe in the chunks, so only a passing failure is worth a second try. */
	return err == -ENOSPC || err == -ENOMEM || err == -EIO || err == -EMFILE ? err : 0;
}

static void remove_leftovers(int home)
{
	struct fr_listing listing;
	const char *name;
	uint64_t number;

	for (fr_listing_open(&listing, home); (name = fr_listing_next(&listing));)
		if (fr_chunk_parse_name(name, &number) == FR_PARTIAL ||
		    !strcmp(name, FR_CONTROL_FILE) || !strcmp(name, FR_ARENA_FILE))
			unlinkat(home, name, 0);
}

static int mark(const struct job *job, const struct fr_found *found, int home, enum fr_state state)
{
	struct fr_identity identity = found->identity;

	if (found->known && fr_identity_end(home, state) == 0)
		return 0;
	if (!found->known) {
		/* The index takes the rest from the chunks. */
		memcpy(identity.magic, job->self.magic, sizeof(identity.magic));
		identity.version = job->self.version;
		unlinkat(home, fr_state_names[FR_LIVE], 0);
	}
	return fr_identity_write(home, &identity, state);
}

static int finish(const struct job *job, const struct fr_found *found,
		  const struct fr_folder *folder, struct fr_recovered *result)
{
	const struct fr_identity *identity = &found->identity;
	int home = folder->dirs[FR_HOME], err = 0;
	uint64_t last = 0;

	result->state = found->state == FR_LIVE ? FR_UNCLEAN : FR_STOPPED;
	if (found->state == FR_LIVE)
		err = fr_recover_arena(folder, FR_HOME, result);
	FR_HOOK("recover.salvaged");
	/* Its events are in chunks, even if the disk is too full for the rest. */
	if (result->had_arena && result->state != FR_CRASHED)
		unlinkat(folder->dirs[FR_SHADOW], FR_ARENA_FILE, 0);
	if (!err)
		err = store_all(folder, result, &last);
	if (!err)
		err = settle_crash(job, folder, result, last);
	FR_HOOK("recover.stored");
	result->empty = !err && !last;
	if (!err && last)
		err = mark(job, found, home, result->state);
	if (err)
		return err;
	FR_HOOK("recover.marked");
	if (folder->dirs[FR_SHADOW] >= 0)
		fr_shadow_remove(identity->arenas, identity->id, folder->dirs[FR_SHADOW]);
	(last ? remove_leftovers : fr_empty_dir)(home);
	/* The index is never synced, so a machine that went down may have torn it. */
	if (found->known && strcmp(identity->boot_id, job->self.boot_id) != 0)
		fr_index_remove(job->repository);
	return 0;
}

/* Under the lock, since another process may have done it all meanwhile. */
static bool is_still_due(const struct fr_found *found, const struct fr_folder *folder)
{
	struct fr_found now;
	struct stat status;

	for (int place = 0; place < FR_PLACES; place++) {
		if (folder->dirs[place] < 0)
			continue;
		fr_survey_one(folder->dirs[place], found->identity.id, (enum fr_place)place, &now);
		if (now.known && now.alive)
			return false;
		if (place == (int)found->place &&
		    (now.state >= FR_STOPPED || now.known != found->known ||
		     fstat(folder->dirs[place], &status) != 0 || !status.st_nlink))
			return false;
	}
	return true;
}

static void recover_one(struct job *job, const struct fr_found *found, int parent, int home)
{
	const struct fr_identity *identity = &found->identity;
	struct fr_folder folder = { { fr_shadow_open(identity->arenas, identity->id, 0), home } };
	struct fr_recovered result = { .identity = identity };

	/* A shadow that is there but cannot be opened just now must not be taken for a missing one.
	 */
	if (folder.dirs[FR_SHADOW] == -EMFILE || folder.dirs[FR_SHADOW] == -ENFILE)
		return;
	result.err = home < 0 ? home : lock(home, job->recovery->patience);
	if (!result.err && faccessat(home, ".", W_OK, AT_EACCESS) != 0)
		result.err = -errno;
	if (result.err || is_still_due(found, &folder)) {
		if (!result.err)
			result.err = finish(job, found, &folder, &result);
		job->count += !result.err;
		if (job->recovery->report)
			job->recovery->report(job->recovery->context, &result);
	}
	if (home >= 0) {
		/* Fails, as it should, unless nothing is left. */
		unlinkat(parent, identity->id, AT_REMOVEDIR);
		flock(home, LOCK_UN);
	}
	fr_close(folder.dirs[FR_SHADOW]);
}

static void visit_home(void *context, const struct fr_found *found, int parent, int dir)
{
	if (!found->alive && !found->foreign && found->state < FR_STOPPED)
		recover_one(context, found, parent, dir);
}

/* Nobody will ever ask for a recording whose repository was deleted. */
static bool is_orphan(const struct job *job, const struct fr_found *found)
{
	if (!found->known)
		return true;
	return !found->identity.memory_only && job->self.mount_namespace &&
	       found->identity.mount_namespace == job->self.mount_namespace &&
	       access(found->identity.repository, F_OK) != 0 && errno == ENOENT;
}

static void recover_other(const struct job *job, const struct fr_found *found)
{
	const struct fr_identity *identity = &found->identity;
	struct fr_recovery recovery = { .path = identity->repository, .arenas = identity->arenas };
	int repository;

	if (!job->recovery->also_others || identity->mount_namespace != job->self.mount_namespace ||
	    job->self.start_boot_ns - identity->start_boot_ns < OTHERS_AFTER)
		return;
	repository = open(identity->repository, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (repository >= 0 || errno == ENOENT)
		fr_recover(repository, &recovery);
	fr_close(repository);
}

/* Anyone may put a directory beside the arenas. It counts only if it is our own, or if a home in
 * the repository leads to it. */
static void visit_shadow(void *context, const struct fr_found *found, int parent, int dir)
{
	struct job *job = context;
	struct stat status;
	bool ours = fstat(dir, &status) == 0 && status.st_uid == geteuid();
	int home;

	(void)parent;
	if (found->alive || found->foreign)
		return;
	if (!fr_found_belongs_to(found, job->repository, job->recovery->path)) {
		if (ours && is_orphan(job, found))
			fr_shadow_remove(found->identity.arenas, found->identity.id, dir);
		else if (ours)
			recover_other(job, found);
		return;
	}
	home = fr_home_open(job->repository, found->identity.id);
	if (home == -ENOENT && !ours)
		return;
	if (home == -ENOENT && job->repository < 0)
		job->repository = fr_make_path(job->recovery->path);
	if (home == -ENOENT)
		home = fr_make_dir_at(job->repository, found->identity.id, 0700);
	recover_one(job, found, job->repository, home);
	fr_close(home);
}

int fr_recover(int repository, const struct fr_recovery *recovery)
{
	struct job job = { .recovery = recovery, .repository = repository };

	fr_identity_stamp(&job.self, 0);
	/* Shadows first: one knows where it is even if its process saw another path. */
	fr_survey_shadows(FR_DEFAULT_ARENAS, visit_shadow, &job);
	if (recovery->arenas && strcmp(recovery->arenas, FR_DEFAULT_ARENAS) != 0)
		fr_survey_shadows(recovery->arenas, visit_shadow, &job);
	fr_survey_homes(job.repository, visit_home, &job);
	if (job.repository != repository)
		fr_close(job.repository);
	return job.count;
}
