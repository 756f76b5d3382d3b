/* tests/e2e/subject/signals.c - see subject.h. Hosts with their own ideas of signals and stacks. */
#include "subject.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <ucontext.h>

#define PAGE 4096
/* What a handler of flightrec's may use beside the kernel's frame. */
#define FOOTPRINT_MAX 3072

static atomic_int raised, from_timer, strange;

static void count_signal(int signal, siginfo_t *info, void *context)
{
	(void)signal;
	(void)context;
	atomic_fetch_add(info->si_code == SI_TKILL				       ? &raised
			 : info->si_code == SI_TIMER && info->si_value.sival_int == 42 ? &from_timer
										       : &strange,
			 1);
}

/* Takes SIGURG, and gets exactly the signals that it asks for. */
static void own_signal(const long *numbers)
{
	struct sigaction action = { .sa_sigaction = count_signal, .sa_flags = SA_SIGINFO }, before;
	struct sigevent event = { .sigev_notify = SIGEV_SIGNAL,
				  .sigev_signo = SIGURG,
				  .sigev_value.sival_int = 42 };
	timer_t timer;

	(void)numbers;
	REQUIRE(sigaction(SIGURG, &action, &before) == 0 && before.sa_handler == SIG_DFL);
	REQUIRE(sigaction(SIGURG, NULL, &before) == 0 && before.sa_sigaction == count_signal);
	REQUIRE(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
	for (int i = 1; i <= 10; i++) {
		raise(SIGURG);
		burn(20 * MS);
		timer_settime(timer, 0, &(struct itimerspec){ .it_value = { 0, 1 } }, NULL);
		while (atomic_load(&from_timer) < i)
			nap(MS);
	}
	REQUIRE(atomic_load(&strange) == 0 && atomic_load(&from_timer) == 10);
	/* Two pending at once are one, and one of them may be a sample's. */
	REQUIRE(atomic_load(&raised) >= 9);
}

/* default-signals RAISE: as a daemon does when it starts. */
static void default_signals(const long *numbers)
{
	for (int number = 1; number < NSIG; number++)
		signal(number, SIG_DFL);
	sysv_signal(SIGPROF, SIG_DFL);
	burn(200 * MS);
	for (long i = 0; i < numbers[0]; i++)
		raise(SIGPROF);
}

static void block_all(sigset_t *all)
{
	sigfillset(all);
	pthread_sigmask(SIG_BLOCK, all, NULL);
}

static void *work_blocked(void *past_the_hooks)
{
	sigset_t all;

	block_all(&all);
	if (past_the_hooks)
		syscall(SYS_rt_sigprocmask, SIG_BLOCK, &all, NULL, sizeof(uint64_t));
	pthread_setname_np(pthread_self(), "deaf");
	for (;; nap(10 * MS))
		burn(5 * MS);
	return NULL;
}

/* blocked PAST-THE-HOOKS */
static void blocked(const long *numbers)
{
	spawn(work_blocked, (void *)numbers[0]);
	meet("ready");
}

/* As an init does, which passes on whatever it gets. */
static void wait_for_all(const long *numbers)
{
	struct signalfd_siginfo info;
	sigset_t all;
	int number, fd;

	(void)numbers;
	block_all(&all);
	burn(40 * MS);
	raise(SIGRTMIN);
	REQUIRE(sigwait(&all, &number) == 0 && number == SIGRTMIN);
	burn(40 * MS);
	raise(SIGRTMIN);
	fd = signalfd(-1, &all, 0);
	REQUIRE(read(fd, &info, sizeof(info)) > 0 && (int)info.ssi_signo == SIGRTMIN);
}

static void *hold_lock(void *lock)
{
	for (;; nap(MS / 10)) {
		pthread_mutex_lock(lock);
		nap(MS / 10);
		pthread_mutex_unlock(lock);
	}
	return NULL;
}

static void keeps_errno(const long *numbers)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	volatile int *error = &errno;

	spawn(hold_lock, &lock);
	for (int64_t end = clock_ns(CLOCK_THREAD_CPUTIME_ID) + numbers[0] * MS;
	     clock_ns(CLOCK_THREAD_CPUTIME_ID) < end;) {
		for (int i = 0; i < 1000; i++) {
			void *volatile block;

			*error = ENOTRECOVERABLE;
			block = malloc(100);
			block = realloc(block, 200);
			free(block);
			pthread_mutex_lock(&lock);
			pthread_mutex_unlock(&lock);
			REQUIRE(*error == ENOTRECOVERABLE);
		}
	}
}

static char *guarded(size_t size)
{
	char *memory =
		mmap(NULL, PAGE + size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	REQUIRE(memory != MAP_FAILED && mprotect(memory, PAGE, PROT_NONE) == 0);
	return memory + PAGE;
}

static NAMED void on_fiber(void)
{
	burn(100 * MS);
	STAY();
}

static NAMED void *on_full_stack(void *unused)
{
	pthread_attr_t attributes;
	size_t size;
	void *low;

	pthread_getattr_np(pthread_self(), &attributes);
	pthread_attr_getstack(&attributes, &low, &size);
	{
		volatile char filler[(char *)&size - (char *)low - 1024];

		filler[0] = 0;
		burn(100 * MS);
		return filler[0] ? unused : NULL;
	}
}

static void do_nothing(int signal)
{
	(void)signal;
}

static size_t depth_used(const char *stack, size_t size)
{
	size_t untouched = 0;

	while (untouched < size && !stack[untouched])
		untouched++;
	return size - untouched;
}

static NAMED void *with_own_signal_stack(void *unused)
{
	const size_t size = 16 * PAGE;
	char *stack = guarded(size);
	size_t frame;
	sigset_t all, before;

	sigfillset(&all);
	sigdelset(&all, SIGUSR1);
	pthread_sigmask(SIG_BLOCK, &all, &before);
	REQUIRE(sigaltstack(&(stack_t){ .ss_sp = stack, .ss_size = size }, NULL) == 0);
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = do_nothing, .sa_flags = SA_ONSTACK },
		  NULL);
	raise(SIGUSR1);
	frame = depth_used(stack, size);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	burn(200 * MS);
	printf("%zu\n", depth_used(stack, size) - frame);
	REQUIRE(depth_used(stack, size) - frame <= FOOTPRINT_MAX);
	return unused;
}

/* None of these stacks has room for a signal's frame. */
static void small_stacks(const long *numbers)
{
	ucontext_t fiber, back;
	pthread_attr_t attributes;
	pthread_t thread;

	(void)numbers;
	burn(1); /* Binds its calls while there is room for that. */
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, (size_t)sysconf(_SC_THREAD_STACK_MIN));
	REQUIRE(pthread_create(&thread, &attributes, on_full_stack, NULL) == 0);
	pthread_join(thread, NULL);
	getcontext(&fiber);
	fiber.uc_stack = (stack_t){ .ss_sp = guarded(PAGE), .ss_size = 1024 };
	fiber.uc_link = &back;
	makecontext(&fiber, on_fiber, 0);
	swapcontext(&back, &fiber);
	pthread_join(spawn(with_own_signal_stack, NULL), NULL);
}

static NAMED void crash(const long *numbers)
{
	*(volatile long *)numbers[0] = 1;
}

const struct scene signal_scenes[] = {
	{ "own-signal", own_signal }, { "default-signals", default_signals },
	{ "blocked", blocked },	      { "wait-for-all", wait_for_all },
	{ "errno", keeps_errno },     { "small-stacks", small_stacks },
	{ "crash", crash },	      { 0 },
};
