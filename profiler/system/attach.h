/* profiler/system/attach.h - puts page-fault events on all of the host's threads.
 *
 * A thread that has them hands them down to those that it starts, at no cost in descriptors. Each
 * thread that is there already takes one for each processor and kind of fault. They must stay open
 * after it has ended, for the sake of its heirs.
 *
 * Threads: the recorder thread.
 * Signals: not safe.
 */
#ifndef FR_ATTACH_H
#define FR_ATTACH_H

#include "profiler/system/rings.h"

/* All zero at first. */
struct fr_attachment {
	struct fr_perf perf;
	struct fr_rings rings;
	struct fr_bytes events;
	bool unsteady; /* Threads kept being born, so one of them may have been missed. */
};

/* Returns 0; or a negative errno, with frec_error() set and nothing left open. */
int fr_attach(struct fr_attachment *attachment, bool minor_too);

size_t fr_attachment_descriptors(const struct fr_attachment *attachment);

/* How many faults the kernel has seen on that ring's processor. */
uint64_t fr_attachment_count(const struct fr_attachment *attachment, const struct fr_ring *ring);

/* No more records come, but the rings can still be read. */
void fr_attachment_halt(const struct fr_attachment *attachment);
void fr_detach(struct fr_attachment *attachment);

#endif
