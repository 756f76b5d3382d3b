/* recctl/losses.c - see losses.h. */
#include "recctl/losses.h"

#include "recctl/report.h"

#include <inttypes.h>

static const char *events_were(uint64_t count)
{
	return count == 1 ? "event was" : "events were";
}

void losses_report(const struct losses *losses)
{
	if (losses->lost)
		report(0, "%" PRIu64 " %s lost in this time, so amounts may be too low",
		       losses->lost, events_were(losses->lost));
	if (losses->bytes)
		report(0, "%" PRIu64 " bytes of events were lost in this time", losses->bytes);
	if (losses->throttled)
		report(0, "%" PRIu64 " %s over their type's rate in this time, and not recorded",
		       losses->throttled, events_were(losses->throttled));
	if (losses->stacks)
		report(0, "%" PRIu64 " stacks were lost in this time: their pool was full",
		       losses->stacks);
	if (losses->lost || losses->throttled || losses->stacks)
		hint(0, "'recctl view %s SOURCE' says when and why",
		     losses->lost	 ? "Loss"
		     : losses->throttled ? "Throttled"
					 : "Overflow");
}
