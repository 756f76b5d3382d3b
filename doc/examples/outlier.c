/* doc/examples/outlier.c - a service in which 1 request of 500 is slow, for `recctl view why`.
 *
 *	recctl run -s cpu=1ms,locks=100us -- outlier cpu	it rebuilds an index
 *	recctl run -s cpu=1ms,locks=100us -- outlier lock	it waits for a checkpoint
 *
 * Either way the ordinary work costs more in all, so `recctl view hot` does not give the answer.
 */
#include <flightrec.h>

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#define REQUESTS 3000
#define SLOW_EVERY 500
#define REQUEST_US 150
#define SLOW_US 40000

FREC_EVENT(request, "demo.Request", FREC_TIMED, FREC_U32(id));
FREC_EVENT(lookup, "demo.Lookup", FREC_TIMED);

static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;
static sem_t checkpoint_due, checkpoint_begun;
static atomic_bool done;
static _Thread_local volatile unsigned sink;

static long cpu_us(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

/* A macro, so that the time is the caller's own. */
#define WORK(us)                                              \
	for (long end = cpu_us() + (us); cpu_us() < end;)     \
		for (unsigned step = 0; step < 20000; step++) \
	sink += step

static __attribute__((noinline)) void render(void)
{
	WORK(REQUEST_US);
}

static __attribute__((noinline)) void rebuild_index(void)
{
	WORK(SLOW_US);
}

static __attribute__((noinline)) void read_table(void)
{
	pthread_mutex_lock(&table_lock);
	sink++;
	pthread_mutex_unlock(&table_lock);
	sink++;
}

static void take(sem_t *semaphore)
{
	while (sem_wait(semaphore))
		continue; /* A wall-clock sample has interrupted it. */
}

static void *write_checkpoints(void *unused)
{
	pthread_setname_np(pthread_self(), "checkpoints");
	for (take(&checkpoint_due); !done; take(&checkpoint_due)) {
		pthread_mutex_lock(&table_lock);
		sem_post(&checkpoint_begun);
		WORK(SLOW_US);
		pthread_mutex_unlock(&table_lock);
	}
	return unused;
}

static __attribute__((noinline)) void serve(unsigned id, bool rebuild)
{
	frec_ticks began = FREC_BEGIN(request), inner = FREC_BEGIN(lookup);

	if (rebuild)
		rebuild_index();
	read_table();
	FREC_END(lookup, inner);
	render();
	FREC_END(request, began, id);
}

int main(int argc, char **argv)
{
	bool by_lock = argc == 2 && !strcmp(argv[1], "lock");
	pthread_t checkpoints;

	if (!by_lock && (argc != 2 || strcmp(argv[1], "cpu") != 0)) {
		fputs("usage: recctl run -s cpu=1ms,locks=100us -- outlier cpu|lock\n", stderr);
		return 2;
	}
	sem_init(&checkpoint_due, 0, 0);
	sem_init(&checkpoint_begun, 0, 0);
	if (pthread_create(&checkpoints, NULL, write_checkpoints, NULL))
		return 1;
	for (unsigned id = 1; id <= REQUESTS; id++) {
		bool slow = id % SLOW_EVERY == SLOW_EVERY / 2;

		if (slow && by_lock) {
			sem_post(&checkpoint_due);
			take(&checkpoint_begun);
		}
		serve(id, slow && !by_lock);
	}
	done = true;
	sem_post(&checkpoint_due);
	return pthread_join(checkpoints, NULL) != 0;
}
