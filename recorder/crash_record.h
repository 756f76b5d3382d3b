/* recorder/crash_record.h - keeps the arena's record of a fault true to what became of it.
 *
 * A record is provisional while the host's handler runs. If the process ends there, recovery makes
 * a crash dump of it; if the host recovers, it is taken back.
 *
 * Threads: any may fault; the recorder thread retracts.
 * Signals: safe.
 */
#ifndef FR_CRASH_RECORD_H
#define FR_CRASH_RECORD_H

#include "repository/drain/journal.h"

#include <signal.h>
#include <ucontext.h>

/* Leaves a provisional record, and returns what takes it back; or 0 if the record is in use. */
uint64_t fr_crash_note(const struct fr_arena *arena, const siginfo_t *info,
		       const ucontext_t *context);
void fr_crash_take_back(const struct fr_arena *arena, uint64_t word);

/* A thread is inside the host's handler for as long as this address is on its stack. */
void fr_crash_set_call_site(const void *return_address);

/* Whether the record is the calling thread's, and the host's handler of it is still running. */
bool fr_crash_is_being_handled(const struct fr_arena *arena);

/* Makes the record final, and gives a copy that is safe from further wild writes. If the host's
 * handler of an earlier fault has called abort(), the earlier fault is the news. Without `info`
 * only such a record will do, and the result may be NULL. For one thread only. */
const struct fr_crash *fr_crash_confirm(const struct fr_arena *arena, const siginfo_t *info,
					const ucontext_t *context);

/* The recorder thread's memory of a provisional record; all zero at first. */
struct fr_crash_watch {
	uint64_t word;
	int64_t since;
};

/* Takes back the record of a fault that the host recovered from by a jump out of its handler. */
void fr_crash_retract(struct fr_crash_watch *watch, const struct fr_arena *arena);

#endif
