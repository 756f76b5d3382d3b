/* recctl/agent/supervisor.c - runs each of the agent's jobs in a process of its own.
 *
 * So a destination that hangs holds up no other, and each job can act as a repository's owner,
 * which is a matter for a whole process.
 *
 * Threads: one.
 * Signals: they are blocked and waited for, and the jobs inherit that.
 */
#include "recctl/agent/journal.h"
#include "recctl/agent/plan.h"
#include "recctl/agent/waiting.h"
#include "storage/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* A job that is within a name lookup, or a long chunk, is killed after this. It loses nothing. */
#define STOP_PATIENCE (700 * FR_MILLISECOND)

struct job {
	const char *destination; /* NULL if it is not wanted */
	int (*run)(struct plan *plan);
	pid_t pid; /* 0 unless it runs */
};

struct supervisor {
	struct job jobs[3];
	bool once;
	bool stopping;
	int64_t deadline;
	int status;
};

/* The kernel kills the caller when the pipe's other end closes. PR_SET_PDEATHSIG would not do:
 * acting as another user clears it. */
static void hang_on(int lifeline)
{
	char nothing;

	if (fcntl(lifeline, F_SETOWN, getpid()) || fcntl(lifeline, F_SETSIG, SIGKILL) ||
	    fcntl(lifeline, F_SETFL, O_ASYNC | O_NONBLOCK) || !read(lifeline, &nothing, 1))
		_exit(STATUS_FAILED);
}

/* Our end of the lifeline stays open for good. */
static int start(struct job *job, struct plan *plan)
{
	int lifeline[2];

	if (pipe2(lifeline, O_CLOEXEC) || (job->pid = fork()) < 0) {
		job->pid = 0;
		return report(STATUS_FAILED, "cannot start a process: %s", strerror(errno));
	}
	close(lifeline[!job->pid]);
	if (job->pid)
		return STATUS_OK;
	hang_on(lifeline[0]);
	journal_begin();
	waiting_begin(job->run == job_profiles);
	exit(job->run(plan));
}

/* Returns how many jobs run. The signal may be 0. */
static size_t signal_all(const struct supervisor *supervisor, int number)
{
	size_t count = 0;

	for (size_t i = 0; i < FR_COUNT(supervisor->jobs); i++)
		if (supervisor->jobs[i].pid)
			count += !kill(supervisor->jobs[i].pid, number);
	return count;
}

static void stop(struct supervisor *supervisor)
{
	if (supervisor->stopping)
		return;
	supervisor->stopping = true;
	supervisor->deadline = fr_now() + STOP_PATIENCE;
	signal_all(supervisor, SIGTERM);
}

static void reap(struct supervisor *supervisor, struct job *job)
{
	int how, status = STATUS_OK;

	if (!job->pid || waitpid(job->pid, &how, WNOHANG) <= 0)
		return;
	job->pid = 0;
	if (WIFEXITED(how))
		status = WEXITSTATUS(how);
	else if (!supervisor->stopping || WTERMSIG(how) != SIGKILL)
		status = report(STATUS_FAILED, "the process for %s has ended: %s", job->destination,
				strsignal(WTERMSIG(how)));
	if (status && supervisor->status != STATUS_FAILED)
		supervisor->status = status;
	/* Half an agent would pass for a whole one, and nothing would restart it. */
	if (status && status != STATUS_DAMAGED && !supervisor->once)
		stop(supervisor);
}

static void take_signal(struct supervisor *supervisor, const sigset_t *signals)
{
	struct timespec left = timespec_until(supervisor->deadline);
	int number = sigtimedwait(signals, NULL, supervisor->deadline < INT64_MAX ? &left : NULL);

	if (number == SIGCHLD) {
		for (size_t i = 0; i < FR_COUNT(supervisor->jobs); i++)
			reap(supervisor, &supervisor->jobs[i]);
	} else if (number == SIGNAL_PAUSE || number == SIGNAL_RESUME) {
		signal_all(supervisor, number);
	} else if (number > 0) {
		stop(supervisor);
	} else if (errno == EAGAIN) {
		signal_all(supervisor, SIGKILL);
		supervisor->deadline = INT64_MAX;
	}
}

int supervise(struct plan *plan)
{
	struct supervisor supervisor = {
		.jobs = { { plan->profiles || plan->pyroscope ? "profiles" : NULL, job_profiles,
			    0 },
			  { plan->s3, job_s3, 0 },
			  { plan->clickhouse[0], job_clickhouse, 0 } },
		.once = plan->once,
		.deadline = INT64_MAX,
	};
	sigset_t signals = stopping_signals();

	sigaddset(&signals, SIGNAL_PAUSE);
	sigaddset(&signals, SIGNAL_RESUME);
	sigaddset(&signals, SIGCHLD);
	signal(SIGCHLD, SIG_DFL); /* If it came to us ignored, there would be no status to reap. */
	sigprocmask(SIG_BLOCK, &signals, NULL);
	for (size_t i = 0; i < FR_COUNT(supervisor.jobs) && !supervisor.status; i++)
		if (supervisor.jobs[i].destination)
			supervisor.status = start(&supervisor.jobs[i], plan);
	if (supervisor.status)
		stop(&supervisor);
	while (signal_all(&supervisor, 0))
		take_signal(&supervisor, &signals);
	return supervisor.status;
}
