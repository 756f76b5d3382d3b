/* repository/drain/journal.c - see journal.h. */
#include "repository/drain/journal.h"

#include "storage/hash.h"

#include <signal.h>

_Static_assert(2 * sizeof(struct fr_commit) <= FR_JOURNAL_SIZE, "both copies fit");
_Static_assert(sizeof(struct fr_crash_record) <= FR_CRASH_SIZE, "the crash record fits");

static uint64_t checksum(const struct fr_commit *commit, uint64_t commits)
{
	return fr_hash_mix(fr_hash(commit, offsetof(struct fr_commit, checksum)), commits);
}

void fr_journal_commit(const struct fr_arena *arena, uint64_t commits, struct fr_commit *commit)
{
	commit->checksum = checksum(commit, commits);
	memcpy((struct fr_commit *)arena->journal + commits % 2, commit, sizeof(*commit));
	/* Release [commit], pairs with fr_journal_read(): the copy and the tallies are in place. */
	atomic_store_explicit(&arena->header->commits, commits, memory_order_release);
}

bool fr_journal_read(const struct fr_arena *arena, uint64_t *commits, struct fr_commit *commit)
{
	/* Acquire [commit], pairs with fr_journal_commit(). */
	*commits = atomic_load_explicit(&arena->header->commits, memory_order_acquire);
	memcpy(commit, (struct fr_commit *)arena->journal + *commits % 2, sizeof(*commit));
	return commit->checksum == checksum(commit, *commits) && commit->chunk &&
	       commit->header.major == 2 && commit->header.ticks_per_second == FR_SECOND &&
	       commit->header.flags == FR_JFR_VARINTS;
}

void fr_crash_publish(struct fr_crash_record *record, uint64_t word)
{
	record->checksum = fr_hash(&record->crash, sizeof(record->crash));
	/* Release [crash-record], pairs with fr_crash_read() and with the next writer. */
	atomic_store_explicit(&record->word, word, memory_order_release);
}

const struct fr_crash *fr_crash_read(const struct fr_arena *arena)
{
	struct fr_crash_record *record = arena->crash;
	/* Acquire [crash-record], pairs with fr_crash_publish(). */
	uint64_t word = atomic_load_explicit(&record->word, memory_order_acquire);

	if (word % FR_CRASH_STATES < FR_CRASH_PROVISIONAL ||
	    record->checksum != fr_hash(&record->crash, sizeof(record->crash)) ||
	    record->crash.frame_count > FR_FRAMES_MAX)
		return NULL;
	return &record->crash;
}

const char *fr_signal_name(int signal)
{
	switch (signal) {
	case SIGSEGV:
		return "SIGSEGV";
	case SIGBUS:
		return "SIGBUS";
	case SIGILL:
		return "SIGILL";
	case SIGFPE:
		return "SIGFPE";
	case SIGABRT:
		return "SIGABRT";
	default:
		return "unknown";
	}
}
