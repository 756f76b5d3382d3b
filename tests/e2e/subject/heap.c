/* tests/e2e/subject/heap.c - see subject.h. Known amounts allocated, and leaked, in known places.
 */
#include "subject.h"

#include <malloc.h>
#include <stdatomic.h>

#define KIB 1024
#define KEPT 64

/* The compiler leaves out an allocation that it sees nobody use. */
static void *volatile sink;

#define SITE(name)                                                             \
	static NAMED void *name(size_t size)                                   \
	{                                                                      \
		void *block = malloc(size);                                    \
                                                                               \
		__asm__ volatile("" : : "r"(block), "i"(__LINE__) : "memory"); \
		return block;                                                  \
	}

SITE(leak_most)
SITE(leak_more)
SITE(leak_some)
SITE(innocent)
SITE(innocent_cache)
SITE(large_only)
SITE(small_only)
SITE(both_sizes)

/* leak ROUNDS: 3 KiB, 2 KiB and 1 KiB in each, among much that is freed again. */
static void leak(const long *numbers)
{
	void *kept[KEPT] = { 0 };

	for (long round = 0; round < numbers[0]; round++) {
		sink = leak_most(3 * KIB);
		for (int i = 0; i < 16; i++)
			sink = leak_more(128);
		if (round % 16 == 0)
			sink = leak_some(16 * KIB);
		for (int i = 0; i < 20; i++)
			free(sink = innocent(50 + 400 * (size_t)i));
		free(kept[round % KEPT]);
		kept[round % KEPT] = innocent_cache(KIB);
	}
	meet("leaked");
	/* Goes on, so that chunks come and expire. */
	for (;; nap(MS))
		for (int i = 0; i < 20; i++)
			free(sink = innocent(8 * KIB));
}

/* pattern ROUNDS: a fixed gap would always hit the same size. */
static void pattern(const long *numbers)
{
	for (long round = 0; round < numbers[0]; round++) {
		free(sink = large_only(256 * KIB));
		for (int i = 0; i < 4096; i++)
			free(sink = small_only(16));
		free(sink = both_sizes(256 * KIB));
		for (int i = 0; i < 4096; i++)
			free(sink = both_sizes(16));
	}
}

#define WAY(name, call)                                                        \
	static NAMED void *by_##name(void)                                     \
	{                                                                      \
		void *block = NULL;                                            \
                                                                               \
		call;                                                          \
		__asm__ volatile("" : : "r"(block), "i"(__LINE__) : "memory"); \
		return block;                                                  \
	}

#define SIZE (256 * KIB)

WAY(malloc, block = malloc(SIZE))
WAY(calloc, block = calloc(4, SIZE / 4))
WAY(realloc, block = realloc(sink = malloc(1), SIZE))
WAY(reallocarray, block = reallocarray(NULL, 4, SIZE / 4))
WAY(posix_memalign, REQUIRE(posix_memalign(&block, 64, SIZE) == 0))
WAY(aligned_alloc, block = aligned_alloc(64, SIZE))
WAY(memalign, block = memalign(64, SIZE))
WAY(valloc, block = valloc(SIZE))

/* Each way allocates twice, and one block stays. At heap=1KiB a block this size is always hit. */
static void ways(const long *numbers)
{
	static void *(*const all[])(void) = { by_malloc,       by_calloc,	  by_realloc,
					      by_reallocarray, by_posix_memalign, by_aligned_alloc,
					      by_memalign,     by_valloc };

	(void)numbers;
	for (size_t i = 0; i < sizeof(all) / sizeof(*all); i++) {
		sink = all[i]();
		REQUIRE(malloc_usable_size(sink) >= SIZE);
		free(all[i]());
	}
	sink = leak_most(SIZE);
	REQUIRE(!realloc(sink, SIZE_MAX / 2 - (size_t)numbers[0]));
	sink = realloc(sink = innocent(SIZE), (size_t)numbers[0]);
}

static void *_Atomic handed[KEPT];

static void *hand_over(void *rounds)
{
	for (long round = 0; round < (long)rounds; round++) {
		void *block = atomic_exchange(&handed[round % KEPT], innocent(2 * KIB));

		free(round % 3 ? block : realloc(block, 3 * KIB));
	}
	return NULL;
}

/* handover ROUNDS: threads free each other's blocks, and get the addresses back at once. */
static void handover(const long *numbers)
{
	pthread_t threads[4];
	void *old = innocent(SIZE);

	mallopt(M_ARENA_MAX, 1);
	meet("ready");
	free(old);
	for (int i = 0; i < 4; i++)
		threads[i] = spawn(hand_over, (void *)numbers[0]);
	for (int i = 0; i < 4; i++)
		pthread_join(threads[i], NULL);
	for (int i = 0; i < KEPT; i++)
		free(handed[i]);
	sink = leak_most(4 * SIZE);
}

const struct scene heap_scenes[] = {
	{ "leak", leak }, { "pattern", pattern }, { "ways", ways }, { "handover", handover }, { 0 },
};
