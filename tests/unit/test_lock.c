/* tests/unit/test_lock.c - the rotation lock and the post box. */
#include "tests/unit/unit.h"

#include "storage/clock.h"
#include "storage/lock.h"
#include "storage/postbox.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#define ROUNDS 20000
#define FOR_EVER (1000 * FR_SECOND)

static struct fr_lock lock;
static _Atomic uint32_t echoed;
static long guarded;

static void *try_briefly(void *result)
{
	*(int *)result = fr_lock(&lock, FR_MILLISECOND);
	return NULL;
}

static void the_owner_is_refused_and_another_thread_gives_up(void **state)
{
	pthread_t thread;
	int result = 0;

	(void)state;
	assert_int_equal(fr_lock(&lock, 0), 0);
	assert_int_equal(fr_lock(&lock, FOR_EVER), -EDEADLK);
	pthread_create(&thread, NULL, try_briefly, &result);
	pthread_join(thread, NULL);
	assert_int_equal(result, -ETIMEDOUT);
	fr_unlock(&lock);
	assert_int_equal(fr_lock(&lock, 0), 0);
	fr_unlock(&lock);
}

static void *count_under_lock(void *unused)
{
	for (int i = 0; i < ROUNDS && fr_lock(&lock, FOR_EVER) == 0; i++) {
		guarded++;
		fr_unlock(&lock);
	}
	return unused;
}

static void one_thread_holds_it_at_a_time(void **state)
{
	pthread_t threads[4];

	(void)state;
	for (int i = 0; i < 4; i++)
		pthread_create(&threads[i], NULL, count_under_lock, NULL);
	for (int i = 0; i < 4; i++)
		pthread_join(threads[i], NULL);
	assert_int_equal(guarded, 4 * ROUNDS);
}

static void *echo(void *unused)
{
	for (int i = 0; i < ROUNDS; i++) {
		uint32_t requests;

		while (!(requests = fr_postbox_take(INT64_MAX)))
			;
		atomic_store(&echoed, requests);
	}
	return unused;
}

/* A lost wake-up leaves the echo asleep for good. */
static void no_post_is_slept_through(void **state)
{
	pthread_t thread;

	(void)state;
	pthread_create(&thread, NULL, echo, NULL);
	for (int i = 0; i < ROUNDS; i++) {
		uint32_t requests;

		fr_post(1u << i % 31);
		while (!(requests = atomic_exchange(&echoed, 0)))
			sched_yield();
		assert_int_equal(requests, 1u << i % 31);
	}
	pthread_join(thread, NULL);
	assert_int_equal(fr_postbox_take(0), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_owner_is_refused_and_another_thread_gives_up),
		cmocka_unit_test(one_thread_holds_it_at_a_time),
		cmocka_unit_test(no_post_is_slept_through),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
