/* tests/e2e/subject/habits.c - scenes of what programs get away with when they are alone. */
#include "subject.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>

#define EXITING 16

static pthread_barrier_t barrier;
static volatile sig_atomic_t calls;
static int *volatile nowhere;

static long status_field(const char *name, int base)
{
	FILE *status = fopen("/proc/self/status", "re");
	char line[256];
	long value = -1;

	while (status && fgets(line, sizeof(line), status))
		if (!strncmp(line, name, strlen(name)))
			value = (long)strtoul(line + strlen(name), NULL, base);
	REQUIRE(status && fclose(status) == 0);
	return value;
}

static void *exit_with_others(void *unused)
{
	pthread_barrier_wait(&barrier);
	exit(0);
	return unused;
}

static void exits(const long *numbers)
{
	(void)numbers;
	meet("ready");
	pthread_barrier_init(&barrier, NULL, EXITING);
	for (int i = 0; i < EXITING; i++)
		spawn(exit_with_others, NULL);
	for (;;)
		pause();
}

/* NOLINTBEGIN(bugprone-signal-handler,cert-sig30-c,cert-msc54-cpp): that is the point */
static void fork_in_handler(int signal)
{
	pid_t child = fork();

	if (child == 0)
		_exit(signal);
	waitpid(child, NULL, 0);
	calls++;
}

static void print_and_exit(int signal)
{
	printf("signal %d\n", signal);
	exit(0);
}

static void count(int signal)
{
	calls += signal != 0;
}
/* NOLINTEND(bugprone-signal-handler,cert-sig30-c,cert-msc54-cpp) */

static void allocate_under_alarms(void (*handler)(int), int until)
{
	signal(SIGALRM, handler);
	setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 5000 }, { 0, 5000 } }, NULL);
	while (calls < until) {
		/* Too large for the thread's cache, so it takes the lock. */
		void *volatile block = malloc(4096);

		free(block);
	}
	signal(SIGALRM, SIG_IGN);
}

static void handler_forks(const long *numbers)
{
	allocate_under_alarms(fork_in_handler, (int)numbers[0]);
}

static void handler_prints(const long *numbers)
{
	(void)numbers;
	allocate_under_alarms(print_and_exit, 1);
}

static void forbid(long number)
{
	struct sock_filter filter[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, (unsigned)number, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};

	REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
	REQUIRE(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC,
			&(struct sock_fprog){ sizeof(filter) / sizeof(*filter), filter }) == 0);
}

static void confined_alarms(const long *numbers)
{
	forbid(SYS_rt_tgsigqueueinfo);
	allocate_under_alarms(count, (int)numbers[0]);
}

/* confine PROGRAM [ARGUMENT]... */
static void confine(const long *numbers)
{
	(void)numbers;
	forbid(SYS_socket);
	execvp(arguments[2], arguments + 2);
	fail("exec", __LINE__);
}

/* reserve MIB */
static void reserve(const long *numbers)
{
	void *volatile block;

	meet("ready");
	block = malloc((size_t)numbers[0] << 20);
	REQUIRE(block);
	free(block);
}

static void *wait_for_all(void *unused)
{
	pthread_barrier_wait(&barrier);
	for (;;)
		pause();
	return unused;
}

/* crowd THREADS */
static void crowd(const long *numbers)
{
	pthread_barrier_init(&barrier, NULL, (unsigned)numbers[0] + 1);
	for (long i = 0; i < numbers[0]; i++)
		spawn(wait_for_all, NULL);
	pthread_barrier_wait(&barrier);
	meet("ready");
}

/* Then it is confined, and starts a thread, for which a signal stack is mapped. */
static void lock_all(const long *numbers)
{
	meet("ready");
	REQUIRE(mlockall(MCL_CURRENT | MCL_FUTURE) == 0);
	meet("locked");
	forbid(SYS_munlock);
	crowd(numbers);
}

static void fail_to_lock_all(const long *numbers)
{
	static char secret[1];
	long locked;

	(void)numbers;
	REQUIRE(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ 1 << 16, 1 << 16 }) == 0);
	REQUIRE(mlock(secret, sizeof(secret)) == 0);
	locked = status_field("VmLck:", 10);
	REQUIRE(mlockall(MCL_CURRENT) != 0 && errno == ENOMEM);
	REQUIRE(locked > 0 && status_field("VmLck:", 10) == locked);
}

static NAMED void serve_one(int64_t ns)
{
	burn(ns);
	STAY();
}

/* short-children COUNT MS: one after the other. */
static void short_children(const long *numbers)
{
	meet("ready");
	for (long i = 0; i < numbers[0]; i++) {
		if (fork() == 0) {
			serve_one(numbers[1] * MS);
			exit(0);
		}
		wait(NULL);
	}
}

/* idle-workers COUNT: they end with their parent's input. */
static void idle_workers(const long *numbers)
{
	int ends[2];
	char byte;

	REQUIRE(pipe(ends) == 0);
	for (long i = 0; i < numbers[0]; i++) {
		if (fork() == 0) {
			close(ends[1]);
			exit((int)read(ends[0], &byte, 1));
		}
	}
	meet("ready");
	close(ends[1]);
	while (wait(NULL) > 0)
		;
}

static void start_again(int signal)
{
	(void)signal;
	execl(arguments[0], arguments[0], "restart", "1", NULL);
}

/* restart AGAIN: from a crash handler. */
static void restart(const long *numbers)
{
	if (numbers[0]) {
		REQUIRE(status_field("SigBlk:", 16) == 0);
		return;
	}
	meet("ready");
	sigaction(SIGSEGV, &(struct sigaction){ .sa_handler = start_again, .sa_flags = SA_NODEFER },
		  NULL);
	*nowhere = 1;
}

static sigjmp_buf escape;

static void jump_out(int signal)
{
	siglongjmp(escape, signal);
}

static void probe(const long *numbers)
{
	struct sigaction once = { .sa_handler = jump_out, .sa_flags = (int)SA_RESETHAND }, before;

	(void)numbers;
	meet("ready");
	sigaction(SIGSEGV, &once, &before);
	if (!sigsetjmp(escape, 1))
		*nowhere = 1;
	sigaction(SIGSEGV, &before, NULL);
	meet("probed");
	serve_one(100 * MS);
}

static void block_all_and_return(int signal)
{
	sigset_t all;

	(void)signal;
	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, NULL);
}

static void mask_in_handler(const long *numbers)
{
	sigset_t blocked;

	(void)numbers;
	signal(SIGUSR1, block_all_and_return);
	raise(SIGUSR1);
	REQUIRE(sigprocmask(SIG_BLOCK, NULL, &blocked) == 0 && !sigismember(&blocked, SIGURG));
	signal(SIGURG, count);
	raise(SIGURG);
	REQUIRE(calls == 1);
}

const struct scene habit_scenes[] = {
	{ "exits", exits },
	{ "handler-forks", handler_forks },
	{ "handler-prints", handler_prints },
	{ "confined-alarms", confined_alarms },
	{ "confine", confine },
	{ "reserve", reserve },
	{ "crowd", crowd },
	{ "lock-all", lock_all },
	{ "fail-to-lock-all", fail_to_lock_all },
	{ "short-children", short_children },
	{ "idle-workers", idle_workers },
	{ "restart", restart },
	{ "probe", probe },
	{ "mask-in-handler", mask_in_handler },
	{ 0 },
};
