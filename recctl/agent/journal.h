/* recctl/agent/journal.h - the agent's log: what it has done on standard output, and its trouble
 * on standard error.
 *
 * Threads: one.
 * Signals: not safe.
 */
#ifndef RECCTL_JOURNAL_H
#define RECCTL_JOURNAL_H

#include "recctl/report.h"

/* From now on report() says the same thing once an hour at most. */
void journal_begin(void);

/* One line, escaped. The agent goes on if nobody reads it. */
void tell(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif
