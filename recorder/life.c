/* recorder/life.c - see recorder.h. Starts a recording's threads, and ends them in order. */
#include "checkpoint/unwind/demangle.h"
#include "profiler/proc.h"
#include "recorder/loop.h"
#include "recorder/threads.h"
#include "storage/error.h"
#include "storage/hook.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* So many tickets ahead that every later errand finds itself done. */
#define ALL_TICKETS (1u << 30)

struct helpers {
	struct fr_recorder *recorder;
	pthread_t keeper, control, profiler;
};

static void set_phase(struct fr_recorder *recorder, enum fr_phase phase)
{
	atomic_store(&recorder->phase, phase);
	fr_futex_wake(&recorder->phase);
}

static void end_control(struct helpers *helpers)
{
	atomic_store(&helpers->recorder->control_must_end, true);
	eventfd_write(helpers->recorder->control_wake, 1);
	pthread_join(helpers->control, NULL);
	fr_control_close(helpers->recorder);
}

static void end_keeper(struct helpers *helpers)
{
	atomic_store(&helpers->recorder->keeper_must_end, true);
	fr_post(&helpers->recorder->keeper_box, FR_POST_WAKE);
	pthread_join(helpers->keeper, NULL);
}

static void end_profiler(void *argument)
{
	struct helpers *helpers = argument;

	atomic_store(&helpers->recorder->profiler_must_end, true);
	fr_post(&helpers->recorder->profiler_box, FR_POST_WAKE);
	pthread_join(helpers->profiler, NULL);
}

/* From here on the arena is not needed, even if the keeper does not get to finish. */
static void mark_stopping(struct fr_recorder *recorder)
{
	struct fr_folder folder = fr_site_folder(&recorder->site);

	for (int place = 0; place < FR_PLACES; place++) {
		if (folder.dirs[place] < 0)
			continue;
		fr_identity_end(folder.dirs[place], FR_STOPPING);
		unlinkat(folder.dirs[place], FR_ARENA_FILE, 0);
	}
	fr_folder_close(&folder);
}

static void serve_and_finish(struct helpers *helpers)
{
	struct fr_recorder *recorder = helpers->recorder;
	struct fr_history history;
	const char *dump = fr_loop_run(recorder, end_profiler, helpers, &history);

	fr_errand_finish(&recorder->seal, atomic_load(&recorder->seal.asked) + ALL_TICKETS,
			 recorder->result);
	end_control(helpers);
	if (!recorder->result)
		mark_stopping(recorder);
	FR_HOOK("stop.marked");
	while (dump && atomic_load(&recorder->dump_kind) &&
	       fr_now() < atomic_load(&recorder->stop_by))
		fr_sleep(FR_MILLISECOND);
	if (dump && !atomic_load(&recorder->dump_kind))
		fr_keeper_order_dump(recorder, dump, history);
	end_keeper(helpers);
}

/* The keeper comes last, since it cannot end without ending the recording. */
static int start_helpers(struct helpers *helpers)
{
	struct fr_recorder *recorder = helpers->recorder;
	int err = fr_spool_open(&recorder->spool, &recorder->site, fr_demangle);

	recorder->spool.drain.describe = fr_describe_process;
	recorder->failure = "cannot set up the control socket";
	atomic_store(&recorder->control_must_end, false);
	atomic_store(&recorder->profiler_must_end, false);
	recorder->listener = -1;
	recorder->control_wake = eventfd(0, EFD_CLOEXEC);
	if (err || recorder->control_wake < 0)
		return err ? err : -errno;
	/* Without it recctl reads the arena instead, and the control thread keeps trying. */
	fr_control_listen(recorder);
	/* Now, for a host that calls chroot() and later wants a profile. */
	fr_proc_open();
	recorder->failure = "cannot start the recorder's threads";
	err = fr_thread_start(&helpers->control, fr_control_run, recorder);
	if (err) {
		fr_control_close(recorder);
		return err;
	}
	err = fr_thread_start(&helpers->profiler, fr_profiling_run, recorder);
	if (!err && (err = fr_thread_start(&helpers->keeper, fr_keeper_run, recorder)))
		end_profiler(helpers);
	if (err)
		end_control(helpers);
	return err;
}

static void *run(void *argument)
{
	struct fr_recorder *recorder = argument;
	struct helpers helpers = { .recorder = recorder };

	atomic_store(&recorder->tids[FR_RECORDER_THREAD], gettid());
	fr_thread_introduce("frec-recorder");
	recorder->isolated = fr_site_isolate(&recorder->site, false);
	recorder->result = start_helpers(&helpers);
	if (!recorder->result) {
		set_phase(recorder, FR_PHASE_RUNNING);
		serve_and_finish(&helpers);
	}
	fr_proc_close();
	fr_spool_close(&recorder->spool);
	set_phase(recorder, FR_PHASE_ENDED);
	return NULL;
}

static uint32_t await_phase(struct fr_recorder *recorder, enum fr_phase least, int64_t deadline)
{
	uint32_t phase;

	while ((phase = atomic_load(&recorder->phase)) < least && fr_now() < deadline)
		fr_futex_wait(&recorder->phase, phase, deadline);
	return phase;
}

int fr_threads_start(struct fr_recorder *recorder)
{
	int err;

	atomic_store(&recorder->phase, FR_PHASE_STARTING);
	err = fr_thread_start(&recorder->thread, run, recorder);
	if (err)
		return fr_fail_errno(err, "cannot start the recorder's threads");
	/* A thread that takes this long is stuck on the disk, and may yet get going. */
	if (await_phase(recorder, FR_PHASE_RUNNING, fr_now() + 5 * FR_SECOND) == FR_PHASE_ENDED) {
		pthread_join(recorder->thread, NULL);
		return fr_fail_errno(recorder->result, "%s", recorder->failure);
	}
	recorder->has_threads = true;
	return 0;
}

bool fr_threads_stop(struct fr_recorder *recorder, int64_t patience)
{
	int64_t now = fr_now();

	/* The keeper gets half, so that it ends by itself and leaves the rest for recovery. */
	atomic_store(&recorder->stop_by, now + patience / 2);
	fr_post(&fr_recorder_postbox, FR_POST_WAKE);
	return await_phase(recorder, FR_PHASE_ENDED, now + patience) == FR_PHASE_ENDED;
}
