/* profiler/account.c - see account.h. */
#include "profiler/account.h"

#include "profiler/handler.h"
#include "profiler/knobs.h"
#include "profiler/roster.h"
#include "profiler/sample.h"
#include "storage/units.h"

#include <inttypes.h>

/* Totals at one moment. */
struct account {
	int64_t time; /* 0: none was taken */
	int64_t process, own, sampled, spent;
	uint64_t signals, samples;
};

static struct account last;
/* For status: the sums of what flightrec.Sampling has said. */
static _Atomic int64_t host_time, unsampled_time;

static void add_own_time(struct fr_member *member, void *sum)
{
	if (member->own)
		*(int64_t *)sum += FR_MAX(fr_thread_cpu(atomic_load(&member->tid)), 0);
}

static struct account take_account(void)
{
	struct account account = {
		.time = fr_now(),
		.sampled = atomic_load_explicit(&fr_cpu_totals.sampled, memory_order_relaxed),
		.spent = atomic_load_explicit(&fr_cpu_totals.spent, memory_order_relaxed),
		.signals = atomic_load_explicit(&fr_cpu_totals.signals, memory_order_relaxed),
		.samples = atomic_load_explicit(&fr_cpu_totals.samples, memory_order_relaxed),
	};

	fr_roster_each(add_own_time, &account.own);
	account.process = fr_clock_read(CLOCK_PROCESS_CPUTIME_ID);
	return account;
}

/* One second's `unsampled` can be below 0, since a sample also pays for time in the one before. */
static void report_sampling(void)
{
	struct account now = take_account();
	int64_t own = FR_MAX(now.own - last.own, 0), host = now.process - last.process - own;
	int64_t unsampled = host - (now.sampled - last.sampled);

	if (last.time && now.signals == last.signals && host < 2 * fr_knob(FR_KNOB_CPU))
		return;
	if (last.time) {
		fr_sample_emit(&(struct fr_sample){
			FR_ID_SAMPLING, fr_ticks_at(last.time), fr_ticks_at(now.time),
			FR_VALUES({ now.signals - last.signals }, { now.samples - last.samples },
				  { .i = unsampled }, { .i = own + now.spent - last.spent }) });
		atomic_fetch_add(&host_time, host);
		atomic_fetch_add(&unsampled_time, unsampled);
	}
	last = now;
}

void fr_account_round(void)
{
	if (fr_knob(FR_KNOB_CPU) || last.time)
		report_sampling();
	if (!fr_knob(FR_KNOB_CPU))
		last.time = 0;
}

void fr_account_close(void)
{
	if (last.time)
		report_sampling();
}

void fr_account_reset(void)
{
	last = (struct account){ 0 };
	atomic_store(&host_time, 0);
	atomic_store(&unsampled_time, 0);
}

void fr_account_status(FILE *out)
{
	double host = (double)FR_MAX(atomic_load(&host_time), 1);
	char period[FR_UNITS_MAX];

	fprintf(out, "cpu\ta sample in %s: %" PRIu64 " from %" PRIu64 " signals",
		fr_spell_duration((uint64_t)fr_knob(FR_KNOB_CPU), period),
		atomic_load(&fr_cpu_totals.samples), atomic_load(&fr_cpu_totals.signals));
	if (host >= 100 * (double)fr_knob(FR_KNOB_CPU))
		fprintf(out, "; %d%% of the CPU time is unsampled",
			(int)(100 * (double)FR_MAX(atomic_load(&unsampled_time), 0) / host));
	fputs("\n", out);
}
