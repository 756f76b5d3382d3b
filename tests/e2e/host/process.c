/* tests/e2e/host/process.c - see host.h. What services do to their own process. */
#include "host.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <signal.h>
#include <sqlite3.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define FILTER_MAX 256

static long checked(long result)
{
	return result < 0 ? -errno : 0;
}

static long reap(pid_t child)
{
	int status = -1;

	if (child < 0 || TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0)
		return -errno;
	return status;
}

/* fork [daemon]: the child answers, and takes the commands until it ends; then the parent gives
 * its status. A daemon's parent ends at once. */
static long fork_child(char **words)
{
	pid_t child = fork();

	if (child > 0 && words[0])
		_exit(0);
	if (child != 0)
		return reap(child);
	lanes_after_fork();
	say("%d", getpid());
	return 0;
}

static void use_sqlite(void)
{
	sqlite3 *db;

	if (sqlite3_open(":memory:", &db) || sqlite3_exec(db, "SELECT random()", NULL, NULL, NULL))
		_exit(1);
	sqlite3_close(db);
}

/* children COUNT exec|EVENTS [UID]: one after the other. Gives the first bad status. */
static long children(char **words)
{
	long status = 0;

	for (long i = number(words[0]); i > 0 && !status; i--) {
		pid_t child = fork();

		if (child == 0 && is(words[1], "exec"))
			_exit(execl("/bin/sh", "sh", "-c",
				    "exit $(($(ls /proc/$$/fd | wc -l) > 5))", NULL));
		if (child == 0) {
			unsigned lane = lane_open();

			if (words[2] && setuid((uid_t)number(words[2])))
				_exit(1);
			use_sqlite();
			for (long k = number(words[1]); k > 0; k--)
				lane_emit(lane, LOAD_MIXED);
			exit(0);
		}
		status = reap(child);
	}
	return status;
}

/* brood COUNT EVENTS ENDING [PAUSE]: all at once. Each ends by exit, _exit or exec, and rests so
 * many microseconds after each hundred events. */
static long brood(char **words)
{
	long pause = number(words[3]);
	int status, worst = 0;

	for (long i = number(words[0]); i > 0; i--) {
		unsigned lane;

		if (fork() != 0)
			continue;
		lane = lane_open();
		for (long k = number(words[1]); k > 0; k--) {
			lane_emit(lane, LOAD_PLAIN);
			if (pause && k % 100 == 0)
				nap_us(pause);
		}
		if (is(words[2], "exec"))
			execl("/bin/true", "true", NULL);
		(is(words[2], "exit") ? exit : _exit)(0);
	}
	while (wait(&status) > 0)
		worst |= status;
	return worst;
}

static unsigned signalled_lane;

static void emit_in_handler(int signal)
{
	(void)signal;
	lane_emit(signalled_lane, LOAD_PLAIN);
}

/* odd-child raw|signalled: one made without fork handlers, or whose only event is a handler's. */
static long odd_child(char **words)
{
	pid_t child = is(words[0], "raw") ? _Fork() : fork();

	if (child != 0)
		return reap(child);
	signalled_lane = lane_open();
	sigaction(SIGUSR2, &(struct sigaction){ .sa_handler = emit_in_handler }, NULL);
	raise(SIGUSR2);
	if (is(words[0], "raw"))
		_exit(0);
	exit(0);
}

/* reopen DIRECTORY COUNT: closes every descriptor above 2, and opens files in their place. */
static long reopen(char **words)
{
	char path[4096];

	close_range(STDERR_FILENO + 1, ~0u, 0);
	for (long i = 0; i < number(words[1]); i++) {
		snprintf(path, sizeof(path), "%s/%ld", words[0], i);
		if (open(path, O_RDWR | O_CREAT, 0600) != STDERR_FILENO + 1 + i)
			return -EBADF;
	}
	return 0;
}

/* As another copy of SQLite would. Closing a file drops all of a process's locks on it. */
static long open_and_close(char **words)
{
	return checked(close(open(words[0], O_RDONLY | O_CLOEXEC)));
}

/* drop UID [ROOT] */
static long drop(char **words)
{
	uid_t id = (uid_t)number(words[0]);

	if (words[1] && (chroot(words[1]) || chdir("/")))
		return -errno;
	return checked(setgroups(0, NULL) || setgid(id) || setuid(id) ? -1 : 0);
}

static long dumpable(char **words)
{
	(void)words;
	say("%d", prctl(PR_GET_DUMPABLE));
	return 0;
}

static long set_umask(char **words)
{
	umask((mode_t)number(words[0]));
	return 0;
}

static long limit_files(char **words)
{
	rlim_t size = (rlim_t)number(words[0]);

	return checked(setrlimit(RLIMIT_FSIZE, &(struct rlimit){ size, size }));
}

/* Blocks SIGTERM only now, sends it to the process, and gives the signal that it takes. */
static long take_sigterm(char **words)
{
	sigset_t wanted;
	int signal = 0;

	(void)words;
	sigemptyset(&wanted);
	sigaddset(&wanted, SIGTERM);
	pthread_sigmask(SIG_BLOCK, &wanted, NULL);
	kill(getpid(), SIGTERM);
	sigwait(&wanted, &signal);
	say("%d", signal);
	return 0;
}

static long user_namespace(char **words)
{
	(void)words;
	return checked(unshare(CLONE_NEWUSER));
}

/* seccomp NUMBER,NUMBER...: any other system call, on any thread, kills the process. */
static long allow_only(char **words)
{
	struct sock_filter code[2 * FILTER_MAX + 2] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
	};
	struct sock_fprog program = { 1, code };

	for (char *word; program.len < 2 * FILTER_MAX && (word = strsep(&words[0], ","));) {
		code[program.len++] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K,
								   (uint32_t)number(word), 0, 1);
		code[program.len++] =
			(struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
	}
	code[program.len++] =
		(struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS);
	prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
	return checked(
		syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &program));
}

static void *outlive_main(void *unused)
{
	lane_emit(lane_open(), LOAD_PLAIN);
	printf("0\tbuffered until exit\n");
	return unused;
}

static long end_main_thread(char **words)
{
	(void)words;
	pthread_detach(spawn(outlive_main, NULL));
	pthread_exit(NULL);
}

static void emit_at_exit(void)
{
	lane_emit(lane_open(), LOAD_PLAIN);
}

static long register_exit_handler(char **words)
{
	(void)words;
	return atexit(emit_at_exit);
}

const struct command process_commands[] = {
	{ "fork", fork_child },
	{ "children", children },
	{ "brood", brood },
	{ "odd-child", odd_child },
	{ "reopen", reopen },
	{ "open-and-close", open_and_close },
	{ "drop", drop },
	{ "dumpable", dumpable },
	{ "umask", set_umask },
	{ "limit-files", limit_files },
	{ "take-sigterm", take_sigterm },
	{ "user-namespace", user_namespace },
	{ "seccomp", allow_only },
	{ "end-main-thread", end_main_thread },
	{ "atexit", register_exit_handler },
	{ 0 },
};
