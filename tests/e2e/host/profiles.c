/* tests/e2e/host/profiles.c - see host.h. Work for the samplers that need no preloading. */
#include "host.h"

#include <linux/futex.h>
#include <signal.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define BLOCK_SIZE 4096
#define CHURNERS 3

static long clock_ms(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return time.tv_sec * 1000 + time.tv_nsec / 1000000;
}

/* Reading its CPU clock lets the scheduler in, which would keep the thread away from the tick. */
static __attribute__((noinline)) void *work_here(void *ms)
{
	long end = clock_ms(CLOCK_THREAD_CPUTIME_ID) + (long)ms;

	for (long left = (long)ms; left > 0; left = end - clock_ms(CLOCK_THREAD_CPUTIME_ID))
		for (long until = clock_ms(CLOCK_MONOTONIC) + left;
		     clock_ms(CLOCK_MONOTONIC) < until;)
			for (volatile int i = 0; i < 100000; i++)
				;
	return NULL;
}

/* So that the compiler makes no copy under another name. */
static void *(*volatile call_work)(void *) = work_here;

/* work MS */
static long work(char **words)
{
	call_work((void *)number(words[0]));
	return 0;
}

static void *work_for_good(void *name)
{
	pthread_setname_np(pthread_self(), name);
	free(name);
	for (;; nap_us(2000))
		call_work((void *)5);
	return NULL;
}

/* worker NAME [blocked] */
static long worker(char **words)
{
	sigset_t all, before;

	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, words[1] ? &all : NULL, &before);
	pthread_detach(spawn(work_for_good, strdup(words[0])));
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return 0;
}

static atomic_bool idler_may_end;
static pthread_t idler;

static void *idle(void *unused)
{
	while (!atomic_load(&idler_may_end))
		nap_us(500);
	return unused;
}

/* idler start|end */
static long control_idler(char **words)
{
	if (is(words[0], "start")) {
		idler = spawn(idle, NULL);
		return 0;
	}
	atomic_store(&idler_may_end, true);
	return pthread_join(idler, NULL);
}

static _Thread_local bool holds_its_handler;
static _Atomic pid_t mover;

/* Keeps the mover in its first handler until the next signal is waiting. */
static void await_next_signal(void)
{
	sigset_t pending;

	while (holds_its_handler && !sigpending(&pending) && !sigismember(&pending, SIGURG))
		nap_us(500);
	holds_its_handler = false;
}

static __attribute__((noinline)) void second_bed(void)
{
	static _Atomic uint32_t never;

	for (;;)
		syscall(SYS_futex, &never, FUTEX_WAIT_PRIVATE, 0, NULL);
}

static void *move_when_woken(void *unused)
{
	pthread_setname_np(pthread_self(), "mover");
	holds_its_handler = true;
	atomic_store(&mover, gettid());
	syscall(SYS_ppoll, NULL, 0, NULL, NULL, 0);
	second_bed();
	return unused;
}

/* Starts a thread that gets two signals before it can leave its first sleep, and says its id. */
static long start_mover(char **words)
{
	(void)words;
	hook_call("sample.taking", await_next_signal);
	pthread_detach(spawn(move_when_woken, NULL));
	while (!atomic_load(&mover))
		nap_us(500);
	say("%d", atomic_load(&mover));
	return 0;
}

/* An allocator of our own, whose blocks are only numbers. */
static void *block_at(long index)
{
	return (void *)((index + 1) * BLOCK_SIZE);
}

static __attribute__((noinline)) void keep_small(long index)
{
	frec_allocated(block_at(index), BLOCK_SIZE / 4);
	__asm__ volatile("");
}

static __attribute__((noinline)) void keep_large(long index)
{
	frec_allocated(block_at(index), BLOCK_SIZE);
	__asm__ volatile("");
}

/* keep FROM TO: a large block for each even number, and a small one for each odd. */
static long keep(char **words)
{
	for (long index = number(words[0]); index < number(words[1]); index++)
		(index % 2 ? keep_small : keep_large)(index);
	return 0;
}

/* let-go FROM TO */
static long let_go(char **words)
{
	for (long index = number(words[0]); index < number(words[1]); index++)
		frec_freed(block_at(index));
	return 0;
}

static void *churn_for_good(void *first)
{
	for (;; nap_us(5000)) {
		for (long i = 0; i < 5; i++)
			frec_allocated(block_at((long)first + i), BLOCK_SIZE);
		for (long i = 0; i < 5; i++)
			frec_freed(block_at((long)first + i));
	}
	return NULL;
}

static long churn(char **words)
{
	(void)words;
	for (long i = 1; i <= CHURNERS; i++)
		pthread_detach(spawn(churn_for_good, (void *)(i << 32)));
	return 0;
}

const struct command profile_commands[] = {
	{ "work", work },	    { "worker", worker },
	{ "idler", control_idler }, { "mover", start_mover },
	{ "keep", keep },	    { "let-go", let_go },
	{ "churn-blocks", churn },  { 0 },
};
