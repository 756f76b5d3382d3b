/* profiler/system/system.c - see system.h. */
#include "profiler/system/system.h"

#include "profiler/system/description.h"
#include "profiler/system/statistics.h"

int64_t fr_system_round(int64_t now, bool settle)
{
	(void)settle;
	return fr_statistics_round(now);
}

void fr_system_end(void)
{
	fr_statistics_end();
}

void fr_system_after_fork(void)
{
	fr_statistics_after_fork();
	fr_description_after_fork();
}

void fr_system_status(FILE *out)
{
	(void)out;
}

void fr_system_describe(struct fr_drain *drain)
{
	fr_description_write(drain);
}
