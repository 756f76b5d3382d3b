/* recorder/unasked.c - see service.h. Recordings that begin without frec_start(): whether a
 * preloaded program gets one, when a dormant one wakes, and whether it is kept. */
#include "checkpoint/handover.h"
#include "checkpoint/registry.h"
#include "profiler/account.h"
#include "profiler/backlog.h"
#include "profiler/masks.h"
#include "profiler/profiler.h"
#include "recorder/crash.h"
#include "recorder/service.h"
#include "storage/error.h"
#include "storage/say.h"

#include <errno.h>
#include <sys/resource.h>
#include <unistd.h>

/* Long enough for a wrapper to have exec'd, and for most children to have ended. */
#define FIRST_WAKES_AFTER (50 * FR_MILLISECOND)
#define BUSY_CHILD_WAKES_AFTER (100 * FR_MILLISECOND)
#define IDLE_CHILD_WAKES_AFTER FR_SECOND
/* A shell script that sets things up, and then execs, uses far less. */
#define WRAPPER_CPU_MAX FR_SECOND
/* A descendant that uses less does next to nothing. */
#define HELPER_CPU_MAX (20 * FR_MILLISECOND)
/* For our threads' table. */
#define DESCRIPTORS_MIN 24

void fr_service_go_dormant(void)
{
	fr_mutex_lock(&fr_service.settings_lock);
	fr_service_publish(fr_service.recorder);
	fr_registry_apply(&fr_service.settings.rules);
	fr_mutex_unlock(&fr_service.settings_lock);
	fr_dormant_begin();
	fr_profiler_enter(false);
	fr_shared_mask_open();
}

int fr_service_set_alarm(void)
{
	struct fr_recorder *recorder = fr_service.recorder;

	if (!fr_is_descendant(recorder))
		return fr_dormant_set_alarm(recorder, FIRST_WAKES_AFTER, FIRST_WAKES_AFTER);
	return fr_dormant_set_alarm(recorder, BUSY_CHILD_WAKES_AFTER,
				    fr_profiler_has_hooks() && !fr_knob(FR_KNOB_FAULTS)
					    ? IDLE_CHILD_WAKES_AFTER
					    : BUSY_CHILD_WAKES_AFTER);
}

/* It has defined no event, nobody has read it, and no chunk of it has ended. */
static bool is_unremarkable(struct fr_recorder *recorder)
{
	return fr_service.by_preload && !fr_registry_event(FR_OWN_EVENTS) &&
	       !atomic_load(&recorder->was_read) && !atomic_load(&recorder->spool.sealed);
}

bool fr_samples_more_than_cpu(void)
{
	return fr_knob(FR_KNOB_WALL) || fr_knob(FR_KNOB_HEAP) || fr_knob(FR_KNOB_LOCKS) ||
	       fr_knob(FR_KNOB_FAULTS);
}

bool fr_service_is_worth_keeping(struct fr_recorder *recorder, bool by_exec)
{
	bool dormant = fr_life_is(FR_DORMANT);

	if (by_exec && is_unremarkable(recorder))
		return (!dormant || !fr_backlog_is_empty()) &&
		       fr_account_host_cpu() >= WRAPPER_CPU_MAX;
	if (!fr_is_descendant(recorder))
		return true;
	/* Its events are with its parent, if it has any. */
	if (dormant)
		return !fr_backlog_is_empty() && fr_account_host_cpu() >= HELPER_CPU_MAX;
	return !is_unremarkable(recorder) || fr_samples_more_than_cpu() ||
	       fr_account_host_cpu() >= HELPER_CPU_MAX;
}

static int check_limits(void)
{
	struct rlimit limit;
	void *room;

	if (getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur < DESCRIPTORS_MIN)
		return fr_fail(-EMFILE, "it may open too few files; raise ulimit -n to %d",
			       DESCRIPTORS_MIN);
	if (!fr_may_write(sizeof(struct fr_identity)))
		return fr_fail(-EFBIG, "it may write no files; raise ulimit -f");
	/* Only where it may be short, since it is not free to find out. */
	if (getrlimit(RLIMIT_AS, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY)
		return 0;
	room = fr_pages_alloc((size_t)fr_limit(fr_service.recorder, FR_KEY_MEMORY));
	fr_pages_free(room, (size_t)fr_limit(fr_service.recorder, FR_KEY_MEMORY));
	return room ? 0
		    : fr_fail(-ENOMEM,
			      "its address space has no room for the arena; raise ulimit -v, "
			      "or lower the setting memory");
}

/* The command learns at once if it cannot be recorded. A descendant may never need a directory, and
 * makes none. */
static int check_access(struct fr_recorder *recorder)
{
	int err = check_limits();

	if (err || !fr_limit(recorder, FR_KEY_DISK))
		return err;
	if (!fr_site_adopt(&recorder->site))
		err = -EACCES;
	else if (!fr_is_descendant(recorder) && !fr_site_has_anchors(&recorder->site))
		err = fr_site_make_repository(&recorder->site);
	if (!err || fr_may_pass(err))
		return 0;
	return fr_fail_errno(err, "cannot record in %s", recorder->site.identity.repository);
}

static int start_thread(struct fr_recorder *recorder)
{
	int err = fr_service_set_alarm();

	if (err)
		return fr_fail_errno(err, "no thread can be started for it (see ulimit -u and -v)");
	/* Page faults cannot wait in a backlog, and most of them come at the start. */
	if (fr_knob(FR_KNOB_FAULTS) && !fr_is_descendant(recorder))
		fr_dormant_wake(recorder);
	return 0;
}

static int start_dormant(struct fr_settings *settings)
{
	struct fr_clock_sample earlier = fr_clock_sample();
	bool descendant = fr_service.is_descendant;
	int err = fr_settings_complete(settings);
	struct fr_recorder *recorder;

	if (err || (err = fr_service_prepare()) ||
	    (err = fr_service_new_recorder(settings, "", descendant ? FR_DESCENDANT : FR_COMMAND)))
		return err;
	recorder = fr_service.recorder;
	fr_service.by_preload = true;
	/* Thresholds are judged before there is an arena, and with it a calibration. */
	fr_clock_measure_rate(earlier);
	fr_service_go_dormant();
	err = check_access(recorder);
	if (!err)
		err = start_thread(recorder);
	if (!err) {
		fr_crash_install();
		return 0;
	}
	atomic_store(&recorder->unwanted, true);
	fr_service_stop(recorder);
	fr_service_free();
	return err;
}

int fr_service_start_at_load(void)
{
	struct fr_settings *settings = fr_pages_alloc(sizeof(*settings));
	int err = settings ? fr_service_read_settings(settings, NULL)
			   : fr_fail_errno(-ENOMEM, "cannot read the settings");

	if (!settings)
		return err;
	/* The first process has said what is wrong with the settings. */
	if (fr_service.is_descendant &&
	    (err || settings->numbers[FR_KEY_CHILDREN] != FR_CHILDREN_ALL))
		err = 0;
	else if (!err && !fr_settings_skip(settings, program_invocation_short_name))
		err = start_dormant(settings);
	fr_pages_free(settings, sizeof(*settings));
	return err;
}
