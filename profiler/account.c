/* profiler/account.c - see account.h. */
#include "profiler/account.h"

#include "checkpoint/handover.h"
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

static _Atomic int64_t ended_threads_time;
/* So far: an exec may fail, and the process go on. */
static _Atomic int64_t cpu_handed_over;

static void add_own_time(struct fr_member *member, void *sum)
{
	if (member->own)
		*(int64_t *)sum += FR_MAX(fr_thread_cpu(atomic_load(&member->tid)), 0);
}

static int64_t own_time(void)
{
	int64_t sum = atomic_load(&ended_threads_time);

	fr_roster_each(add_own_time, &sum);
	return sum;
}

void fr_account_own_thread_ends(void)
{
	atomic_fetch_add(&ended_threads_time, fr_clock_read(CLOCK_THREAD_CPUTIME_ID));
}

void fr_account_hand_over(void)
{
	struct fr_child_totals *totals = fr_handover_finish();
	int64_t cpu;

	if (!totals || !fr_knob(FR_KNOB_CPU))
		return;
	cpu = fr_clock_read(CLOCK_PROCESS_CPUTIME_ID);
	atomic_fetch_add(&totals->cpu, cpu - atomic_exchange(&cpu_handed_over, cpu));
	atomic_fetch_add(&totals->sampled, atomic_exchange(&fr_cpu_handed_over.sampled, 0));
	atomic_fetch_add(&totals->signals, atomic_exchange(&fr_cpu_handed_over.signals, 0));
	atomic_fetch_add(&totals->samples, atomic_exchange(&fr_cpu_handed_over.samples, 0));
}

static void add_children(struct account *account)
{
	const struct fr_arena *arena = fr_epoch_visit();
	const struct fr_child_slots *slots = arena ? fr_child_slots_of(arena) : NULL;

	if (slots) {
		account->process += atomic_load(&slots->totals.cpu);
		account->sampled += atomic_load(&slots->totals.sampled);
		account->signals += atomic_load(&slots->totals.signals);
		account->samples += atomic_load(&slots->totals.samples);
	}
	fr_epoch_end_visit();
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

	account.own = own_time();
	account.process = fr_clock_read(CLOCK_PROCESS_CPUTIME_ID);
	add_children(&account);
	return account;
}

int64_t fr_account_host_cpu(void)
{
	struct account account = take_account();

	return account.process - account.own;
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

void fr_account_after_fork(void)
{
	atomic_store(&ended_threads_time, 0);
	atomic_store(&cpu_handed_over, 0);
	memset(&fr_cpu_totals, 0, sizeof(fr_cpu_totals));
	memset(&fr_cpu_handed_over, 0, sizeof(fr_cpu_handed_over));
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
