/* recorder/api_dump.c - frec_dump().
 *
 * The copying runs on a thread of its own, outside every lock. That thread takes no signal, so a
 * limit on file size is an error and not the host's death, and the caller's stack may be small.
 *
 * Threads: any.
 * Signals: not safe.
 */
#include "profiler/profiler.h"
#include "recorder/service.h"
#include "recorder/threads.h"
#include "repository/whole_file.h"
#include "storage/error.h"
#include "storage/seccomp.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#define SEAL_PATIENCE (10 * FR_SECOND)

struct job {
	struct fr_folder folder;
	struct fr_history history;
	const char *path;
	int err;
};

static void *copy(void *argument)
{
	struct job *job = argument;
	struct fr_whole_file file;

	fr_thread_begin("frec-dump");
	fr_profiler_enter(true);
	fr_thread_end();
	/* Named, since a seccomp filter need not allow linkat(). */
	job->err = fr_whole_file_open(&file, job->path, fr_seccomp_is_stricter());
	if (!job->err)
		job->err = fr_dump_write(&job->folder, &job->history, file.fd);
	if (!job->err)
		job->err = fr_whole_file_commit(&file);
	fr_whole_file_close(&file);
	return NULL;
}

static int seal_and_pin(struct fr_recorder *recorder, struct job *job)
{
	int err = fr_dormant_wake(recorder);

	if (err)
		return err;
	err = fr_errand_run(&recorder->errands[FR_ERRAND_SEAL], SEAL_PATIENCE);
	if (err == -ETIMEDOUT)
		return fr_fail(err, "the recorder thread does not answer");
	if (err)
		return fr_fail_errno(err, "the latest events cannot be stored");
	job->history.last = atomic_load(&recorder->spool.sealed);
	job->folder = fr_site_folder(&recorder->site);
	fr_folder_pin(&job->folder);
	return 0;
}

int frec_dump(const char *path)
{
	struct job job = { { { -1, -1 } }, { 0, INT64_MAX, UINT64_MAX }, path, 0 };
	struct fr_recorder *recorder;
	struct stat status;
	pthread_t thread;
	int state, err;

	if (!path || !*path)
		return fr_fail(-EINVAL, "frec_dump needs the name of a file");
	if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
		return fr_fail(-EINVAL, "cannot write %s: it is there, and not a regular file",
			       path);
	err = fr_service_enter(&state, &recorder);
	if (err)
		return err;
	err = seal_and_pin(recorder, &job);
	fr_service_leave(PTHREAD_CANCEL_DISABLE);
	if (!err) {
		err = fr_thread_start(&thread, copy, &job);
		if (!err && fr_thread_join(thread) == 0)
			err = job.err;
		if (err)
			fr_fail_errno(err, "cannot write %s", path);
	}
	/* Not left to close(): a child forked meanwhile shares the descriptor. */
	fr_folder_unpin(&job.folder);
	fr_folder_close(&job.folder);
	pthread_setcancelstate(state, NULL);
	return err;
}
