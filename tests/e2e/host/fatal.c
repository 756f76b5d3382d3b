/* tests/e2e/host/fatal.c - see host.h. Ways to crash, and handlers that a host might have. */
#include "host.h"

#include <fcntl.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#define UNCHECKED \
	__attribute__((noinline, used, no_sanitize("address", "undefined", "thread"))) static
#define PAGE 65536

static volatile int *volatile wild = (int *)0x1230;
static char *guarded;
static sigjmp_buf escape;
static const char *manner;
static struct sigaction replaced;

UNCHECKED void write_wildly(void)
{
	*wild = 1;
}

UNCHECKED int overflow_stack(int depth) /* NOLINT(misc-no-recursion) */
{
	volatile char frame[512];

	frame[depth % 512] = 1;
	return wild ? overflow_stack(depth + 1) + frame[depth % 512] : 0;
}

UNCHECKED void read_past_file(void)
{
	volatile char *at = mmap(NULL, PAGE, PROT_READ, MAP_SHARED, memfd_create("empty", 0), 0);

	(void)*at;
}

UNCHECKED void divide_by_zero(void)
{
	volatile int zero = 0, ten = 10;

	ten = ten / zero; /* NOLINT(clang-analyzer-core.DivideZero) */
	raise(SIGFPE);	  /* where dividing does not trap */
}

UNCHECKED void run_nonsense(void)
{
#if defined(__x86_64__)
	__asm__ volatile("ud2");
#else
	__asm__ volatile("udf #0");
#endif
}

/* glibc finds the damage while it holds the heap's lock, and aborts. */
UNCHECKED void corrupt_heap(void)
{
	volatile size_t *volatile block = malloc(8000), *volatile after = malloc(8000);

	block[8000 / sizeof(size_t) + 1] = (size_t)-16 | 1;
	free((void *)block);
	free((void *)after);
}

static void *overflow_in_thread(void *unused)
{
	lane_emit(lane_open(), LOAD_PLAIN);
	overflow_stack(0);
	return unused;
}

static void *fault_together(void *barrier)
{
	lane_emit(lane_open(), LOAD_PLAIN);
	pthread_barrier_wait(barrier);
	write_wildly();
	return NULL;
}

static void fault_in_two_threads(void)
{
	static pthread_barrier_t barrier;

	pthread_barrier_init(&barrier, NULL, 2);
	spawn(fault_together, &barrier);
	pthread_join(spawn(fault_together, &barrier), NULL);
}

static void overflow_a_thread(void)
{
	pthread_join(spawn(overflow_in_thread, NULL), NULL);
}

static void overflow_main(void)
{
	overflow_stack(0);
}

static void fault_without_resources(void)
{
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 128, 128 });
	while (dup(STDIN_FILENO) >= 0)
		;
	setrlimit(RLIMIT_AS, &(struct rlimit){ 1 << 30, 1 << 30 });
	for (size_t size = 1 << 28; size >= 4096;)
		if (mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED)
			size /= 2;
	write_wildly();
}

/* With no more room than the kernel's frame and 4 KiB, above a guard. */
static void fault_on_small_stack(void)
{
	size_t size = (size_t)sysconf(_SC_MINSIGSTKSZ) + 4096;
	char *area =
		mmap(NULL, 2 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	mprotect(area, PAGE, PROT_NONE);
	sigaltstack(&(stack_t){ .ss_sp = area + PAGE, .ss_size = size }, NULL);
	write_wildly();
}

static void *fault_in_background(void *unused)
{
	write_wildly();
	return unused;
}

static void fault_elsewhere(void)
{
	spawn(fault_in_background, NULL);
}

static void fault_while_cancelled(void)
{
	pthread_cancel(pthread_self());
	write_wildly();
}

static void fault_after_plain_signal(void)
{
	signal(SIGSEGV, signal(SIGSEGV, SIG_IGN));
	write_wildly();
}

static atomic_bool fault_is_due;
static _Atomic pid_t late_faulter;

static void *fault_when_due(void *unused)
{
	while (!atomic_load(&fault_is_due))
		nap_us(500);
	atomic_store(&late_faulter, gettid());
	write_wildly();
	return unused;
}

/* Returns once that thread sleeps, which it can only do in the handler. */
static void let_it_fault(void)
{
	char path[64], line[256] = "";

	atomic_store(&fault_is_due, true);
	while (!atomic_load(&late_faulter))
		nap_us(500);
	snprintf(path, sizeof(path), "/proc/self/task/%d/stat", atomic_load(&late_faulter));
	while (!strstr(line, ") S ")) {
		FILE *file = fopen(path, "re");

		if (!file || !fgets(line, sizeof(line), file) || fclose(file))
			_exit(99);
	}
}

/* fault-at HOOK: on a thread of its own. */
static long fault_at(char **words)
{
	pthread_detach(spawn(fault_when_due, NULL));
	hook_call(words[0], let_it_fault);
	return 0;
}

/* crash HOW */
static long crash(char **words)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} ways[] = {
		{ "segv", write_wildly },
		{ "bus", read_past_file },
		{ "fpe", divide_by_zero },
		{ "ill", run_nonsense },
		{ "abort", abort },
		{ "heap", corrupt_heap },
		{ "overflow", overflow_main },
		{ "thread-overflow", overflow_a_thread },
		{ "together", fault_in_two_threads },
		{ "exhausted", fault_without_resources },
		{ "small-stack", fault_on_small_stack },
		{ "elsewhere", fault_elsewhere },
		{ "cancelled", fault_while_cancelled },
		{ "restored", fault_after_plain_signal },
	};

	for (size_t i = 0; i < sizeof(ways) / sizeof(*ways); i++)
		if (is(words[0], ways[i].name))
			ways[i].run();
	return 0;
}

static void on_fault(int signal, siginfo_t *info, void *context)
{
	const char *line =
		context && (signal == SIGABRT || info->si_addr == wild || info->si_addr == guarded)
			? "host handler: right context\n"
			: "host handler: wrong context\n";

	if (write(STDERR_FILENO, line, strlen(line)) < 0)
		_exit(99);
	if (guarded && info->si_addr == guarded && is(manner, "jump"))
		siglongjmp(escape, 1);
	if (guarded && info->si_addr == guarded) {
		mprotect(guarded, PAGE, PROT_READ | PROT_WRITE);
		if (is(manner, "mend-once"))
			sigaction(signal, &(struct sigaction){ .sa_handler = SIG_DFL }, NULL);
	} else if (is(manner, "chain")) {
		replaced.sa_sigaction(signal, info, context);
	} else if (is(manner, "_exit")) {
		_exit(42);
	} else if (is(manner, "exit")) {
		printf("buffered until exit");
		exit(43);
	} else if (is(manner, "one-shot-raise")) {
		raise(signal);
	} else if (is(manner, "abort")) {
		abort();
	} else if (!is(manner, "return") && !is(manner, "one-shot")) {
		sigaction(signal, &(struct sigaction){ .sa_handler = SIG_DFL }, NULL);
		if (is(manner, "raise"))
			raise(signal);
	}
}

/* handler SIGNAL MANNER: what it does with a fault that it cannot mend. */
static long install(char **words)
{
	static char kept[32];
	struct sigaction action = { .sa_sigaction = on_fault, .sa_flags = SA_SIGINFO };

	snprintf(kept, sizeof(kept), "%s", words[1]);
	manner = kept;
	if (!strncmp(manner, "one-shot", strlen("one-shot")))
		action.sa_flags |= (int)SA_RESETHAND;
	return sigaction((int)number(words[0]), &action, &replaced);
}

/* touch-guarded [keep-blocked]: a fault that the handler recovers from. */
UNCHECKED long touch_guarded(char **words)
{
	guarded = mmap(NULL, PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (!sigsetjmp(escape, !is(words[0], "keep-blocked")))
		*(volatile char *)guarded = 1;
	return 0;
}

/* Says whose the handler of that signal is. */
static long disposition(char **words)
{
	struct sigaction now;

	sigaction((int)number(words[0]), NULL, &now);
	say(now.sa_handler == SIG_DFL	   ? "default"
	    : now.sa_sigaction == on_fault ? "host"
					   : "other");
	return 0;
}

const struct command fatal_commands[] = {
	{ "crash", crash },
	{ "fault-at", fault_at },
	{ "handler", install },
	{ "touch-guarded", touch_guarded },
	{ "disposition", disposition },
	{ 0 },
};
