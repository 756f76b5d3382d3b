/* recorder/service.c - see service.h. frec_start(), frec_stop(), and exit. */
#include "recorder/service.h"

#include "checkpoint/registry.h"
#include "checkpoint/trigger.h"
#include "checkpoint/unwind/unwind.h"
#include "profiler/backlog.h"
#include "profiler/profiler.h"
#include "recorder/crash.h"
#include "storage/epoch.h"
#include "storage/error.h"
#include "storage/text.h"
#include "storage/thread.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#define LOCK_PATIENCE (15 * FR_SECOND)
#define STOP_PATIENCE (10 * FR_SECOND)
#define EXIT_PATIENCE (2 * FR_SECOND)
#define MODULE_TABLE_SIZE (64 * FR_KIB)

struct fr_service fr_service = { .settings_lock.mutex = PTHREAD_MUTEX_INITIALIZER };

/* Copied once: some servers overwrite their environment to set the process's title. */
static char *environment;
static char build_id[2 * FR_BUILD_ID_MAX + 1];
static bool prepared;

static void copy_environment(void)
{
	const char *text = environment ? NULL : secure_getenv("FLIGHTREC");

	if (text)
		environment = strdup(text);
}

/* Early, so that the key for thread destructors is among those that need no malloc, and so that
 * ours is the first fork handler to run in a child. */
__attribute__((constructor(101))) static void at_load(void)
{
	copy_environment();
	fr_profiler_init();
	fr_registry_init();
	fr_watch_main_thread();
	fr_fork_watch(true);
}

static void find_build_id(void)
{
	struct fr_text text = fr_text_in(build_id, sizeof(build_id));
	void *table = fr_pages_alloc(MODULE_TABLE_SIZE);
	struct fr_module module;
	uint32_t executable;

	if (table && fr_modules_note_loaded(&executable, 1)) {
		fr_modules_publish(table, MODULE_TABLE_SIZE, executable);
		if (fr_modules_read(table, MODULE_TABLE_SIZE, executable, &module))
			fr_text_add_hex(&text, module.build_id, module.build_id_size);
	}
	fr_pages_free(table, MODULE_TABLE_SIZE);
}

/* Once per process, so never again in a child, where the loader's lock may be held. */
int fr_service_prepare(void)
{
	int err;

	copy_environment();
	if (prepared)
		return 0;
	fr_registry_init();
	err = fr_unwind_init();
	if (!err)
		err = fr_fork_watch(false);
	if (err)
		return fr_fail_errno(err, "cannot set up the recorder");
	find_build_id();
	prepared = true;
	return 0;
}

void fr_service_leave(int cancel_state)
{
	fr_unlock(&fr_service.lock);
	pthread_setcancelstate(cancel_state, NULL);
}

struct fr_recorder *fr_service_own_recorder(void)
{
	return fr_service.pid == getpid() ? fr_service.recorder : NULL;
}

int fr_service_enter(int *cancel_state, struct fr_recorder **recorder)
{
	int err = fr_lock(&fr_service.lock, LOCK_PATIENCE);

	if (err) {
		fr_fail(err, err == -EDEADLK ? "this thread is already in a call to flightrec"
					     : "another thread's call to flightrec does not end");
		return err;
	}
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, cancel_state);
	if (!recorder)
		return 0;
	*recorder = fr_service_own_recorder();
	if (*recorder)
		return 0;
	fr_service_leave(*cancel_state);
	fr_fail(-ESRCH, "nothing is recording; frec_start() comes first");
	return -ESRCH;
}

bool fr_may_pass(int err)
{
	return err == -ENOSPC || err == -EDQUOT || err == -EROFS || err == -EIO;
}

int fr_service_open(struct fr_recorder *recorder, bool must_have_home)
{
	struct fr_clock_sample earlier = fr_clock_sample();
	struct fr_site *site = &recorder->site;
	bool disk = fr_limit(recorder, FR_KEY_DISK);
	int home = 0, err;

	fr_identity_stamp(&site->identity);
	site->identity.memory_only = !disk;
	if (disk)
		home = fr_site_make_home(site);
	if (home && must_have_home && !fr_may_pass(home))
		return home;
	err = fr_site_make_arena(site, (size_t)fr_limit(recorder, FR_KEY_MEMORY));
	if (!err && !site->proofs[FR_HOME] && !site->proofs[FR_SHADOW])
		err = disk ? home : site->errors[FR_SHADOW];
	if (err)
		return err;
	atomic_store(&recorder->spool.disk_error, disk ? home : FR_DISK_OFF);
	fr_drain_format(&site->arena, &site->identity, earlier);
	return 0;
}

static void dispose(struct fr_recorder *recorder)
{
	fr_registry_attach(NULL);
	fr_profiler_reset(recorder->arena_in_use);
	for (int dir = FR_PLACES; dir < FR_DIRS && recorder->has_heir; dir++)
		recorder->site.anchors[dir].fd = -1;
	fr_site_close(&recorder->site, recorder->arena_in_use);
	if (!recorder->arena_in_use)
		fr_pages_free(recorder, sizeof(*recorder));
}

void fr_service_discard(struct fr_recorder *recorder, bool keep_files)
{
	fr_dormant_dismiss();
	fr_dormant_forget();
	fr_registry_apply(NULL);
	fr_epoch_set(FR_EPOCH_OFF);
	fr_epoch_clear(FR_EPOCH_DETOUR);
	recorder->arena_in_use = !fr_epoch_left(UINT64_MAX);
	for (int place = 0; place < FR_PLACES && !keep_files; place++)
		if (recorder->site.proofs[place])
			fr_site_remove(&recorder->site, (enum fr_place)place);
	dispose(recorder);
}

int fr_service_read_settings(struct fr_settings *settings, const char *text)
{
	int err;

	fr_settings_init(settings);
	err = fr_settings_parse(settings, text, false);
	if (!err && (err = fr_settings_parse(settings, environment, false)))
		fr_fail(err, "in the environment variable FLIGHTREC: %s", frec_error());
	return err;
}

static void name_site(struct fr_site *site, const struct fr_settings *settings)
{
	struct fr_identity *identity = &site->identity;

	fr_site_init(site);
	memcpy(identity->service, settings->texts[FR_KEY_SERVICE], FR_SERVICE_MAX);
	memcpy(identity->repository, settings->texts[FR_KEY_DIR], PATH_MAX);
	memcpy(identity->arenas, settings->texts[FR_KEY_ARENA], PATH_MAX);
	memcpy(identity->build_id, build_id, sizeof(build_id));
}

static int explain_site(const struct fr_site *site, int err)
{
	if (err == -ENOMEM && !site->arena.header && !site->errors[FR_HOME])
		return fr_fail_errno(err, "cannot have the arena");
	if (site->identity.memory_only)
		return fr_fail_errno(err, "disk=off needs the directory %s", site->identity.arenas);
	return fr_fail_errno(err, "cannot record in %s", site->identity.repository);
}

struct fr_recorder *fr_service_new_recorder(const struct fr_settings *settings, const char *parent)
{
	struct fr_recorder *recorder = fr_pages_alloc(sizeof(*recorder));

	if (!recorder)
		return NULL;
	name_site(&recorder->site, settings);
	memcpy(recorder->site.identity.parent, parent, strlen(parent));
	fr_mutex_lock(&fr_service.settings_lock);
	fr_service.settings = *settings;
	fr_loans_forget(&fr_service.loans);
	fr_service_publish(recorder);
	fr_mutex_unlock(&fr_service.settings_lock);
	fr_clock_choose(true);
	fr_trigger_reset();
	fr_service.pid = getpid();
	return recorder;
}

static int start_with(const struct fr_settings *settings, const char *parent)
{
	struct fr_recorder *recorder = fr_service_new_recorder(settings, parent);
	int err;

	if (!recorder)
		return fr_fail_errno(-ENOMEM, "cannot set up the recorder");
	err = fr_service_open(recorder, true);
	if (err) {
		explain_site(&recorder->site, err);
	} else {
		fr_registry_attach(&recorder->site.arena);
		fr_epoch_open(&recorder->site.arena);
		fr_registry_apply(&settings->rules);
		err = fr_threads_start(recorder);
	}
	if (err) {
		fr_service_discard(recorder, false);
		return err;
	}
	fr_service.recorder = recorder;
	fr_profiler_enter(false);
	fr_crash_install();
	fr_registry_report_refusals();
	/* The statistics too open their files now, before the host can call chroot(). */
	if (fr_profiler_is_sampling() || fr_knob(FR_KNOB_STATS))
		fr_profiling_settle(recorder);
	return 0;
}

static int reap_straggler(void)
{
	struct fr_recorder *recorder = fr_service.straggler;

	if (!recorder)
		return 0;
	if (atomic_load(&recorder->phase) != FR_PHASE_ENDED)
		return fr_fail(-EBUSY, "the previous recording's threads have not ended yet");
	fr_service.straggler = NULL;
	pthread_join(recorder->thread, NULL);
	dispose(recorder);
	return 0;
}

/* A program that links the library statically has a second copy if it is preloaded too. */
static void stop_other_copy(void)
{
	__typeof__(frec_stop) *stop = (__typeof__(frec_stop) *)dlsym(RTLD_NEXT, "frec_stop");

	if (stop)
		stop();
	else
		dlerror(); /* It is not the host's. */
}

static int start(struct fr_settings *settings, const char *text)
{
	struct fr_recorder *inherited = fr_service_own_recorder();
	char parent[FR_ID_LENGTH + 1] = "";
	int err;

	if (inherited && inherited->site.arena.header && !fr_service.by_preload)
		return fr_fail(-EALREADY, "the process is recording already; frec_configure() "
					  "changes its settings");
	if (fr_service.exiting)
		return fr_fail(-ECANCELED, "the process is exiting");
	err = reap_straggler();
	if (!err)
		err = fr_service_prepare();
	if (!err)
		err = fr_service_read_settings(settings, text);
	if (err || (err = fr_settings_complete(settings)))
		return err;
	/* A forked child that has emitted nothing yet may choose its own settings, and so may a
	 * preloaded program. */
	if (inherited) {
		memcpy(parent, inherited->site.identity.parent, sizeof(parent));
		if (!inherited->site.arena.header)
			fr_service_unmake_repository(inherited);
		fr_service_stop(inherited);
	}
	if (!fr_profiler_has_hooks() && !fr_service.is_descendant &&
	    secure_getenv(FR_FIRST_PID_VARIABLE))
		stop_other_copy();
	fr_service.by_preload = false;
	err = reap_straggler();
	return err ? err : start_with(settings, parent);
}

int frec_start(const char *text)
{
	struct fr_settings *settings;
	int state, err = fr_service_enter(&state, NULL);

	if (err)
		return err;
	settings = malloc(sizeof(*settings));
	err = settings ? start(settings, text) : fr_fail_errno(-ENOMEM, "cannot read the settings");
	free(settings);
	fr_service_leave(state);
	return err;
}

int fr_service_stop(struct fr_recorder *recorder)
{
	bool wanted = !atomic_load(&recorder->unwanted);
	int err = recorder->site.arena.header && wanted ? fr_dormant_wake(recorder) : 0;

	fr_service.recorder = NULL;
	if (!recorder->has_threads) {
		fr_service_discard(recorder, wanted);
		return err;
	}
	fr_dormant_dismiss();
	fr_service.straggler = recorder;
	if (!fr_threads_stop(recorder, STOP_PATIENCE))
		return fr_fail(-ETIMEDOUT, "the recorder's threads are stuck, and go on stopping");
	err = recorder->result ? fr_fail_errno(recorder->result, "%s", recorder->failure) : 0;
	reap_straggler();
	return err;
}

int frec_stop(void)
{
	struct fr_recorder *recorder;
	int state, err = fr_service_enter(&state, &recorder);

	if (err)
		return err;
	err = fr_service_stop(recorder);
	fr_crash_uninstall();
	fr_service_leave(state);
	return err;
}

/* Samples alone are not worth a recording to a child that ends so soon. */
static bool has_something_to_store(const struct fr_recorder *recorder)
{
	if (recorder->has_threads)
		return true;
	return (recorder->site.arena.header ||
		(!fr_backlog_is_empty() && !fr_service.is_descendant)) &&
	       !fr_unwind_in_signal_handler();
}

/* Nothing is freed, since other threads run on; and whatever fails here is left for recovery. */
void fr_service_exit(void)
{
	struct fr_recorder *recorder;
	int state;

	if (fr_crash_at_exit() || fr_lock(&fr_service.lock, EXIT_PATIENCE))
		return;
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
	recorder = fr_service_own_recorder();
	if (recorder && has_something_to_store(recorder) && !fr_dormant_wake(recorder)) {
		fr_service.recorder = NULL;
		fr_service.exiting = true;
		pthread_detach(recorder->thread);
		fr_threads_stop(recorder, fr_limit(recorder, FR_KEY_DUMP_ON_EXIT) ? STOP_PATIENCE
										  : EXIT_PATIENCE);
	} else if (recorder) {
		fr_dormant_dismiss();
	}
	fr_service_leave(state);
	fr_crash_at_exit();
}

/* After the host's own exit handlers and destructors, which may still emit. */
__attribute__((destructor(101))) static void at_exit(void)
{
	fr_service_exit();
}
