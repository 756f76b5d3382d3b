/* recorder/service.c - see service.h. frec_start() and frec_stop(). */
#include "recorder/service.h"

#include "checkpoint/handover.h"
#include "checkpoint/registry.h"
#include "checkpoint/trigger.h"
#include "checkpoint/unwind/unwind.h"
#include "profiler/account.h"
#include "profiler/handler.h"
#include "profiler/profiler.h"
#include "recorder/crash.h"
#include "recorder/threads.h"
#include "storage/epoch.h"
#include "storage/error.h"
#include "storage/private_heap.h"
#include "storage/seccomp.h"
#include "storage/sparse.h"
#include "storage/text.h"
#include "storage/thread.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <sqlite3.h>
#include <stdlib.h>
#include <unistd.h>

#define LOCK_PATIENCE (15 * FR_SECOND)
#define STOP_PATIENCE (10 * FR_SECOND)
#define RECOVERY_PATIENCE FR_SECOND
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

/* A plugin that has the static library in it may be unloaded, unless it has ever recorded. */
__attribute__((destructor(101))) static void at_unload(void)
{
	if (!prepared)
		fr_unwatch_main_thread();
}

/* Threads, signal handlers and exit handlers are about to refer to this code. */
static void stay_loaded(void)
{
	struct dl_find_object self;

	if (!fr_profiler_has_hooks() && _dl_find_object((void *)stay_loaded, &self) == 0 &&
	    *self.dlfo_link_map->l_name &&
	    !dlopen(self.dlfo_link_map->l_name, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE))
		dlerror(); /* It is not the host's. */
}

/* SQLite's start reads the environment, which is not safe on our threads while the host may change
 * it. Where a hook hides it from them, the host keeps its chance to configure SQLite first. */
static void start_sqlite(void)
{
	char *volatile found;

	fr_shared_own_work = true;
	found = getenv(FR_FIRST_PID_VARIABLE);
	fr_shared_own_work = false;
	if (found || !getenv(FR_FIRST_PID_VARIABLE))
		sqlite3_initialize();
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
	stay_loaded();
	start_sqlite();
	fr_threads_prepare();
	fr_sparse_add(fr_shared_private_heap, FR_PRIVATE_HEAP_SIZE);
	fr_exit_watch();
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
	return fr_service.pid == getpid() && fr_life_is(FR_RECORDING) ? fr_service.recorder : NULL;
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

void fr_service_free(void)
{
	struct fr_recorder *recorder = fr_service.recorder;

	if (!recorder || fr_service.pid != getpid() || !fr_life_is(FR_ENDED))
		return;
	if (atomic_load(&recorder->tid)) {
		fr_thread_join(recorder->thread);
		fr_thread_await_end(atomic_load(&recorder->tid));
	}
	atomic_store(&fr_handler_on_backlog, NULL);
	fr_account_hand_over();
	fr_handover_take_back(NULL);
	fr_registry_apply(NULL);
	fr_registry_attach(NULL);
	fr_profiler_reset(recorder->arena_in_use);
	fr_registry_lock();
	fr_service.recorder = NULL;
	fr_registry_unlock();
	fr_site_close(&recorder->site, recorder->arena_in_use);
	if (!recorder->arena_in_use)
		fr_pages_free(recorder, sizeof(*recorder));
	fr_life_step(FR_ON_FREE);
}

/* For a recording that no thread has served. What it leaves behind, recovery finds. */
static void abandon(struct fr_recorder *recorder)
{
	fr_epoch_set(FR_EPOCH_OFF);
	fr_epoch_clear(FR_EPOCH_DETOUR);
	recorder->arena_in_use = !fr_epoch_left(UINT64_MAX);
	if (!atomic_load(&recorder->unwanted))
		return;
	for (int place = 0; place < FR_PLACES; place++)
		if (recorder->site.proofs[place])
			fr_site_remove(&recorder->site, (enum fr_place)place);
	fr_site_unmake_repository(&recorder->site);
}

int fr_service_stop(struct fr_recorder *recorder)
{
	bool has_news = fr_life_is(FR_BUFFERING) || atomic_load(&recorder->has_events);
	int err = has_news && !atomic_load(&recorder->unwanted) ? fr_dormant_wake(recorder) : 0;
	bool served = fr_life_is(FR_SERVED);

	/* The keeper gets half, so that it ends by itself and leaves the rest for recovery. */
	recorder->stop_by = fr_now() + STOP_PATIENCE / 2;
	fr_life_step(FR_ON_STOP);
	if (!atomic_load(&recorder->tid))
		fr_life_step(FR_ON_FINISH);
	fr_post(FR_POST_WAKE);
	if (!fr_life_await(FR_ENDED, fr_now() + STOP_PATIENCE)) {
		fr_registry_apply(NULL);
		return fr_fail(-ETIMEDOUT, "the recorder's threads are stuck, and go on stopping");
	}
	if (!served)
		abandon(recorder);
	if (err || !recorder->result)
		return err;
	return fr_fail_errno(recorder->result, "%s",
			     recorder->site.arena_place == FR_PLACES
				     ? "the last events could not be stored, and are lost"
				     : "the last events stay in the arena until 'recctl recover'");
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

int fr_service_new_recorder(const struct fr_settings *settings, const char *parent,
			    enum fr_origin origin)
{
	struct fr_recorder *recorder = fr_pages_alloc(sizeof(*recorder));

	if (!recorder)
		return fr_fail_errno(-ENOMEM, "cannot set up the recorder");
	name_site(&recorder->site, settings);
	memcpy(recorder->site.identity.parent, parent, strlen(parent));
	recorder->site.spare_host_table = fr_profiler_has_hooks();
	recorder->origin = origin;
	fr_mutex_lock(&fr_service.settings_lock);
	fr_service.settings = *settings;
	fr_loans_forget(&fr_service.loans);
	fr_service_publish(recorder);
	fr_service.pid = getpid();
	fr_service.recorder = recorder;
	fr_mutex_unlock(&fr_service.settings_lock);
	fr_clock_choose(true);
	fr_trigger_reset();
	fr_seccomp_note();
	fr_epoch_prepare();
	return 0;
}

static int start_with(const struct fr_settings *settings, const char *parent)
{
	int err = fr_service_new_recorder(settings, parent, FR_STARTED);
	struct fr_recorder *recorder = fr_service.recorder;

	if (err)
		return err;
	fr_life_step(FR_ON_BEGIN);
	err = fr_dormant_open(recorder);
	if (!err) {
		fr_registry_apply(&settings->rules);
		err = fr_dormant_wake(recorder);
	}
	if (err) {
		atomic_store(&recorder->unwanted, true);
		recorder->site.made_repository = false;
		fr_service_stop(recorder);
		fr_service_free();
		return err;
	}
	fr_profiler_enter(false);
	fr_crash_install();
	fr_registry_report_refusals();
	/* Or a process that is killed soon after each start would pile its arenas up. */
	fr_errand_run(&recorder->errands[FR_ERRAND_RECOVER], RECOVERY_PATIENCE);
	return 0;
}

static int free_previous(void)
{
	fr_service_free();
	return fr_service.pid != getpid() || fr_life_is(FR_OFF | FR_RECORDING)
		       ? 0
		       : fr_fail(-EBUSY, "the previous recording's threads have not ended yet");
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

	if (inherited && !fr_service.by_preload &&
	    (!fr_life_is(FR_DORMANT) || atomic_load(&inherited->has_events)))
		return fr_fail(-EALREADY, "the process is recording already; frec_configure() "
					  "changes its settings");
	if (fr_service.pid == getpid() && fr_life_is(FR_EXITING | FR_EXITED | FR_CRASHING))
		return fr_fail(-ECANCELED, "the process is exiting");
	/* A child made without fork handlers has the state of its parent. */
	if (fr_service.pid != getpid())
		fr_life_step(FR_ON_FORK);
	err = free_previous();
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
		atomic_store(&inherited->unwanted,
			     fr_life_is(FR_DORMANT) && !inherited->has_events);
		fr_service_stop(inherited);
	}
	if (!fr_profiler_has_hooks() && !fr_service.is_descendant &&
	    secure_getenv(FR_FIRST_PID_VARIABLE))
		stop_other_copy();
	fr_service.by_preload = false;
	err = free_previous();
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

int frec_stop(void)
{
	struct fr_recorder *recorder;
	int state, err = fr_service_enter(&state, &recorder);

	if (err)
		return err;
	err = fr_service_stop(recorder);
	fr_service_free();
	fr_crash_uninstall();
	fr_service_leave(state);
	return err;
}
