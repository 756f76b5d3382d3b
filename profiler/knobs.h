/* profiler/knobs.h - the settings that the profiler follows. 0 is off.
 *
 * Threads: any. Relaxed: each stands alone, and either the old value or the new will do.
 * Signals: safe.
 */
#ifndef FR_KNOBS_H
#define FR_KNOBS_H

#include "storage/compiler.h"

#include <stdatomic.h>
#include <stdint.h>

enum fr_knob {
	FR_KNOB_CPU,	  /* a period */
	FR_KNOB_WALL,	  /* likewise */
	FR_KNOB_HEAP,	  /* the mean bytes between samples */
	FR_KNOB_LOCKS,	  /* the least wait */
	FR_KNOB_FAULTS,	  /* an enum fr_faults */
	FR_KNOB_STATS,	  /* a period */
	FR_KNOB_SIGNAL,	  /* for the first two */
	FR_KNOB_FD_SHARE, /* percent of the limit on descriptors */
	FR_KNOB_FD_RAISE, /* whether its soft limit may be raised */
	FR_KNOBS
};

enum fr_faults {
	FR_FAULTS_OFF,
	FR_FAULTS_MAJOR,
	FR_FAULTS_ALL
};

extern FR_PRIVATE _Atomic int64_t fr_shared_knobs[FR_KNOBS];

static inline int64_t fr_knob(enum fr_knob knob)
{
	return atomic_load_explicit(&fr_shared_knobs[knob], memory_order_relaxed);
}

#endif
