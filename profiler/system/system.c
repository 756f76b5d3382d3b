/* profiler/system/system.c - see system.h. */
#include "profiler/system/system.h"

#include "profiler/system/description.h"
#include "profiler/system/faults.h"
#include "profiler/system/statistics.h"
#include "storage/postbox.h"

int64_t fr_system_round(int64_t now, enum fr_round kind)
{
	int64_t statistics = fr_statistics_round(now, kind == FR_ROUND_IDLE);
	int64_t faults = fr_faults_round(now, kind == FR_ROUND_SETTLE);

	return FR_MIN(statistics, faults);
}

bool fr_system_wait(int64_t deadline)
{
	return fr_postbox_is_empty() && fr_faults_wait(deadline);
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
