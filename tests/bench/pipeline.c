/* tests/bench/pipeline.c - see bench.h. What the recorder as a whole can take, and costs. */
#include "bench.h"

#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define SECOND INT64_C(1000000000)
#define MILLION 1000000
#define STEP 1000
#define IDLE_SECONDS 20
#define SLEEPERS 2000
#define SLEEPER_EVENTS 100
#define REPEATS 21

/* Evenly, sleeping when a millisecond ahead. A late emitter catches up by at most 10 ms. */
static void emit_at(int64_t rate, int64_t total)
{
	int64_t due = now();

	for (int64_t done = 0; done < total; done += STEP) {
		int64_t ahead = due - now();

		if (ahead > MILLION)
			pause_ns(ahead);
		due += STEP * SECOND / rate + (ahead < -10 * MILLION ? -ahead - 10 * MILLION : 0);
		for (int i = 0; i < STEP; i++)
			emit_three((uint64_t)(done + i));
	}
}

void bench_dump(void)
{
	char pid[16], file[PATH_MAX];
	double seconds[5];

	begin_recording("");
	emit_at(5 * MILLION, 6 * MILLION);
	while (ask("SELECT sum(stored_bytes) AS n FROM chunks") < 100 * MILLION)
		emit_at(5 * MILLION, MILLION / 10);
	snprintf(pid, sizeof(pid), "%d", getpid());
	snprintf(file, sizeof(file), "%.4000s/dump.jfr", repository);
	for (int i = 0; i < 5; i++) {
		int64_t began = now();

		run((const char *[]){ recctl, "dump", pid, "-o", file, NULL });
		seconds[i] = (double)(now() - began) / 1e9;
		unlink(file);
	}
	row("recctl dump of 100 MB of chunks", "1 s", "%.2f s (%.0f MB stored, %.0f MB written)",
	    median(seconds, 5), (double)ask("SELECT sum(stored_bytes) AS n FROM chunks") / 1e6,
	    (double)ask("SELECT sum(bytes) AS n FROM chunks") / 1e6);
	end_recording();
}

void bench_frozen(void)
{
	char pid[16];
	int64_t began;
	pid_t child;
	int status;

	begin_recording("");
	child = fork();
	if (child == 0) {
		emit_at(5 * MILLION, 7 * MILLION);
		raise(SIGSTOP);
		exit(0);
	}
	waitpid(child, &status, WUNTRACED);
	snprintf(pid, sizeof(pid), "%d", child);
	began = now();
	run((const char *[]){ recctl, "dump", pid, "-o", "/dev/null", NULL });
	row("  of a stopped process", "2 s", "%.2f s", (double)(now() - began) / 1e9);
	kill(child, SIGCONT);
	waitpid(child, &status, 0);
	end_recording();
}

static double resident_mib(void)
{
	FILE *file = fopen("/proc/self/statm", "re");
	char line[128] = "0 0";

	if (file && !fgets(line, sizeof(line), file))
		perror("statm");
	if (file)
		fclose(file);
	return strtod(strchr(line, ' '), NULL) * (double)getpagesize() / (1 << 20);
}

void bench_idle(void)
{
	double before = resident_mib();
	int64_t cpu;

	/* After some work, so that what the work left behind is counted. */
	begin_recording("chunk-age=2s");
	emit_at(MILLION, MILLION);
	pause_ns(4 * SECOND);
	frec_configure("chunk-age=1m");
	cpu = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
	pause_ns(IDLE_SECONDS * SECOND);
	cpu = clock_ns(CLOCK_PROCESS_CPUTIME_ID) - cpu;
	row("Idle recorder", "0.05%, 6 MiB", "%.3f%% of a core, %.1f MiB with the arena",
	    100.0 * (double)cpu / (IDLE_SECONDS * 1e9), resident_mib() - before);
	end_recording();
}

static void *emit_now_and_then(void *barrier)
{

	pthread_barrier_wait(barrier);
	for (unsigned i = 0; i < SLEEPER_EVENTS; i++) {
		emit_three(i);
		pause_ns(inputs[(uint16_t)(gettid() * SLEEPER_EVENTS + i)].random % 100 * MILLION);
	}
	return NULL;
}

void bench_threads(void)
{
	static pthread_t threads[SLEEPERS];
	pthread_barrier_t barrier;

	begin_recording("");
	pthread_barrier_init(&barrier, NULL, SLEEPERS);
	for (int i = 0; i < SLEEPERS; i++)
		if (pthread_create(&threads[i], NULL, emit_now_and_then, &barrier))
			exit(fputs("bench: cannot start 2,000 threads\n", stderr) >= 0);
	for (int i = 0; i < SLEEPERS; i++)
		pthread_join(threads[i], NULL);
	end_recording();
	row("2,000 threads, 20 events/s each", "no loss", "%jd of %d lost",
	    (intmax_t)(SLEEPERS * SLEEPER_EVENTS - recorded("bench.Three")),
	    SLEEPERS * SLEEPER_EVENTS);
}

struct costs {
	double start, rotation, query;
};

static void fill_with(int64_t chunks)
{

	begin_recording("flush=1ms,chunk-size=4KiB");
	while (ask("SELECT count(*) AS n FROM chunks") < chunks) {
		for (int i = 0; i < 250 * 200; i++) {
			emit_three((uint64_t)i);
			if (i % 250 == 0)
				pause_ns(MILLION + MILLION / 2);
		}
	}
	end_recording();
	pause_ns(SECOND / 10);
}

/* A rotation is timed through to the index, as the processor time of the whole process. */
static struct costs measure_costs(void)
{
	double start[REPEATS], query[REPEATS];
	char settings[PATH_MAX + 64];
	struct costs costs;
	int64_t began, before;

	snprintf(settings, sizeof(settings), "dir=\"%.4000s\",flush=1ms,chunk-age=1ms", repository);
	for (int i = 0; i < REPEATS; i++) {
		began = now();
		ask("SELECT events FROM chunks ORDER BY end_ns DESC LIMIT 1");
		query[i] = (double)(now() - began);
		began = now();
		if (frec_start(settings))
			exit(fputs(frec_error(), stderr) >= 0);
		start[i] = (double)(now() - began);
		if (i + 1 < REPEATS)
			end_recording();
	}
	before = ask("SELECT count(*) AS n FROM chunks");
	began = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
	for (unsigned i = 0; i < 200; i++) {
		emit_three(i);
		pause_ns(10 * MILLION);
	}
	costs.rotation = (double)(clock_ns(CLOCK_PROCESS_CPUTIME_ID) - began) /
			 (double)(ask("SELECT count(*) AS n FROM chunks") - before);
	end_recording();
	costs.start = median(start, REPEATS);
	costs.query = median(query, REPEATS);
	return costs;
}

void bench_scale(void)
{
	struct costs small, large;

	fill_with(1000);
	small = measure_costs();
	fill_with(10000);
	large = measure_costs();
	row("10,000 chunks against 1,000: start", "2 x", "%.2f x (%.1f ms)",
	    large.start / small.start, large.start / 1e6);
	row("  rotation", "2 x", "%.2f x (%.1f ms)", large.rotation / small.rotation,
	    large.rotation / 1e6);
	row("  index query", "2 x", "%.2f x (%.1f ms)", large.query / small.query,
	    large.query / 1e6);
}
