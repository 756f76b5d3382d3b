/* tests/e2e/system/load.c - see worker.h. Work for the statistics to measure. */
#include "worker.h"

#include <fcntl.h>
#include <sched.h>
#include <semaphore.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <time.h>

static sem_t done;

static long cpu_ms(void)
{
	struct timespec time;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
	return time.tv_sec * 1000 + time.tv_nsec / 1000000;
}

static void *rest(void *unused)
{
	while (pause())
		continue;
	return unused;
}

static void *burn_and_rest(void *argument)
{
	char **words = argument, block[1 << 16];
	int random = strcmp(words[1], "system") != 0 ? -1 : open("/dev/urandom", O_RDONLY);

	prctl(PR_SET_NAME, words[0]);
	for (long ms = figure(words[2]); cpu_ms() < ms;)
		for (volatile int i = 0; i < 500000 && (random < 0 || !i); i++)
			if (random >= 0 && read(random, block, sizeof(block)) < 0)
				abort();
	sem_post(&done);
	return rest(NULL);
}

/* burn NAME user|system MILLISECONDS [THREADS]: new threads work, and then stay. Several share one
 * processor, and so wait for each other. */
static long burn(char **words)
{
	long threads = words[3] ? figure(words[3]) : 1;
	cpu_set_t one;

	CPU_ZERO(&one);
	CPU_SET((size_t)sched_getcpu(), &one);
	if (threads > 1 && sched_setaffinity(0, sizeof(one), &one))
		return -errno;
	sem_init(&done, 0, 0);
	for (long i = 0; i < threads; i++)
		pthread_detach(hire(burn_and_rest, words));
	for (long i = 0; i < threads; i++)
		sem_wait(&done);
	return 0;
}

static void *tick(void *milliseconds)
{
	for (useconds_t us = (useconds_t)(size_t)milliseconds * 1000; !usleep(us);)
		continue;
	return NULL;
}

/* crowd THREADS [MILLISECONDS]: they sleep, and wake that often. */
static long crowd(char **words)
{
	for (long i = figure(words[0]); i > 0; i--)
		pthread_detach(words[1] ? hire(tick, (void *)figure(words[1])) : hire(rest, NULL));
	return 0;
}

static long naps(char **words)
{
	for (long i = figure(words[0]); i > 0; i--)
		usleep(50);
	return 0;
}

/* memory BYTES [release] */
static long memory(char **words)
{
	size_t size = (size_t)figure(words[0]);
	void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);

	return pages == MAP_FAILED || (words[1] && munmap(pages, size)) ? -errno : 0;
}

/* mappings COUNT: neighbours differ, so that the kernel cannot merge them. */
static long mappings(char **words)
{
	for (long i = figure(words[0]); i > 0; i--)
		if (mmap(NULL, 1, i % 2 ? PROT_READ : PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1,
			 0) == MAP_FAILED)
			return -errno;
	return 0;
}

static long descriptors(char **words)
{
	for (long i = figure(words[0]); i > 0; i--)
		if (dup(STDERR_FILENO) < 0)
			return -errno;
	return 0;
}

/* copy FROM TO: through the disk both ways. Gives the bytes. */
static long copy(char **words)
{
	static char block[1 << 16];
	int from = open(words[0], O_RDONLY), to = open(words[1], O_WRONLY | O_CREAT, 0600);
	long total = 0;

	fdatasync(from);
	posix_fadvise(from, 0, 0, POSIX_FADV_DONTNEED);
	for (ssize_t got; (got = read(from, block, sizeof(block))) > 0;)
		total += write(to, block, (size_t)got);
	return close(from) || close(to) ? -errno : total;
}

/* usage INDEX */
static long usage(char **words)
{
	struct rusage now;

	getrusage(RUSAGE_SELF, &now);
	return (long[]){ (now.ru_utime.tv_sec + now.ru_stime.tv_sec) * 1000000000 +
				 (now.ru_utime.tv_usec + now.ru_stime.tv_usec) * 1000,
			 now.ru_nvcsw, now.ru_nivcsw, now.ru_inblock * 512,
			 now.ru_oublock * 512 }[figure(words[0])];
}

const struct order load_orders[] = {
	{ "usage", usage },
	{ "burn", burn },
	{ "crowd", crowd },
	{ "naps", naps },
	{ "memory", memory },
	{ "mappings", mappings },
	{ "descriptors", descriptors },
	{ "copy", copy },
	{ 0 },
};
