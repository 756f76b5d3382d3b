/* tests/e2e/host/load.c - see host.h. Numbered events from many threads.
 *
 * A lane is one thread's run of events. Each event's values, label, thread name and stack follow
 * from its lane and number, so the judge can check all of them. A lane's count is raised once an
 * emit has returned, in memory that a test can read after a kill.
 */
#include "host.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#define LANES_MAX (1 << 18)
#define THREADS_MAX 2048
#define PACE_EVERY 256

FREC_EVENT(plain, "test.Plain", FREC_INSTANT, FREC_U32(lane), FREC_U64(seq), FREC_U64(check));
FREC_EVENT(rich, "test.Rich", FREC_STACK, FREC_U32(lane), FREC_U64(seq), FREC_U64(check),
	   FREC_U64(variant), FREC_LABEL(label), FREC_STR(text), FREC_U32(depth));

static _Atomic uint64_t private_counts[LANES_MAX];
/* The first is the number of lanes, which are numbered from 1. */
static _Atomic uint64_t *counts = private_counts;

struct job {
	enum load load;
	long count; /* negative: until told to halt */
	long pace_us;
};

static pthread_t running[THREADS_MAX];
static size_t running_count;
static atomic_bool halting;

struct step {
	unsigned lane, depth;
	uint64_t seq, variant;
};

#define KEEP __attribute__((noinline, used)) static

KEEP void emit_rich(const struct step *step)
{
	char label[32], text[32];

	snprintf(label, sizeof(label), "label-%ju", (uintmax_t)step->variant);
	snprintf(text, sizeof(text), "text-%ju", (uintmax_t)step->seq);
	FREC_EMIT(rich, step->lane, step->seq, step->seq * 2654435761 + step->lane, step->variant,
		  label, text, step->depth);
}

typedef void turn_fn(const struct step *step, unsigned left);
static turn_fn *const turns[2];

/* The stack spells the variant's low bits, the lowest innermost. */
#define TURN(name)                                                              \
	KEEP void name(const struct step *step, unsigned left)                  \
	{                                                                       \
		if (left)                                                       \
			turns[step->variant >> (left - 1) & 1](step, left - 1); \
		else                                                            \
			emit_rich(step);                                        \
		__asm__ volatile("" : : "r"(#name) : "memory");                 \
	}
TURN(turn_0)
TURN(turn_1)
static turn_fn *const turns[2] = { turn_0, turn_1 };

unsigned lane_open(void)
{
	unsigned lane = (unsigned)atomic_fetch_add(&counts[0], 1) + 1;
	char name[16];
	sigset_t alarm;

	if (lane >= LANES_MAX)
		abort();
	snprintf(name, sizeof(name), "lane-%u", lane);
	prctl(PR_SET_NAME, name);
	sigemptyset(&alarm);
	sigaddset(&alarm, SIGALRM);
	pthread_sigmask(SIG_UNBLOCK, &alarm, NULL);
	return lane;
}

void lane_emit(unsigned lane, enum load load)
{
	uint64_t seq = atomic_load_explicit(&counts[lane], memory_order_relaxed);
	struct step step = { lane, 4, seq, seq % 13 };

	if (load == LOAD_UNIQUE)
		step = (struct step){ lane, 24, seq, seq + lane * UINT64_C(0x100100000) };
	if (load == LOAD_PLAIN || (load == LOAD_MIXED && seq % 10))
		FREC_EMIT(plain, lane, seq, seq * 2654435761 + lane);
	else
		turns[step.variant >> (step.depth - 1) & 1](&step, step.depth - 1);
	atomic_store_explicit(&counts[lane], seq + 1, memory_order_release);
}

static void *run_lane(void *argument)
{
	const struct job *job = argument;
	unsigned lane = lane_open();

	for (long i = 0; job->count < 0 ? !atomic_load(&halting) : i < job->count; i++) {
		lane_emit(lane, job->load);
		if (job->pace_us && i % PACE_EVERY == PACE_EVERY - 1)
			nap_us(job->pace_us);
	}
	return NULL;
}

static struct job job_of(char **words)
{
	static const char *const loads[] = { "plain", "rich", "mixed", "unique" };
	struct job job = { LOAD_PLAIN, number(words[1]), number(words[3]) };

	while (job.load < LOAD_UNIQUE && !is(words[2], loads[job.load]))
		job.load++;
	return job;
}

/* begin THREADS COUNT LOAD PACE: returns at once. */
static long begin(char **words)
{
	static struct job jobs[64];
	static size_t used;
	struct job *job = &jobs[used++ % 64];

	*job = job_of(words);
	for (long i = number(words[0]); i > 0 && running_count < THREADS_MAX; i--)
		running[running_count++] = spawn(run_lane, job);
	return 0;
}

static long halt(char **words)
{
	(void)words;
	atomic_store(&halting, true);
	while (running_count)
		pthread_join(running[--running_count], NULL);
	atomic_store(&halting, false);
	return 0;
}

/* emit THREADS COUNT LOAD PACE: returns when they are done. */
static long emit(char **words)
{
	size_t before = running_count;

	begin(words);
	while (running_count > before)
		pthread_join(running[--running_count], NULL);
	return 0;
}

static unsigned main_lane;

/* here COUNT: from the main thread. */
static long here(char **words)
{
	if (!main_lane)
		main_lane = lane_open();
	for (long i = number(words[0]); i > 0; i--)
		lane_emit(main_lane, LOAD_MIXED);
	return 0;
}

void lanes_after_fork(void)
{
	main_lane = 0;
	running_count = 0;
}

/* counts PATH: keeps the counts in that file, also for children. */
static long share_counts(char **words)
{
	int fd = open(words[0], O_RDWR | O_CREAT | O_CLOEXEC, 0600);
	void *shared = fd < 0 || ftruncate(fd, sizeof(private_counts))
			       ? MAP_FAILED
			       : mmap(NULL, sizeof(private_counts), PROT_READ | PROT_WRITE,
				      MAP_SHARED, fd, 0);

	if (shared == MAP_FAILED)
		return -errno;
	counts = shared;
	return close(fd);
}

static void *emit_and_block(void *done)
{
	lane_emit(lane_open(), LOAD_RICH);
	atomic_store((atomic_bool *)done, true);
	for (;;)
		pause();
	return NULL;
}

/* A thread emits one event and then blocks for good. */
static long blocked(char **words)
{
	static atomic_bool done;

	(void)words;
	pthread_detach(spawn(emit_and_block, &done));
	while (!atomic_exchange(&done, false))
		nap_us(100);
	return 0;
}

static pthread_key_t farewell_key;
static _Thread_local int farewells;

/* Sets its key again, so that it also runs in the later rounds of destructors. */
static void farewell(void *lane)
{
	lane_emit((unsigned)(uintptr_t)lane, LOAD_PLAIN);
	if (--farewells > 0)
		pthread_setspecific(farewell_key, lane);
}

static void *live_briefly(void *rounds)
{
	unsigned lane = lane_open();

	lane_emit(lane, LOAD_MIXED);
	farewells = lane % 4 ? 0 : 1 + (int)(lane / 4 % (uintptr_t)rounds);
	if (farewells)
		pthread_setspecific(farewell_key, (void *)(uintptr_t)lane);
	return NULL;
}

/* brief THREADS ROUNDS: a few at a time; some emit from that many rounds of destructors. */
static long brief(char **words)
{
	static bool have_key;
	pthread_t threads[4];

	if (!have_key)
		have_key = pthread_key_create(&farewell_key, farewell) == 0;
	for (long left = number(words[0]); left > 0; left -= 4) {
		for (int i = 0; i < 4; i++)
			threads[i] = spawn(live_briefly, (void *)(uintptr_t)number(words[1]));
		for (int i = 0; i < 4; i++)
			pthread_join(threads[i], NULL);
	}
	return 0;
}

const struct command load_commands[] = {
	{ "begin", begin },	    { "halt", halt },	    { "emit", emit },	{ "here", here },
	{ "counts", share_counts }, { "blocked", blocked }, { "brief", brief }, { 0 },
};
