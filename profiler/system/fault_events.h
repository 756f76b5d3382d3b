/* profiler/system/fault_events.h - turns the kernel's records into flightrec.PageFault.
 *
 * It follows the mappings and the threads' names as the records change them, so a fault is placed
 * rightly even if its file was unmapped, or its thread ended, before it is read.
 *
 * Threads: the recorder thread.
 * Signals: not safe.
 */
#ifndef FR_FAULT_EVENTS_H
#define FR_FAULT_EVENTS_H

#include "profiler/system/rings.h"

struct fr_fault_totals {
	uint64_t recorded, lost;
};

/* After attaching, so that each mapping is in /proc or has a record. False if memory ran out. */
bool fr_fault_events_begin(const struct fr_perf *perf);

/* Before each reading of the rings; gives the time, on their clock, to read up to. */
uint64_t fr_fault_events_prepare(void);
extern const struct fr_ring_reader fr_fault_reader;

struct fr_fault_totals fr_fault_events_totals(void);
void fr_fault_events_end(void);
void fr_fault_events_after_fork(void);

#endif
