/* recorder/threads.c - see threads.h. */
#include "recorder/threads.h"

#include "recorder/settings.h"
#include "storage/private_heap.h"
#include "storage/sanitizer.h"
#include "storage/signals.h"
#include "storage/thread.h"

#include <dlfcn.h>
#include <errno.h>
#include <gnu/lib-names.h>
#include <link.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

/* The demangler recurses deeply. */
#define STACK_SIZE FR_MIB
#define CHANGE (1u << 16)

__typeof__(pthread_create) *fr_pthread_create = pthread_create;

static __typeof__(pthread_join) *join = pthread_join;
static __typeof__(pthread_detach) *detach = pthread_detach;
static size_t stack_size = STACK_SIZE;
static _Atomic uint32_t census;
static bool is_forked, children_may_start;

/* glibc takes the host's thread-local data out of each stack. */
static int add_thread_data(struct dl_phdr_info *info, size_t size, void *unused)
{
	(void)size, (void)unused;
	for (size_t i = 0; i < info->dlpi_phnum; i++)
		if (info->dlpi_phdr[i].p_type == PT_TLS)
			stack_size += info->dlpi_phdr[i].p_memsz + info->dlpi_phdr[i].p_align;
	return 0;
}

void fr_threads_prepare(void)
{
	const char *options = getenv("TSAN_OPTIONS");

	children_may_start = !fr_host_has_tsan() || (options && strstr(options, FR_TSAN_OPTIONS));
	dl_iterate_phdr(add_thread_data, NULL);
	/* Past the sanitizer, which then does not know of our threads. */
	if (fr_host_has_lsan()) {
		void *libc = dlopen(LIBC_SO, RTLD_LAZY | RTLD_NOLOAD);

		fr_pthread_create = dlsym(libc, "pthread_create");
		join = dlsym(libc, "pthread_join");
		detach = dlsym(libc, "pthread_detach");
	}
}

int fr_thread_join(pthread_t thread)
{
	return -join(thread, NULL);
}

void fr_thread_detach(pthread_t thread)
{
	detach(thread);
}

int fr_thread_start(pthread_t *thread, void *(*run)(void *), void *argument)
{
	bool was_own_work = fr_shared_own_work;
	pthread_attr_t attributes;
	sigset_t blocked, before;
	int err = is_forked && !children_may_start ? EAGAIN : pthread_attr_init(&attributes);

	if (err)
		return -err;
	pthread_attr_setstacksize(&attributes, stack_size);
	fr_signals_but_faults(&blocked);
	fr_sigmask(SIG_SETMASK, &blocked, &before);
	fr_mute();
	fr_shared_own_work = true;
	err = fr_pthread_create(thread, &attributes, run, argument);
	fr_shared_own_work = was_own_work;
	fr_unmute();
	fr_signals_restore(&before);
	pthread_attr_destroy(&attributes);
	return -err;
}

void fr_thread_begin(const char *name)
{
	fr_mute();
	fr_sanitizer_overlook(true);
	if (fr_host_has_lsan())
		__lsan_disable();
	fr_shared_own_work = true;
	prctl(PR_SET_NAME, name);
	atomic_fetch_add(&census, CHANGE + 1);
}

void fr_thread_end(void)
{
	atomic_fetch_add(&census, CHANGE - 1);
	fr_sanitizer_overlook(false);
}

uint32_t fr_thread_census(void)
{
	return atomic_load(&census);
}

void fr_thread_census_after_fork(void)
{
	atomic_store(&census, 0);
	is_forked = true;
}

void fr_thread_await_end(pid_t tid)
{
	int64_t deadline = fr_now() + FR_SECOND;

	while (tid > 0 && tgkill(getpid(), tid, 0) == 0 && fr_now() < deadline)
		fr_sleep(50 * FR_MICROSECOND);
}
