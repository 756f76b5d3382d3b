/* recctl/export/pprof.h - sums samples, and encodes them in memory as one of pprof's profiles.
 *
 * Memory grows with the number of different stacks, which must last until it is closed. For
 * addresses, files and lines they are read with `addresses` set in the style.
 *
 * Threads: one.
 * Signals: not safe.
 */
#ifndef RECCTL_PPROF_H
#define RECCTL_PPROF_H

#include "recctl/profile/profile.h"
#include "storage/memory.h"

struct pprof;

/* The kinds of sample that such a profile holds, as profile_request has them: that of the heap
 * has the live blocks too. */
unsigned pprof_kinds(enum profile_kind kind);

/* With `labels`, samples say their thread's name and, on the wall clock, its state. */
struct pprof *pprof_open(enum profile_kind kind, bool labels);
void pprof_close(struct pprof *pprof);

/* A profile_request's `visit`, whose context is the pprof. */
void pprof_add(void *pprof, const struct sample *sample);

/* Adds the gzipped message to `out`, once. The totals give its time and its losses. */
void pprof_encode(struct pprof *pprof, const struct profile_totals *totals, struct fr_bytes *out);

#endif
