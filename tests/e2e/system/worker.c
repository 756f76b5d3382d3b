/* tests/e2e/system/worker.c - see worker.h. The conversation, and changes to the process. */
#include "worker.h"

#include <flightrec.h>

#include <dlfcn.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

static void *converse(void *unused);

pthread_t hire(void *(*work)(void *), void *argument)
{
	pthread_attr_t small;
	pthread_t thread;

	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 1 << 20);
	if (pthread_create(&thread, &small, work, argument))
		abort();
	pthread_attr_destroy(&small);
	return thread;
}

static long start(char **words)
{
	return frec_start(words[0]);
}

static long configure(char **words)
{
	return frec_configure(words[0]);
}

static long stop(char **words)
{
	(void)words;
	return frec_stop();
}

static long leave(char **words)
{
	exit((int)figure(words[0]));
}

static long leave_main(char **words)
{
	(void)words;
	pthread_detach(hire(converse, NULL));
	dprintf(STDOUT_FILENO, "0\t0\n");
	pthread_exit(NULL);
}

static long emit(char **words)
{
	frec_event *mark;
	int err = frec_define("test.Mark", 0, "", &mark);

	(void)words;
	frec_emit(mark, NULL);
	return err;
}

/* The child gives its pid and takes the orders. When it has ended, the parent gives its status. */
static long split(char **words)
{
	pid_t child = fork();
	int status;

	if (child)
		return child < 0 || waitpid(child, &status, 0) < 0 ? -errno : status;
	(void)words;
	return getpid();
}

/* confine ROOT UID */
static long confine(char **words)
{
	return chroot(words[0]) || chdir("/") || setuid((uid_t)figure(words[1])) ? -errno : 0;
}

static long load_library(char **words)
{
	return dlopen(words[0], RTLD_NOW) ? 0 : -ENOENT;
}

/* forbid ERRNO: how perf_event_open fails from now on, as under a container's profile. */
static long forbid(char **words)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_perf_event_open, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | (unsigned)figure(words[0])),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};

	prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
	return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ 4, code }) ? -errno
											   : 0;
}

static const struct order process_orders[] = {
	{ "start", start },
	{ "emit", emit },
	{ "configure", configure },
	{ "stop", stop },
	{ "exit", leave },
	{ "leave-main", leave_main },
	{ "fork", split },
	{ "confine", confine },
	{ "dlopen", load_library },
	{ "forbid", forbid },
	{ 0 },
};

static long dispatch(char *line)
{
	const struct order *tables[] = { process_orders, load_orders, paging_orders, NULL };
	const char *name = strsep(&line, "\t");
	char *words[5] = { 0 };

	for (int i = 0; i < 4; i++)
		words[i] = strsep(&line, "\t");
	for (const struct order **table = tables; *table; table++)
		for (const struct order *order = *table; order->name; order++)
			if (!strcmp(name, order->name))
				return order->obey(words);
	return -ENOSYS;
}

/* The test waits for each answer, so a read gives one line. */
static void *converse(void *unused)
{
	char line[4096];

	for (ssize_t got; (got = read(STDIN_FILENO, line, sizeof(line))) > 0;) {
		long result;

		line[got - 1] = '\0';
		result = dispatch(line);
		if (result < 0)
			dprintf(STDOUT_FILENO, "%ld\t%s\n", result, frec_error());
		else
			dprintf(STDOUT_FILENO, "0\t%ld\n", result);
	}
	return unused;
}

int main(void)
{
	converse(NULL);
	return 0;
}
