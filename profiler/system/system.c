/* profiler/system/system.c - see system.h. */
#include "profiler/system/system.h"

#include "profiler/system/description.h"
#include "profiler/system/faults.h"
#include "profiler/system/statistics.h"

int64_t fr_system_round(int64_t now, bool settle)
{
	int64_t statistics = fr_statistics_round(now), faults = fr_faults_round(now, settle);

	return FR_MIN(statistics, faults);
}

int64_t fr_system_wait(struct fr_postbox *box, int64_t deadline)
{
	/* Relaxed: fr_postbox_take() reads it again. */
	if (atomic_load_explicit(&box->word, memory_order_relaxed))
		return deadline;
	return fr_faults_wait(deadline) ? 0 : deadline;
}

void fr_system_end(void)
{
	fr_faults_end();
	fr_statistics_end();
}

void fr_system_after_fork(void)
{
	fr_faults_after_fork();
	fr_statistics_after_fork();
	fr_description_after_fork();
}

void fr_system_status(FILE *out)
{
	fr_faults_status(out);
}

void fr_system_describe(struct fr_drain *drain)
{
	fr_description_write(drain);
}
