/* recctl/sql/views.c - see views.h. */
#include "recctl/sql/views.h"

#include "recctl/report.h"

const struct sql_view sql_views[] = {
	{ "slow", "Latency percentiles and the slowest events, by type" },
	{ "timeline", "CPU, memory, event rates and losses over time" },
	{ "threads", "What each thread recorded, and its CPU time" },
	{ "crash", "Why a process ended, its stack, and each thread's last events" },
	{ 0 },
};

int sql_view_run(const char *name, const struct sql_view_options *options)
{
	(void)options;
	return report(STATUS_FAILED, "view %s is not built yet", name);
}
