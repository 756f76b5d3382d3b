/* recorder/crash.c - see crash.h. Decides what a fault means, and how the process ends. */
#include "recorder/crash.h"

#include "checkpoint/unwind/unwind.h"
#include "recorder/crash_dump.h"
#include "storage/epoch.h"
#include "storage/hook.h"
#include "storage/text.h"

#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define DEADLINE (5 * FR_SECOND)
#define RETRACT_AFTER (500 * FR_MILLISECOND)
#define ABORT_WITHIN_FRAMES 6

/* Above its state, a record's word has the signal, the thread and a serial number. */
#define WORD_SIGNAL(word) ((int)((word) >> 2 & 0x3f))
#define WORD_TID(word) ((pid_t)((word) >> 8 & 0xffffff))
#define WORD_SERIAL (UINT64_C(1) << 32)

static struct slot {
	int signal;
	bool installed;
	struct sigaction earlier;
} slots[] = { { .signal = SIGSEGV },
	      { .signal = SIGBUS },
	      { .signal = SIGILL },
	      { .signal = SIGFPE },
	      { .signal = SIGABRT } };

static uintptr_t abort_start;
/* The thread that writes the dump, and for which signal. Sequentially consistent. */
static _Atomic pid_t writer;
static _Atomic int fatal_signal;
static atomic_bool dump_done;

static void on_signal(int signal, siginfo_t *info, void *context);

static void set_action(int signal, bool ours)
{
	struct sigaction action = { .sa_handler = SIG_DFL };

	if (ours) {
		action = (struct sigaction){ .sa_sigaction = on_signal,
					     .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART };
		sigfillset(&action.sa_mask);
	}
	sigaction(signal, &action, NULL);
}

static bool is_ours(int signal)
{
	struct sigaction now;

	return sigaction(signal, NULL, &now) == 0 && now.sa_sigaction == on_signal;
}

void fr_crash_install(void)
{
	fr_crash_dump_reserve();
	if (!abort_start)
		abort_start = (uintptr_t)dlsym(RTLD_NEXT, "abort");
	for (struct slot *slot = slots; slot < slots + FR_COUNT(slots); slot++) {
		struct sigaction now;

		/* A later handler may call ours; but one that gives way to the default does not. */
		if (sigaction(slot->signal, NULL, &now) != 0 || now.sa_sigaction == on_signal ||
		    (slot->installed && now.sa_handler != SIG_DFL && now.sa_handler != SIG_IGN))
			continue;
		slot->earlier = now;
		slot->installed = true;
		set_action(slot->signal, true);
	}
}

void fr_crash_uninstall(void)
{
	/* Visitors may be on their way to a dump for as long as a stop is not complete. */
	if (!(atomic_load(&fr_epoch) & FR_EPOCH_OFF) || !fr_epoch_left(UINT64_MAX))
		return;
	for (struct slot *slot = slots; slot < slots + FR_COUNT(slots); slot++)
		if (is_ours(slot->signal) && sigaction(slot->signal, &slot->earlier, NULL) == 0)
			slot->installed = false;
	fr_crash_dump_release();
}

void fr_crash_after_fork(void)
{
	atomic_store(&writer, 0);
}

static void describe(struct fr_crash *crash, const struct fr_arena *arena, const siginfo_t *info,
		     const void *context)
{
	struct fr_walk walk = { .frames = crash->frames, .max = FR_FRAMES_MAX };

	memset(crash, 0, sizeof(*crash));
	crash->ticks = fr_ticks();
	crash->signal = info->si_signo;
	crash->code = info->si_code;
	crash->address = info->si_code > 0 ? (uintptr_t)info->si_addr : 0;
	crash->thread.key = atomic_fetch_add(&arena->header->thread_keys, 1) + 1;
	crash->thread.tid = (uint64_t)gettid();
	prctl(PR_GET_NAME, crash->thread.name);
	fr_unwind_context(&(struct fr_unwinder){ 0 }, context, &walk);
	crash->frame_count = walk.count;
	crash->frames[walk.count] = walk.truncated;
	for (uint32_t i = 0; i < walk.count; i++)
		fr_modules_publish(arena->modules.start, arena->modules.size,
				   fr_frame_module(crash->frames[i]));
}

/* Whether the record is this thread's, and the thread is still inside the host's handler. */
static bool is_being_handled(uint64_t word, const sigset_t *blocked)
{
	return word % FR_CRASH_STATES == FR_CRASH_PROVISIONAL && WORD_TID(word) == gettid() &&
	       sigismember(blocked, WORD_SIGNAL(word)) == 1;
}

/* Returns the record's word, or 0 if another thread is using the record. */
static uint64_t leave_record(const struct fr_arena *arena, const siginfo_t *info,
			     const void *context, enum fr_crash_state state)
{
	struct fr_crash_record *record = arena->crash;
	uint64_t word = atomic_load(&record->word);
	uint64_t mine = (word & -WORD_SERIAL) + WORD_SERIAL + ((uint64_t)gettid() << 8) +
			((uint64_t)info->si_signo << 2);

	if (word % FR_CRASH_STATES == FR_CRASH_WRITING ||
	    word % FR_CRASH_STATES == FR_CRASH_FATAL ||
	    !atomic_compare_exchange_strong(&record->word, &word, mine | FR_CRASH_WRITING))
		return 0;
	describe(&record->crash, arena, info, context);
	fr_crash_publish(record, mine | state);
	return mine | state;
}

static void take_back(const struct fr_arena *arena, uint64_t word)
{
	atomic_compare_exchange_strong(&((struct fr_crash_record *)arena->crash)->word, &word,
				       word - FR_CRASH_PROVISIONAL);
}

/* While the host's handler runs, the kernel shows its signal as blocked. */
static bool has_blocked(pid_t tid, int signal)
{
	char path[64], status[4096];
	struct fr_text text = fr_text_in(path, sizeof(path));
	const char *field;
	ssize_t size;
	int fd, digit;

	fr_text_add(&text, "/proc/self/task/");
	fr_text_add_number(&text, (uint64_t)tid, 10, 1);
	fr_text_add(&text, "/status");
	fd = open(path, O_RDONLY | O_CLOEXEC);
	size = fd < 0 ? 0 : read(fd, status, sizeof(status) - 1);
	fr_close(fd);
	status[FR_MAX(size, 0)] = '\0';
	field = strstr(status, "\nSigBlk:\t");
	if (!field || strlen(field) < 9 + 16 || signal < 1)
		return false;
	digit = (unsigned char)field[9 + 15 - (signal - 1) / 4];
	return (digit <= '9' ? digit - '0' : digit - 'a' + 10) >> (signal - 1) % 4 & 1;
}

void fr_crash_retract(struct fr_crash_watch *watch, const struct fr_arena *arena)
{
	uint64_t word = atomic_load(&((struct fr_crash_record *)arena->crash)->word);

	if (word != watch->word)
		*watch = (struct fr_crash_watch){ word, fr_now() };
	else if (word % FR_CRASH_STATES == FR_CRASH_PROVISIONAL &&
		 fr_now() - watch->since >= RETRACT_AFTER &&
		 !has_blocked(WORD_TID(word), WORD_SIGNAL(word)))
		take_back(arena, word);
}

/* Through the system calls, since glibc's timer_create() may allocate. */
static int start_timer(int signal, int64_t after)
{
	struct sigevent event = { .sigev_notify =
					  signal == SIGKILL ? SIGEV_SIGNAL : SIGEV_THREAD_ID,
				  .sigev_signo = signal };
	struct itimerspec when = { .it_value = { after / FR_SECOND, after % FR_SECOND } };
	int timer = -1;

	event._sigev_un._tid = gettid();
	if (syscall(SYS_timer_create, CLOCK_MONOTONIC, &event, &timer) == 0)
		syscall(SYS_timer_settime, timer, 0, &when, NULL);
	return timer;
}

static void mask_faults(int how)
{
	sigset_t faults;

	sigemptyset(&faults);
	for (size_t i = 0; i < FR_COUNT(slots); i++)
		sigaddset(&faults, slots[i].signal);
	pthread_sigmask(how, &faults, NULL);
}

/* For when there is no context left to return to. */
static _Noreturn void die_now(int signal)
{
	for (size_t i = 0; i < FR_COUNT(slots); i++)
		set_action(slots[i].signal, false);
	mask_faults(SIG_UNBLOCK);
	tgkill(getpid(), gettid(), signal);
	/* The kernel discards that for pid 1, but never a real fault. */
	__builtin_trap();
}

static void await_end(void)
{
	for (int64_t end = fr_now() + DEADLINE + 2 * FR_SECOND; fr_now() < end;)
		fr_sleep(100 * FR_MILLISECOND);
}

/* The first timer ends a dump that hangs, by the same signal; the second, one that is stuck in
 * the kernel, where only SIGKILL gets through. A fault in the dump code comes back to us too. */
static void dump(struct fr_arena *arena, const struct fr_crash *crash)
{
	struct fr_recorder *recorder =
		(void *)((char *)arena - offsetof(struct fr_recorder, site.arena));
	int64_t hurried = FR_HOOK_VALUE("crash.deadline"), limit = hurried ? hurried : DEADLINE;
	int timers[] = { start_timer(SIGSEGV, limit), start_timer(SIGKILL, limit + FR_SECOND) };

	for (size_t i = 0; i < FR_COUNT(slots); i++)
		set_action(slots[i].signal, true);
	mask_faults(SIG_UNBLOCK);
	fr_crash_dump(recorder, crash, fr_now() + limit + 2 * FR_SECOND);
	mask_faults(SIG_BLOCK);
	/* They would cut a core dump short. */
	for (size_t i = 0; i < FR_COUNT(timers); i++)
		syscall(SYS_timer_delete, timers[i]);
	atomic_store(&dump_done, true);
}

static bool become_writer(int signal)
{
	pid_t nobody = 0;

	if (!atomic_compare_exchange_strong(&writer, &nobody, gettid()))
		return false;
	atomic_store(&fatal_signal, signal);
	return true;
}

/* Makes the record final. If the host's handler of an earlier fault has called abort(), the
 * earlier fault is the news. The copy is safe from further wild writes. */
static const struct fr_crash *final_record(const struct fr_arena *arena, const siginfo_t *info,
					   const void *context, const sigset_t *blocked)
{
	static struct fr_crash copy;
	struct fr_crash_record *record = arena->crash;
	uint64_t word = atomic_load(&record->word);

	if (is_being_handled(word, blocked) && fr_crash_read(arena) &&
	    atomic_compare_exchange_strong(&record->word, &word,
					   word - FR_CRASH_PROVISIONAL + FR_CRASH_FATAL))
		copy = record->crash;
	else if (!info)
		return NULL;
	else if (leave_record(arena, info, context, FR_CRASH_FATAL))
		copy = record->crash;
	else
		describe(&copy, arena, info, context);
	return &copy;
}

/* A child made by vfork() or clone() sees its parent's recording. */
static struct fr_arena *visit(void)
{
	struct fr_arena *arena = fr_epoch_visit();
	const struct fr_site *site =
		(void *)((char *)arena - (arena ? offsetof(struct fr_site, arena) : 0));

	return site && site->identity.pid == getpid() ? arena : NULL;
}

/* On return the kernel delivers the signal again, at the instruction where it first came. */
static void end_by(siginfo_t *info, ucontext_t *context)
{
	struct fr_arena *arena = visit();

	if (arena && become_writer(info->si_signo)) {
		dump(arena, final_record(arena, info, context, &context->uc_sigmask));
		/* Pid 1 outlives a signal that it sends itself. If abort() does not go on to a real
		 * fault, this does. */
		if (getpid() == 1 && info->si_code <= 0)
			start_timer(SIGSEGV, FR_SECOND);
	} else if (arena) {
		await_end();
	} else {
		fr_epoch_end_visit();
	}
	set_action(info->si_signo, false);
	syscall(SYS_rt_tgsigqueueinfo, getpid(), gettid(), info->si_signo, info);
}

/* With the mask and the one-shot behaviour that the kernel would have given it. */
static void call_earlier(struct slot *slot, siginfo_t *info, ucontext_t *context)
{
	struct sigaction action = slot->earlier;
	sigset_t mask = action.sa_mask, before;

	for (int signal = 1; signal < NSIG; signal++)
		if (sigismember(&context->uc_sigmask, signal) == 1)
			sigaddset(&mask, signal);
	if (!(action.sa_flags & SA_NODEFER))
		sigaddset(&mask, slot->signal);
	if ((unsigned)action.sa_flags & SA_RESETHAND)
		slot->earlier.sa_handler = SIG_DFL;
	pthread_sigmask(SIG_SETMASK, &mask, &before);
	if (action.sa_flags & SA_SIGINFO)
		action.sa_sigaction(slot->signal, info, context);
	else
		action.sa_handler(slot->signal);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
}

/* abort() goes on to the default action whatever a handler does, and without calling us again. */
static bool is_aborting(const siginfo_t *info, const void *context)
{
	fr_frame frames[ABORT_WITHIN_FRAMES];
	struct fr_walk walk = { .frames = frames, .max = ABORT_WITHIN_FRAMES };

	if (info->si_signo != SIGABRT || !abort_start)
		return false;
	fr_unwind_context(&(struct fr_unwinder){ 0 }, context, &walk);
	for (uint32_t i = 0; i < walk.count; i++)
		if (fr_unwind_function_start(fr_frame_address(frames[i])) == abort_start)
			return true;
	return false;
}

static bool is_pending(int signal)
{
	sigset_t pending;

	return sigpending(&pending) == 0 && sigismember(&pending, signal) == 1;
}

/* Returns whether the default action is due. */
static bool ask_host(struct slot *slot, siginfo_t *info, ucontext_t *context)
{
	const struct fr_arena *arena = visit();
	uint64_t word = 0;
	struct sigaction now;
	int saved = errno;

	if (arena && !is_being_handled(atomic_load(&((struct fr_crash_record *)arena->crash)->word),
				       &context->uc_sigmask))
		word = leave_record(arena, info, context, FR_CRASH_PROVISIONAL);
	/* Not held over the call, which may never return. */
	fr_epoch_end_visit();
	errno = saved;
	call_earlier(slot, info, context);
	if ((arena = visit()) && word)
		take_back(arena, word);
	fr_epoch_end_visit();
	/* A real fault comes again on return, unless the handler mended its cause; and one that
	 * gives the signal back to the default has given up on that. */
	return (sigaction(slot->signal, NULL, &now) == 0 && now.sa_handler == SIG_DFL &&
		(info->si_code > 0 || is_pending(slot->signal))) ||
	       is_aborting(info, context);
}

static void on_signal(int signal, siginfo_t *info, void *context)
{
	struct slot *slot = slots;
	int saved = errno;
	bool fatal;

	if (atomic_load(&writer) == gettid()) {
		if (!atomic_load(&dump_done) || info->si_code <= 0)
			die_now(atomic_load(&fatal_signal));
		set_action(signal, false);
		return;
	}
	if (atomic_load(&writer))
		await_end();
	while (slot->signal != signal)
		slot++;
	if (slot->earlier.sa_handler == SIG_DFL)
		/* The kernel would have dropped another process's signal to pid 1. */
		fatal = info->si_code > 0 || getpid() != 1 || info->si_pid == 1;
	else if (slot->earlier.sa_handler == SIG_IGN)
		fatal = info->si_code > 0 || is_aborting(info, context);
	else
		fatal = ask_host(slot, info, context);
	if (fatal)
		end_by(info, context);
	errno = saved;
}

bool fr_crash_at_exit(void)
{
	struct fr_arena *arena = visit();
	const struct fr_crash *crash;
	sigset_t blocked;

	pthread_sigmask(SIG_BLOCK, NULL, &blocked);
	crash = arena && !atomic_load(&writer) ? final_record(arena, NULL, NULL, &blocked) : NULL;
	if (crash && become_writer(crash->signal))
		dump(arena, crash);
	else if (arena && atomic_load(&writer) && atomic_load(&writer) != gettid())
		await_end();
	fr_epoch_end_visit();
	return crash != NULL;
}
