/* tests/e2e/system/paging.c - see worker.h. Page faults, as getrusage counts them. */
#include "worker.h"

#include "storage/hook.h"

#include <flightrec.h>

#include <fcntl.h>
#include <linux/perf_event.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

/* A sanitizer's shadow memory would fault too. */
#define BARE __attribute__((noinline, no_sanitize("address", "thread", "undefined")))

static char *region;
static size_t region_size, page;
static bool writing;

/* map PATH|anonymous|shared FIRST PAGES cold|warm: in place of the last one, at its address. A cold
 * page must be read from the disk, by itself. A warm one is written to, since reading it would map
 * its neighbours too. Gives the address. */
static long map(char **words)
{
	int fd = open(words[0], O_RDONLY);
	int flags = strcmp(words[0], "shared") != 0 ? MAP_PRIVATE : MAP_SHARED;

	page = (size_t)getpagesize();
	if (region)
		munmap(region, region_size);
	region_size = (size_t)figure(words[2]) * page;
	writing = strcmp(words[3], "cold") != 0;
	if (!writing && (fdatasync(fd) || posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED)))
		return -EIO;
	region = mmap(region, region_size, PROT_READ | PROT_WRITE,
		      flags | (fd < 0 ? MAP_ANONYMOUS : 0), fd, figure(words[1]) * (off_t)page);
	close(fd);
	if (region == MAP_FAILED || madvise(region, region_size, MADV_RANDOM))
		return -errno;
	madvise(region, region_size, MADV_NOHUGEPAGE);
	return (long)region;
}

/* The kernel makes no record of this. Gives the new address. */
static long move(char **words)
{
	/* Far from anything that was ever mapped. */
	char *target = (char *)(((size_t)region & ~(size_t)0xfffff) - (size_t)figure(words[0]));

	region = mremap(region, region_size, region_size, MREMAP_MAYMOVE | MREMAP_FIXED, target);
	return region == MAP_FAILED ? -errno : (long)region;
}

static BARE void touch_pages(volatile char *pages, size_t size, size_t step, bool write)
{
	for (size_t at = 0; at < size; at += step)
		if (write)
			pages[at] = 1;
		else
			(void)pages[at];
}

static long faults_so_far(void)
{
	struct rusage usage;

	getrusage(RUSAGE_THREAD, &usage);
	return writing ? usage.ru_minflt : usage.ru_majflt;
}

/* Gives the faults: major ones for cold pages, minor ones for warm. */
static long touch(char **words)
{
	long before;

	(void)words;
	touch_pages(region, 0, page, writing);
	faults_so_far();
	before = faults_so_far();
	touch_pages(region, region_size, page, writing);
	return faults_so_far() - before;
}

/* again ROUNDS: drops the pages and touches them, so often. */
static long again(char **words)
{
	long faults = 0;

	for (long i = figure(words[0]); i > 0; i--) {
		madvise(region, region_size, MADV_DONTNEED);
		faults += touch(NULL);
	}
	return faults;
}

static atomic_bool holding, held;

/* The library's named hooks come here. */
long fr_hook(const char *name)
{
	while (holding && !strcmp(name, "faults.reading")) {
		held = true;
		usleep(1000);
	}
	return 0;
}

/* The same, while the profiler thread is kept from reading the kernel's buffers. */
static long again_unread(char **words)
{
	long faults;

	for (holding = true; !held;)
		usleep(1000);
	faults = again(words);
	holding = held = false;
	return faults;
}

static sem_t go;
static pthread_t helper;

static void *touch_when_told(void *name)
{
	prctl(PR_SET_NAME, name);
	free(name);
	sem_wait(&go);
	return (void *)touch(NULL);
}

/* helper NAME: starts a thread that waits for "helper-touch", which ends it. */
static long start_helper(char **words)
{
	sem_init(&go, 0, 0);
	helper = hire(touch_when_told, strdup(words[0]));
	return 0;
}

static long helper_touch(char **words)
{
	void *faults;

	(void)words;
	sem_post(&go);
	pthread_join(helper, &faults);
	return (long)faults;
}

/* A chain of threads, each born of the one before, for as long as the attaching goes on. */
static struct {
	pthread_mutex_t gate;
	atomic_size_t born, next_page;
	atomic_bool enough;
} chain = { .gate = PTHREAD_MUTEX_INITIALIZER };

static void *be_link(void *unused)
{
	pthread_t next = 0;

	usleep(100);
	if (!chain.enough && ++chain.born < region_size / page)
		next = hire(be_link, NULL);
	pthread_mutex_lock(&chain.gate);
	pthread_mutex_unlock(&chain.gate);
	touch_pages(region + chain.next_page++ * page, 1, page, true);
	if (next)
		pthread_join(next, NULL);
	return unused;
}

/* chain SETTINGS: applies them while the threads are born. */
static long start_chain(char **words)
{
	pthread_mutex_lock(&chain.gate);
	helper = hire(be_link, NULL);
	return frec_configure(words[0]);
}

/* Each thread touches a page of its own. Gives their number. */
static long chain_touch(char **words)
{
	(void)words;
	chain.enough = true;
	pthread_mutex_unlock(&chain.gate);
	pthread_join(helper, NULL);
	return (long)chain.next_page;
}

/* Uses up the memory that this user may lock for perf events, as another profiler would. Gives
 * the number of buffers, or the error that perf_event_open gives this user. */
static long hoard(char **words)
{
	struct perf_event_attr attributes = { .type = PERF_TYPE_SOFTWARE,
					      .size = sizeof(attributes),
					      .config = PERF_COUNT_SW_DUMMY,
					      .exclude_kernel = 1 };
	long buffers = 0;

	for (long pages = figure(words[0]);;) {
		int fd = (int)syscall(SYS_perf_event_open, &attributes, 0, -1, -1, 0);

		if (fd < 0)
			return -errno;
		if (!pages)
			return close(fd) ? -errno : buffers;
		if (mmap(NULL, (size_t)((pages + 1) * getpagesize()), PROT_READ, MAP_SHARED, fd,
			 0) == MAP_FAILED)
			pages /= 2;
		else
			buffers++;
		close(fd);
	}
}

static long unlock_memory(char **words)
{
	struct rlimit limit;

	(void)words;
	getrlimit(RLIMIT_MEMLOCK, &limit);
	limit.rlim_cur = limit.rlim_max;
	return setrlimit(RLIMIT_MEMLOCK, &limit) ? -errno : 0;
}

const struct order paging_orders[] = {
	{ "map", map },
	{ "move", move },
	{ "touch", touch },
	{ "again", again },
	{ "again-unread", again_unread },
	{ "unlock-memory", unlock_memory },
	{ "helper", start_helper },
	{ "helper-touch", helper_touch },
	{ "chain", start_chain },
	{ "chain-touch", chain_touch },
	{ "hoard", hoard },
	{ 0 },
};
