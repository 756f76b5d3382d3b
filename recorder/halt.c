/* recorder/halt.c - see halt.h. It takes over the signal by which glibc changes every thread's ids,
 * since glibc lets no thread block that one. */
#include "recorder/halt.h"

#include "repository/io.h"
#include "storage/lane.h"
#include "storage/private_heap.h"
#include "storage/sanitizer.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#define UNBLOCKABLE (__SIGRTMIN + 1)
#define PASSES_MAX 4

/* As the kernel has it, on both architectures. */
struct raw_action {
	void (*handler)(int);
	unsigned long flags;
	void (*restorer)(void);
	uint64_t mask;
};

static int64_t halted_until;

static void halt(int signal)
{
	int saved = errno;

	(void)signal;
	if (fr_shared_own_work)
		return;
	/* Salvage leaves an unfinished event out, so the dump need not wait for it. */
	for (int i = 0; fr_self && i < FR_LANES; i++)
		fr_lane_leave(&fr_self->lanes[i]);
	while (fr_now() < halted_until)
		fr_sleep(100 * FR_MILLISECOND);
	errno = saved;
}

static void send_to(pid_t tid)
{
	if (tid > 0 && tid != gettid())
		tgkill(getpid(), tid, UNBLOCKABLE);
}

/* Returns how many there are. Not on the signal stack, which may be small. */
static unsigned send_to_all(int tasks)
{
	static struct fr_listing listing;
	const char *name;
	unsigned count = 0;

	for (fr_listing_open(&listing, tasks); (name = fr_listing_next(&listing)); count++)
		send_to((pid_t)strtol(name, NULL, 10));
	return count;
}

void fr_halt_other_threads(int signal, int64_t deadline)
{
	struct raw_action action;
	unsigned count = 0, before;
	int tasks;

	/* ThreadSanitizer cannot bear a handler that it does not know of. */
	if (__tsan_init)
		return;
	halted_until = deadline;
	/* For its restorer, which glibc does not export. */
	if (syscall(SYS_rt_sigaction, signal, NULL, &action, sizeof(action.mask)) != 0)
		return;
	action.handler = halt;
	action.flags = (action.flags | SA_ONSTACK | SA_RESTART) &
		       ~(unsigned long)(SA_SIGINFO | SA_RESETHAND | SA_NODEFER);
	action.mask = UINT64_MAX;
	if (syscall(SYS_rt_sigaction, UNBLOCKABLE, &action, NULL, sizeof(action.mask)) != 0)
		return;
	/* Those that we know come first: that is quicker, and needs no /proc. */
	for (uint32_t slot = 0; slot < fr_thread_slots(); slot++)
		send_to(fr_thread_owner(slot));
	tasks = open("/proc/self/task", O_PATH | O_DIRECTORY | O_CLOEXEC);
	/* Again, if one has started another meanwhile. */
	for (int pass = 0; pass < PASSES_MAX; pass++) {
		before = count;
		count = send_to_all(tasks);
		if (count == before)
			break;
	}
	fr_close(tasks);
}
