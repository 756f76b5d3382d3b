/* repository/drain/journal.h - what the arena remembers for whoever has to finish a recording.
 *
 * The commit record exists twice. The drain fills in the copy that is not in force and then counts
 * the commit, and that one store changes the record and every tally together.
 *
 * Threads: the drain commits; a faulting thread writes the crash record. Part of the arena's
 *          layout.
 * Signals: safe.
 */
#ifndef FR_JOURNAL_H
#define FR_JOURNAL_H

#include "checkpoint/unwind/modules.h"
#include "repository/jfr/format.h"
#include "storage/arena.h"
#include "storage/calibration.h"
#include "storage/record.h"

enum fr_key_space {
	FR_STRING_KEYS,
	FR_STACK_KEYS,
	FR_METHOD_KEYS,
	FR_KEY_SPACES
};

struct fr_commit {
	uint64_t chunk;		      /* the open chunk's number, from 1 */
	struct fr_jfr_header header;  /* as that chunk's should be; size 0 while it has no file */
	uint64_t keys[FR_KEY_SPACES]; /* how many were handed out */
	int64_t origin_ns;	      /* the Unix time of tick 0 */
	int64_t wall_offset;	      /* CLOCK_REALTIME minus CLOCK_MONOTONIC */
	struct fr_calibration calibration;
	uint64_t checksum;
};

/* Makes this commit number `commits`, one more than the previous. */
void fr_journal_commit(const struct fr_arena *arena, uint64_t commits, struct fr_commit *commit);

/* False if the record in force was overwritten. */
bool fr_journal_read(const struct fr_arena *arena, uint64_t *commits, struct fr_commit *commit);

/* The low two bits of a crash record's word. The rest counts the records, so that the recorder
 * retracts only the one that it looked at. */
enum fr_crash_state {
	FR_CRASH_NONE,
	FR_CRASH_WRITING,
	FR_CRASH_PROVISIONAL, /* the host's handler may yet recover */
	FR_CRASH_FATAL,
	FR_CRASH_STATES
};

struct fr_crash {
	int32_t signal;
	int32_t code;
	uint64_t address;
	uint64_t ticks;
	struct fr_author thread;
	uint64_t frame_count;
	fr_frame frames[FR_FRAMES_MAX + 1]; /* as in the pool: the last says whether it was cut */
};

struct fr_crash_record {
	_Atomic uint64_t word;
	struct fr_crash crash;
	uint64_t checksum;
};

/* The caller has made the word FR_CRASH_WRITING; `word` is what it becomes. */
void fr_crash_publish(struct fr_crash_record *record, uint64_t word);

/* NULL unless the arena holds an intact record. */
const struct fr_crash *fr_crash_read(const struct fr_arena *arena);

/* "SIGSEGV" and so on. */
const char *fr_signal_name(int signal);

#endif
