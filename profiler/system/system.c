#include "profiler/system/system.h"

int64_t fr_system_round(int64_t now, bool settle)
{
	(void)now;
	(void)settle;
	return INT64_MAX;
}
void fr_system_end(void)
{
}
void fr_system_after_fork(void)
{
}
void fr_system_status(FILE *out)
{
	(void)out;
}
void fr_system_describe(struct fr_drain *drain)
{
	(void)drain;
}
