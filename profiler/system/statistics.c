/* profiler/system/statistics.c - see statistics.h. */
#include "profiler/system/statistics.h"

#include "profiler/knobs.h"
#include "profiler/sample.h"
#include "profiler/system/cgroup.h"
#include "profiler/system/files.h"
#include "profiler/system/thread_load.h"
#include "repository/io.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

#define SURVEY_EVERY 10 /* periods */
#define IDLE_PERIODS_MAX 60
/* What one reading may cost a period, on average, where that grows with the machine or the host. */
#define RATION (200 * FR_MICROSECOND)
#define BLOCK_SIZE 512

/* A reading that is used again until what it cost has been saved up. */
struct ration {
	int64_t debt;
};

struct machine {
	uint64_t busy, total; /* ticks */
	double load;
	struct ration ration;
};

static struct {
	bool on;
	int64_t period, began, due;
	int64_t read_at; /* the end of the last period that was not skipped as idle */
	unsigned periods, idle_periods;
	bool ran; /* the host, in this period */
	int processors;
	int status, stat; /* descriptors */
	struct rusage usage;
	struct machine machine;
	uint64_t resident, peak, thread_count, descriptors;
	struct ration listing;
	struct fr_thread_loads threads;
	struct fr_cgroup cgroup;
} state;

static bool ration_begin(struct ration *ration)
{
	ration->debt = FR_MAX(ration->debt - RATION, 0);
	if (ration->debt)
		return false;
	ration->debt = -fr_clock_read(CLOCK_THREAD_CPUTIME_ID);
	return true;
}

static void ration_end(struct ration *ration)
{
	ration->debt += fr_clock_read(CLOCK_THREAD_CPUTIME_ID);
}

/* cpu USER NICE SYSTEM IDLE IOWAIT IRQ SOFTIRQ STEAL. The kernel adds up every interrupt of every
 * processor for this file, however little of it is read. */
static void read_machine(struct machine *machine)
{
	uint64_t busy = 0, total = 0;
	char text[256], *rest = text;

	if (!ration_begin(&machine->ration))
		return;
	fr_reread(state.stat, text, sizeof(text));
	ration_end(&machine->ration);
	fr_next_word(&rest);
	for (int column = 0; column < 8; column++) {
		uint64_t ticks = strtoull(rest, &rest, 10);

		total += ticks;
		busy += column == 3 || column == 4 ? 0 : ticks;
	}
	if (total <= machine->total)
		return;
	machine->load = (double)(FR_MAX(busy, machine->busy) - machine->busy) /
			(double)(total - machine->total);
	machine->busy = busy;
	machine->total = total;
}

static uint64_t list_descriptors(const char *path)
{
	struct fr_listing listing;
	uint64_t count = 0;
	int directory;

	if (!ration_begin(&state.listing))
		return state.descriptors;
	directory = fr_proc_open_file(path);
	for (fr_listing_open(&listing, directory); fr_listing_next(&listing);)
		count++;
	fr_close(directory);
	ration_end(&state.listing);
	return count;
}

/* Ours is another table, so a thread of the host is asked. From Linux 6.2 the directory's size is
 * the count. */
static uint64_t count_descriptors(const char *path)
{
	struct stat status;

	if (fstatat(fr_proc_directory(), path, &status, 0))
		return 0;
	return status.st_size ? (uint64_t)status.st_size : list_descriptors(path);
}

static uint64_t host_descriptors(void)
{
	uint64_t count = count_descriptors("fd");
	char path[32];

	/* The main thread has ended. */
	if (!count && state.threads.witness) {
		snprintf(path, sizeof(path), "task/%d/fd", state.threads.witness);
		count = count_descriptors(path);
	}
	return count;
}

static void read_levels(void)
{
	char status[16384];

	fr_reread(state.status, status, sizeof(status));
	state.resident = fr_number_of(status, "VmRSS:") * FR_KIB;
	/* gVisor has no VmHWM, so there the peak is the highest reading. */
	state.peak = FR_MAX(state.peak, state.resident);
	state.peak = FR_MAX(state.peak, fr_number_of(status, "VmHWM:") * FR_KIB);
	state.thread_count = fr_number_of(status, "Threads:");
	state.descriptors = host_descriptors();
}

static int64_t time_between(struct timeval from, struct timeval to)
{
	return (to.tv_sec - from.tv_sec) * FR_SECOND + (to.tv_usec - from.tv_usec) * FR_MICROSECOND;
}

static void emit_load(const struct fr_period *period, int64_t user_ns, int64_t system_ns)
{
	/* The kernel brings a running thread's time up to date only at a tick. */
	double capacity = FR_MAX(period->capacity, (double)(user_ns + system_ns));
	double user = (double)user_ns / capacity, system = (double)system_ns / capacity;

	read_machine(&state.machine);
	fr_sample_emit(&(struct fr_sample){
		FR_ID_CPU_LOAD, fr_ticks_at(period->ended),
		FR_VALUES({ .f = user }, { .f = system },
			  { .f = FR_MIN(FR_MAX(state.machine.load, user + system), 1.0) }) });
}

static void emit_process(const struct fr_period *period, const struct rusage *before, int64_t wait)
{
	const struct rusage *now = &state.usage;
	int64_t cpu = time_between(before->ru_utime, now->ru_utime) +
		      time_between(before->ru_stime, now->ru_stime);

	if (state.peak)
		fr_sample_emit(
			&(struct fr_sample){ FR_ID_RESIDENT, fr_ticks_at(period->ended),
					     FR_VALUES({ state.resident }, { state.peak }) });
	fr_sample_emit(&(struct fr_sample){
		FR_ID_PROCESS, fr_ticks_at(period->began), fr_ticks_at(period->ended),
		FR_VALUES({ .i = cpu }, { state.thread_count }, { state.descriptors },
			  { .i = now->ru_nvcsw - before->ru_nvcsw },
			  { .i = now->ru_nivcsw - before->ru_nivcsw }, { .i = wait },
			  { .i = (now->ru_inblock - before->ru_inblock) * BLOCK_SIZE },
			  { .i = (now->ru_oublock - before->ru_oublock) * BLOCK_SIZE }) });
}

static void read_process(const struct fr_period *period)
{
	struct rusage before = state.usage;
	int64_t wait;

	getrusage(RUSAGE_SELF, &state.usage);
	wait = fr_thread_loads_emit(&state.threads, period);
	/* Only reclaim and our own threads can change these while the host sleeps. */
	if (!state.threads.quiet || state.idle_periods || state.periods % SURVEY_EVERY == 0)
		read_levels();
	emit_load(period, time_between(before.ru_utime, state.usage.ru_utime),
		  time_between(before.ru_stime, state.usage.ru_stime));
	emit_process(period, &before, wait);
}

static void emit_cgroup(const struct fr_period *period)
{
	struct fr_cgroup_figures figures;

	if (++state.periods % SURVEY_EVERY == 0)
		fr_cgroup_survey(&state.cgroup);
	if (fr_cgroup_read(&state.cgroup, &figures))
		fr_sample_emit(&(struct fr_sample){
			FR_ID_CGROUP, fr_ticks_at(state.read_at), fr_ticks_at(period->ended),
			FR_VALUES({ figures.memory_used }, { figures.memory_limit },
				  { figures.throttled_periods }, { figures.throttled_ns }) });
}

static void begin(int64_t now)
{
	struct fr_cpus cpus = { 0 };
	int online;

	state.on = true;
	/* First, since the host may be about to call chroot(). */
	fr_cgroup_open(&state.cgroup);
	online = fr_cpus_add_online(&cpus);
	state.processors = FR_MAX(online, 1);
	state.began = state.read_at = now;
	state.ran = true;
	/* The process's own file has no sizes once the main thread has ended. */
	state.status = fr_proc_open_file("../thread-self/status");
	state.stat = fr_proc_open_file("../stat");
	if (state.status < 0)
		fr_problem(state.status, "stats: most figures are missing; mount /proc");
	getrusage(RUSAGE_SELF, &state.usage);
	read_machine(&state.machine);
	fr_thread_loads_begin(&state.threads);
}

static void end_period(int64_t now)
{
	struct fr_period past = { state.began, now,
				  (double)(now - state.began) * state.processors };

	if (!state.ran && state.idle_periods < IDLE_PERIODS_MAX) {
		emit_process(&past, &state.usage, 0);
		state.idle_periods++;
	} else {
		read_process(&past);
		emit_cgroup(&past);
		state.read_at = now;
		state.idle_periods = 0;
	}
	state.began = now;
	state.ran = false;
}

int64_t fr_statistics_round(int64_t now, bool idle)
{
	int64_t period = fr_knob(FR_KNOB_STATS);

	if (!period) {
		fr_statistics_end();
		return INT64_MAX;
	}
	if (!state.on)
		begin(now);
	if (period != state.period)
		state.due = state.began + period;
	state.period = period;
	state.ran |= !idle;
	if (now >= state.due) {
		end_period(now);
		/* After a stall there is one long period, and no short ones to catch up. */
		state.due = (now - state.due < period / 2 ? state.due : now) + period;
	}
	return state.due;
}

void fr_statistics_end(void)
{
	if (!state.on)
		return;
	fr_let_go(&state.status);
	fr_let_go(&state.stat);
	fr_cgroup_close(&state.cgroup);
	fr_bytes_free(&state.threads.tracks);
	memset(&state, 0, sizeof(state));
}

/* Memory is not given back: the fork may have come in the middle of its growth. */
void fr_statistics_after_fork(void)
{
	if (state.on)
		memset(&state, 0, sizeof(state));
}
