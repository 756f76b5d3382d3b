/* recorder/unasked.c - see service.h. Recordings that begin without frec_start(): whether a
 * preloaded program gets one, and when a dormant one wakes. */
#include "checkpoint/registry.h"
#include "profiler/profiler.h"
#include "recorder/crash.h"
#include "recorder/service.h"
#include "storage/error.h"

#include <errno.h>
#include <unistd.h>

/* Long enough for a wrapper to have exec'd. A child that is gone sooner is not worth a recording.
 */
#define FIRST_WAKES_AFTER (50 * FR_MILLISECOND)
#define BUSY_CHILD_WAKES_AFTER (100 * FR_MILLISECOND)
#define IDLE_CHILD_WAKES_AFTER FR_SECOND

void fr_service_go_dormant(void)
{
	fr_mutex_lock(&fr_service.settings_lock);
	fr_service_publish(fr_service.recorder);
	fr_registry_apply(&fr_service.settings.rules);
	fr_mutex_unlock(&fr_service.settings_lock);
	fr_dormant_begin();
	fr_profiler_enter(false);
}

void fr_service_set_alarm(void)
{
	if (fr_service.is_descendant)
		fr_dormant_set_alarm(fr_service.recorder, BUSY_CHILD_WAKES_AFTER,
				     fr_profiler_has_hooks() && !fr_knob(FR_KNOB_FAULTS)
					     ? IDLE_CHILD_WAKES_AFTER
					     : BUSY_CHILD_WAKES_AFTER);
	else
		fr_dormant_set_alarm(fr_service.recorder, FIRST_WAKES_AFTER, FIRST_WAKES_AFTER);
}

void fr_service_unmake_repository(const struct fr_recorder *recorder)
{
	if (fr_service.made_repository)
		fr_site_unmake_repository(&recorder->site);
}

/* The repository is opened at once, for the sake of a process that goes on to drop privileges. */
static int start_dormant(struct fr_settings *settings)
{
	struct fr_clock_sample earlier = fr_clock_sample();
	int err = fr_settings_complete(settings);
	struct fr_recorder *recorder;

	if (err || (err = fr_service_prepare()))
		return err;
	recorder = fr_service_new_recorder(settings, "");
	if (!recorder)
		return fr_fail_errno(-ENOMEM, "cannot set up the recorder");
	fr_service.made_repository = access(settings->texts[FR_KEY_DIR], F_OK) != 0;
	err = fr_limit(recorder, FR_KEY_DISK) ? fr_site_make_repository(&recorder->site) : 0;
	if (err && !fr_may_pass(err)) {
		fr_service_discard(recorder, false);
		return fr_fail_errno(err, "cannot record in %s", settings->texts[FR_KEY_DIR]);
	}
	/* Thresholds are judged before there is an arena, and with it a calibration. */
	fr_clock_measure_rate(earlier);
	fr_service.recorder = recorder;
	fr_service.by_preload = true;
	fr_crash_install();
	fr_service_go_dormant();
	/* Page faults cannot wait in a backlog, and most of them come at the start. */
	if (!fr_knob(FR_KNOB_FAULTS) || fr_service.is_descendant || fr_dormant_wake(recorder))
		fr_service_set_alarm();
	return 0;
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
