/* tests/e2e/subject/process.c - see subject.h. Hosts that fork, exec and change what they are. */
#include "subject.h"

#include <dlfcn.h>
#include <errno.h>
#include <grp.h>
#include <linux/capability.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#define NOBODY 65534

static void await_child(pid_t child)
{
	int status;

	REQUIRE(child > 0 && TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) == child &&
		status == 0);
}

/* big-fork MIB: copying the page tables takes many periods. */
static void big_fork(const long *numbers)
{
	size_t size = (size_t)numbers[0] << 20;
	char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	madvise(memory, size, MADV_NOHUGEPAGE);
	memory[0] = 1;
	/* Reading maps the page of zeros: page tables, without the memory. */
	for (size_t at = 0; at < size; at += 4096)
		(void)*(volatile char *)(memory + at);
	for (int i = 0; i < 3; i++) {
		pid_t child = fork();

		if (!child)
			_exit(0);
		await_child(child);
	}
}

static NAMED void in_child(int64_t ns)
{
	burn(ns);
	STAY();
}

/* child MS */
static void child(const long *numbers)
{
	pid_t pid = fork();

	if (!pid) {
		in_child(numbers[0] * MS);
		_exit(0);
	}
	await_child(pid);
}

/* execs COUNT: each time with a sample pending. The last program has no handler for it. */
static void execs(const long *numbers)
{
	sigset_t sampling, pending;
	char left[24];

	sigemptyset(&sampling);
	sigaddset(&sampling, SIGURG);
	sigprocmask(SIG_UNBLOCK, &sampling, NULL);
	if (!numbers[0]) {
		burn(20 * MS);
		return;
	}
	sigprocmask(SIG_BLOCK, &sampling, NULL);
	do
		burn(MS);
	while (sigpending(&pending) == 0 && !sigismember(&pending, SIGURG));
	if (numbers[0] == 1)
		unsetenv("LD_PRELOAD");
	snprintf(left, sizeof(left), "%ld", numbers[0] - 1);
	execl(arguments[0], arguments[0], "execs", left, NULL);
	fail("exec", __LINE__);
}

static NAMED void afterwards(void)
{
	burn(200 * MS);
	meet("after");
}

static void failed_exec(const long *numbers)
{
	(void)numbers;
	meet("before");
	REQUIRE(execl("/", "/", NULL) < 0 && errno == EACCES);
	afterwards();
}

static void shell(const char *command)
{
	int status = system(command); /* NOLINT(cert-env33-c): the shell is the point */

	REQUIRE(status == 0);
}

/* commands COUNT */
static void commands(const long *numbers)
{
	meet("ready");
	for (long i = 0; i < numbers[0]; i++)
		shell("exec true");
	shell("ls /proc/self/fd");
}

static void user_namespace(const long *numbers)
{
	if (numbers[0])
		meet("before");
	REQUIRE(unshare(CLONE_NEWUSER) == 0);
}

/* As setpriv does. */
static void keep_capabilities(const long *numbers)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[2] = { { .effective = 1 << CAP_SETGID,
						    .permitted = 1 << CAP_SETGID } };

	(void)numbers;
	meet("before");
	REQUIRE(prctl(PR_SET_KEEPCAPS, 1, 0, 0, 0) == 0 && setuid(NOBODY) == 0);
	REQUIRE(syscall(SYS_capset, &header, sets) == 0 && setgid(NOBODY) == 0);
	afterwards();
}

/* Without them it may not change its groups, though a thread that still had them could. */
static void drop_capabilities(const long *numbers)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct none[2] = { 0 };

	if (numbers[0])
		meet("before");
	REQUIRE(syscall(SYS_capset, &header, none) == 0 && setgroups(0, NULL) < 0 &&
		errno == EPERM);
}

static void become_daemon(const long *numbers)
{
	(void)numbers;
	meet("before");
	REQUIRE(daemon(1, 1) == 0 && getsid(0) == getpid());
	in_child(300 * MS);
	quick_exit(0);
}

/* plugin PATH: its constructor waits for a thread that uses C++. */
static void load_plugin(const long *numbers)
{
	(void)numbers;
	setenv("PLUGIN_THREAD", "1", true);
	REQUIRE(dlopen(arguments[2], RTLD_NOW));
}

static void jail(const long *numbers)
{
	(void)numbers;
	REQUIRE(chroot("jail") == 0 && chdir("/") == 0 && setgid(NOBODY) == 0 &&
		setuid(NOBODY) == 0);
	afterwards();
}

const struct scene process_scenes[] = {
	{ "big-fork", big_fork },
	{ "child", child },
	{ "execs", execs },
	{ "failed-exec", failed_exec },
	{ "commands", commands },
	{ "user-namespace", user_namespace },
	{ "keep-capabilities", keep_capabilities },
	{ "jail", jail },
	{ "drop-capabilities", drop_capabilities },
	{ "daemon", become_daemon },
	{ "plugin", load_plugin },
	{ 0 },
};
