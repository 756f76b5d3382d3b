/* tests/e2e/subject/locks.c - see subject.h. Waits for locks, timed by the program itself. */
#include "subject.h"

#include <errno.h>
#include <semaphore.h>

static pthread_mutex_t hot = PTHREAD_MUTEX_INITIALIZER, calm = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t table = PTHREAD_RWLOCK_INITIALIZER;
static sem_t held, passed;

static void *hold_both(void *rounds)
{
	for (long round = 0; round < (long)rounds; round++) {
		pthread_mutex_lock(&hot);
		pthread_rwlock_wrlock(&table);
		sem_post(&held);
		nap(40 * MS);
		pthread_mutex_unlock(&hot);
		nap(10 * MS);
		pthread_rwlock_unlock(&table);
		sem_wait(&passed);
	}
	return NULL;
}

static NAMED int64_t wait_for_hot(void)
{
	int64_t began = clock_ns(CLOCK_MONOTONIC), waited;

	pthread_mutex_lock(&hot);
	waited = clock_ns(CLOCK_MONOTONIC) - began;
	pthread_mutex_unlock(&hot);
	return waited;
}

static NAMED void wait_for_table(void)
{
	pthread_rwlock_rdlock(&table);
	pthread_rwlock_unlock(&table);
	STAY();
}

/* contend ROUNDS: prints the hot mutex's address, and the time spent waiting for it. */
static void contend(const long *numbers)
{
	pthread_t holder = spawn(hold_both, (void *)numbers[0]);
	int64_t waited = 0;

	meet("ready");
	for (long round = 0; round < numbers[0]; round++) {
		sem_wait(&held);
		waited += wait_for_hot();
		wait_for_table();
		for (int i = 0; i < 1000; i++) {
			pthread_mutex_lock(&calm);
			pthread_mutex_unlock(&calm);
		}
		sem_post(&passed);
	}
	pthread_join(holder, NULL);
	printf("%lu %ld\n", (uintptr_t)&hot, waited);
}

static void *die_holding(void *lock)
{
	pthread_mutex_lock(lock);
	return NULL;
}

static void kinds(const long *numbers)
{
	pthread_mutex_t checked = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP,
			nested = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP, robust;
	struct timespec past = { 1, 0 };
	pthread_mutexattr_t attributes;

	(void)numbers;
	REQUIRE(pthread_mutex_lock(&checked) == 0);
	REQUIRE(pthread_mutex_lock(&checked) == EDEADLK);
	REQUIRE(pthread_mutex_lock(&nested) == 0);
	REQUIRE(pthread_mutex_lock(&nested) == 0);
	REQUIRE(pthread_mutex_timedlock(&calm, &past) == 0);
	REQUIRE(pthread_mutex_clocklock(&calm, CLOCK_MONOTONIC, &past) == ETIMEDOUT);
	REQUIRE(pthread_rwlock_wrlock(&table) == 0);
	REQUIRE(pthread_rwlock_timedrdlock(&table, &past) == EDEADLK);
	pthread_mutexattr_init(&attributes);
	pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
	pthread_mutex_init(&robust, &attributes);
	pthread_join(spawn(die_holding, &robust), NULL);
	REQUIRE(pthread_mutex_lock(&robust) == EOWNERDEAD);
	REQUIRE(pthread_mutex_unlock(&robust) == 0);
	for (int i = 0; i < 2; i++)
		REQUIRE(pthread_mutex_lock(&robust) == ENOTRECOVERABLE);
}

const struct scene lock_scenes[] = { { "contend", contend }, { "lock-kinds", kinds }, { 0 } };
