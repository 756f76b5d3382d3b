/* tests/e2e/crash/scenes.c - hosts that crash under rare conditions: scenes SCENE SETTINGS.
 *
 * Linked with --wrap for clock_gettime and sysconf, so that a scene can set both.
 */
#include "storage/hook.h"

#include <flightrec.h>
#include <pthread.h>
#include <semaphore.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define UNCHECKED \
	__attribute__((noinline, used, no_sanitize("address", "undefined", "thread"))) static
#define LARGE_FRAME (1 << 20)

FREC_EVENT(second, "test.Second", FREC_INSTANT, FREC_U32(number));

static volatile int *volatile wild = (int *)0x1230;
static const char *scene = "", *settings;
static struct sigaction replaced;
static atomic_long seconds_skipped;
static _Thread_local bool stalls_in_walk;
static sem_t stalled;
static sigjmp_buf escape;

static bool is(const char *name)
{
	return !strcmp(scene, name);
}

int __real_clock_gettime(clockid_t clock, struct timespec *time);
int __wrap_clock_gettime(clockid_t clock, struct timespec *time)
{
	int result = __real_clock_gettime(clock, time);

	time->tv_sec += atomic_load(&seconds_skipped);
	return result;
}

/* The library asks before main() runs. */
long __real_sysconf(int name);
long __wrap_sysconf(int name)
{
	return name == _SC_MINSIGSTKSZ && getenv("LARGE_FRAMES") ? LARGE_FRAME
								 : __real_sysconf(name);
}

long fr_hook(const char *name)
{
	if (is("interrupted") && !strcmp(name, "crash.salvaging"))
		raise(SIGUSR1);
	if (stalls_in_walk && !strcmp(name, "unwind-probe"))
		for (sem_post(&stalled);;)
			pause();
	return is("history") && !strcmp(name, "clock.counter-is-unstable");
}

static void start(void)
{
	if (frec_start(settings))
		_exit(99);
}

static void handle(int signal, void (*handler)(int, siginfo_t *, void *), unsigned flags)
{
	struct sigaction action = { .sa_sigaction = handler, .sa_flags = (int)flags | SA_SIGINFO };

	sigaction(signal, &action, &replaced);
}

UNCHECKED void write_wildly(void)
{
	*wild = 1;
}

UNCHECKED void pass_on(int signal, siginfo_t *info, void *context)
{
	replaced.sa_sigaction(signal, info, context);
}

/* The dump is written on another stack, so the kernel would put this over the fault's frame. */
static void must_not_run(int signal, siginfo_t *info, void *context)
{
	(void)signal, (void)info, (void)context;
	_exit(98);
}

/* A handler that came after ours, and blocks nothing. */
static void abort_through_a_later_handler(void)
{
	int ends[2];

	start();
	handle(SIGUSR1, must_not_run, SA_ONSTACK);
	handle(SIGABRT, pass_on, SA_ONSTACK);
	if (is("closed-pipe") && !pipe(ends)) {
		signal(SIGPIPE, SIG_DFL);
		dup2(ends[1], STDERR_FILENO);
		close(ends[0]);
	}
	raise(SIGABRT);
}

static void give_up(int signal, siginfo_t *info, void *context)
{
	(void)info, (void)context;
	if (is("nodefer-jump") && signal == SIGSEGV)
		siglongjmp(escape, 1);
	if (is("nodefer-abort"))
		abort();
	if (is("nodefer-raise"))
		raise(signal);
	exit(43);
}

static void fault_with_the_signal_unblocked(void)
{
	handle(SIGSEGV, give_up, SA_NODEFER | SA_RESETHAND);
	handle(SIGTERM, give_up, 0);
	start();
	FREC_EMIT(second, 0);
	if (!sigsetjmp(escape, 1))
		write_wildly();
	raise(SIGTERM);
}

static void *fault_and_stall(void *unused)
{
	stalls_in_walk = true;
	write_wildly();
	return unused;
}

static void stall_another_thread(void)
{
	pthread_t thread;

	sem_init(&stalled, 0, 0);
	pthread_create(&thread, NULL, fault_and_stall, NULL);
	sem_wait(&stalled);
}

static void leave_at_once(int signal, siginfo_t *info, void *context)
{
	(void)signal, (void)info, (void)context;
	if (is("followed"))
		stall_another_thread();
	_exit(42);
}

static void fault_beside_another_thread(void)
{
	handle(SIGSEGV, leave_at_once, SA_NODEFER);
	start();
	if (is("overtaking"))
		stall_another_thread();
	write_wildly();
}

static void take_abort_in_sigsuspend(void)
{
	sigset_t all, none;

	start();
	sigfillset(&all);
	sigemptyset(&none);
	sigprocmask(SIG_BLOCK, &all, NULL);
	raise(SIGABRT);
	sigsuspend(&none);
}

/* Takes the room that the kernel's frame would. */
UNCHECKED void pass_on_below_a_large_frame(int signal, siginfo_t *info, void *context)
{
	volatile char frame[LARGE_FRAME];

	for (size_t i = sizeof(frame); i--;)
		frame[i] = 0;
	pass_on(signal, info, context);
	frame[0] = 1;
}

UNCHECKED int overflow_stack(int depth) /* NOLINT(misc-no-recursion) */
{
	volatile char frame[512];

	frame[depth % 512] = 1;
	return wild ? overflow_stack(depth + 1) + frame[depth % 512] : 0;
}

static void *emit_and_overflow(void *unused)
{
	pthread_setname_np(pthread_self(), "worker");
	FREC_EMIT(second, 0);
	overflow_stack(0);
	return unused;
}

static void overflow_with_large_frames(void)
{
	pthread_t thread;

	start();
	handle(SIGSEGV, pass_on_below_a_large_frame, SA_ONSTACK);
	pthread_create(&thread, NULL, emit_and_overflow, NULL);
	pthread_join(thread, NULL);
}

/* A chunk for each second. */
static void fault_after_forty_seconds(void)
{
	start();
	for (uint32_t number = 0; number < 40; number++) {
		FREC_EMIT(second, number);
		atomic_fetch_add(&seconds_skipped, 1);
		if (frec_dump("rotation.jfr"))
			_exit(99);
	}
	write_wildly();
}

int main(int count, char **words)
{
	if (count != 3)
		return 2;
	scene = words[1];
	settings = words[2];
	if (is("interrupted") || is("closed-pipe"))
		abort_through_a_later_handler();
	else if (!strncmp(scene, "nodefer", strlen("nodefer")))
		fault_with_the_signal_unblocked();
	else if (is("overtaking") || is("followed"))
		fault_beside_another_thread();
	else if (is("suspended"))
		take_abort_in_sigsuspend();
	else if (is("large-frames"))
		overflow_with_large_frames();
	else if (is("history"))
		fault_after_forty_seconds();
	return 0;
}
