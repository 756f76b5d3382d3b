/* recorder/exit.c - see service.h. Ends the recording as the process exits.
 *
 * The host's other threads run on while its exit handlers tear things down, so every moment after
 * those handlers is one in which such a thread may crash. All that is slow is therefore done before
 * them, and a fault during the little that is left waits for the end, as if it had come too late.
 *
 * Threads: any, also several at once. The atomics are sequentially consistent.
 * Signals: safe, but for fr_exit_watch().
 */
#include "checkpoint/unwind/unwind.h"
#include "profiler/account.h"
#include "recorder/crash.h"
#include "recorder/service.h"
#include "storage/sanitizer.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#define PATIENCE (2 * FR_SECOND)
#define DUMP_PATIENCE (10 * FR_SECOND)
/* Before glibc 2.41, threads that call exit() at once share the handlers out, and the first to find
 * none left ends the process. Each must find one of ours. Past 32 in all they may also free the
 * list under each other. */
#define HANDLERS 16
#define FIRST_EXIT_PATIENCE (PATIENCE + FR_SECOND)

/* glibc's, for C++'s thread_local. exit() runs these first of all. */
int __cxa_thread_atexit_impl(void (*destructor)(void *), void *object, void *module);

static bool watching;
static _Atomic pid_t first_to_exit;
static atomic_bool first_is_stuck;

/* Unless the result is NULL, the lock is held; and the recording is awake, or `unwanted`. */
static struct fr_recorder *prepare_to_end(int *cancel_state)
{
	struct fr_recorder *recorder;
	bool keep;

	if (fr_lock(&fr_service.lock, 2 * PATIENCE))
		return NULL;
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, cancel_state);
	recorder = fr_service_own_recorder();
	if (!recorder) {
		fr_service_leave(*cancel_state);
		return NULL;
	}
	keep = fr_service_is_worth_keeping(recorder, false);
	/* Starting a thread is not safe in a handler; recovery must then do instead. */
	if (keep && (atomic_load(&recorder->tid) || !fr_unwind_in_signal_handler()))
		fr_dormant_wake(recorder);
	atomic_store(&recorder->unwanted, !keep);
	return recorder;
}

static void wind_up(void)
{
	int state;
	struct fr_recorder *recorder = fr_crash_is_under_way() ? NULL : prepare_to_end(&state);

	if (!recorder)
		return;
	fr_life_step(FR_ON_RESUME);
	/* The host's exit handlers may yet make it worth keeping. */
	if (!atomic_exchange(&recorder->unwanted, false) && fr_life_is(FR_SERVED))
		fr_errand_run(&recorder->errands[FR_ERRAND_WIND_UP], PATIENCE);
	fr_service_leave(state);
}

static void end(void)
{
	int state;
	struct fr_recorder *recorder = prepare_to_end(&state);
	int64_t patience;

	if (!recorder)
		return;
	patience = fr_limit(recorder, FR_KEY_DUMP_ON_EXIT) ? DUMP_PATIENCE : PATIENCE;
	recorder->stop_by = fr_now() + patience / 2;
	if (fr_life_is(FR_DORMANT))
		fr_account_hand_over();
	else if (!atomic_load(&recorder->tid) && fr_life_is(FR_BUFFERING))
		atomic_store(&recorder->site.arena.header->has_exited, true);
	if (fr_life_is(FR_DORMANT) || !atomic_load(&recorder->tid)) {
		fr_life_step(FR_ON_EXIT);
	} else if (fr_life_step(FR_ON_EXIT)) {
		fr_post(FR_POST_WAKE);
		fr_life_await(FR_EXITED | FR_CRASHING, fr_now() + patience);
	}
	fr_service_leave(state);
}

static bool is_first(void)
{
	pid_t nobody = 0;

	return atomic_compare_exchange_strong(&first_to_exit, &nobody, gettid());
}

void fr_exit_finish(void)
{
	int saved = errno;

	if (fr_service.pid != getpid() || fr_crash_at_exit())
		return;
	fr_crash_hold_faults();
	if (is_first())
		wind_up();
	end();
	fr_crash_at_exit();
	errno = saved;
}

static void begin(int status, void *unused)
{
	(void)status, (void)unused;
	fr_exit_begin();
}

/* A second thread that exits lets the first end the process. If that takes long, the first may be
 * waiting for it, so it goes on as it would without us. */
void fr_exit_begin(void)
{
	int saved = errno;

	if (fr_service.pid != getpid())
		return;
	if (is_first()) {
		wind_up();
	} else if (atomic_load(&first_to_exit) != gettid() && !atomic_load(&first_is_stuck) &&
		   fr_life_is(FR_RECORDING | FR_EXITING | FR_EXITED)) {
		on_exit(begin, NULL);
		for (int64_t end = fr_now() + FIRST_EXIT_PATIENCE; fr_now() < end;)
			fr_sleep(100 * FR_MILLISECOND);
		atomic_store(&first_is_stuck, true);
		fr_exit_finish();
	}
	errno = saved;
}

static void main_thread_exits(void *unused)
{
	begin(0, unused);
}

void fr_exit_watch(void)
{
	watching = true;
	for (int i = 0; i < HANDLERS; i++)
		on_exit(begin, NULL);
	if (gettid() != getpid())
		return;
	/* glibc never frees its note of this if the main thread ends by pthread_exit(). */
	if (__lsan_disable)
		__lsan_disable();
	__cxa_thread_atexit_impl(main_thread_exits, NULL, &watching);
	if (__lsan_enable)
		__lsan_enable();
}

void fr_exit_after_fork(void)
{
	atomic_store(&first_to_exit, 0);
	atomic_store(&first_is_stuck, false);
}

static void finish(int status, void *unused)
{
	(void)status, (void)unused;
	fr_exit_finish();
}

/* A handler that is added now runs when every module's destructors have, which may still emit. */
__attribute__((destructor(101))) static void at_destruction(void)
{
	if (watching && on_exit(finish, NULL) != 0)
		fr_exit_finish();
}
