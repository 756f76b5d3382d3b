/* recorder/crash_record.c - see crash_record.h. The record's word is sequentially consistent. */
#include "recorder/crash_record.h"

#include "checkpoint/unwind/unwind.h"
#include "repository/io.h"
#include "storage/lane.h"
#include "storage/text.h"

#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#define RETRACT_AFTER (500 * FR_MILLISECOND)
/* A plain longjmp() leaves the signal blocked for good. */
#define HANDLER_LASTS (60 * FR_SECOND)

/* Above its state, a record's word has the signal, the thread and a serial number. */
#define WORD_SIGNAL(word) ((int)((word) >> 2 & 0x3f))
#define WORD_TID(word) ((pid_t)((word) >> 8 & 0xffffff))
#define WORD_SERIAL (UINT64_C(1) << 32)

/* A fault is described aside, since the record is worthless while it is being written, and the
 * host's handler of another fault may end the process at any moment. */
static struct draft {
	atomic_bool taken;
	struct fr_crash crash;
} drafts[16];

static const void *_Atomic call_site;

static void describe(struct fr_crash *crash, const struct fr_arena *arena, const siginfo_t *info,
		     const void *context)
{
	struct fr_walk walk = { .frames = crash->frames, .max = FR_FRAMES_MAX };

	memset(crash, 0, sizeof(*crash));
	crash->ticks = fr_ticks();
	crash->signal = info->si_signo;
	crash->code = info->si_code;
	crash->address = info->si_code > 0 ? (uintptr_t)info->si_addr : 0;
	crash->thread.key = fr_author_key(arena);
	crash->thread.tid = (uint64_t)gettid();
	prctl(PR_GET_NAME, crash->thread.name);
	fr_unwind_context(&(struct fr_unwinder){ 0 }, context, &walk);
	crash->frame_count = walk.count;
	crash->frames[walk.count] = walk.truncated;
	for (uint32_t i = 0; i < walk.count; i++)
		fr_modules_publish(arena->modules.start, arena->modules.size,
				   fr_frame_module(crash->frames[i]));
}

void fr_crash_set_call_site(const void *return_address)
{
	atomic_store(&call_site, return_address);
}

static bool is_own(uint64_t word)
{
	return word % FR_CRASH_STATES == FR_CRASH_PROVISIONAL && WORD_TID(word) == gettid();
}

/* The mask is only second best: SA_NODEFER leaves the signal open inside the handler, and a plain
 * longjmp() leaves it blocked outside. `context` is that of a further signal, or NULL. */
static bool is_being_handled(uint64_t word, const ucontext_t *context)
{
	int inside = is_own(word) ? fr_unwind_returns_to(atomic_load(&call_site)) : 0;

	return inside > 0 ||
	       (inside < 0 && context && sigismember(&context->uc_sigmask, WORD_SIGNAL(word)) == 1);
}

static uint64_t leave_record(const struct fr_arena *arena, const struct fr_crash *crash,
			     enum fr_crash_state state)
{
	struct fr_crash_record *record = arena->crash;
	uint64_t word = atomic_load(&record->word);
	uint64_t mine = (word & -WORD_SERIAL) + WORD_SERIAL + ((uint64_t)gettid() << 8) +
			((uint64_t)crash->signal << 2);

	if (word % FR_CRASH_STATES == FR_CRASH_WRITING ||
	    word % FR_CRASH_STATES == FR_CRASH_FATAL ||
	    !atomic_compare_exchange_strong(&record->word, &word, mine | FR_CRASH_WRITING))
		return 0;
	record->crash = *crash;
	fr_crash_publish(record, mine | state);
	return mine | state;
}

uint64_t fr_crash_note(const struct fr_arena *arena, const siginfo_t *info,
		       const ucontext_t *context)
{
	uint64_t word = atomic_load(&((struct fr_crash_record *)arena->crash)->word);

	/* A host that jumps out of one fault after another is spared the look at its stack. */
	if (WORD_SIGNAL(word) != info->si_signo && is_being_handled(word, context))
		return 0;
	for (struct draft *draft = drafts; draft < drafts + FR_COUNT(drafts); draft++) {
		if (atomic_exchange(&draft->taken, true))
			continue;
		describe(&draft->crash, arena, info, context);
		word = leave_record(arena, &draft->crash, FR_CRASH_PROVISIONAL);
		atomic_store(&draft->taken, false);
		return word;
	}
	return 0;
}

void fr_crash_take_back(const struct fr_arena *arena, uint64_t word)
{
	atomic_compare_exchange_strong(&((struct fr_crash_record *)arena->crash)->word, &word,
				       word - FR_CRASH_PROVISIONAL);
}

/* While the host's handler runs, the kernel shows its signal as blocked. */
static bool has_blocked(pid_t tid, int signal)
{
	char path[64], status[4096];
	struct fr_text text = fr_text_in(path, sizeof(path));
	const char *field;
	ssize_t size;
	int fd, digit;

	fr_text_add(&text, "/proc/self/task/");
	fr_text_add_number(&text, (uint64_t)tid, 10, 1);
	fr_text_add(&text, "/status");
	fd = open(path, O_RDONLY | O_CLOEXEC);
	size = fd < 0 ? 0 : read(fd, status, sizeof(status) - 1);
	fr_close(fd);
	status[FR_MAX(size, 0)] = '\0';
	field = strstr(status, "\nSigBlk:\t");
	if (!field || strlen(field) < 9 + 16 || signal < 1)
		return false;
	digit = (unsigned char)field[9 + 15 - (signal - 1) / 4];
	return (digit <= '9' ? digit - '0' : digit - 'a' + 10) >> (signal - 1) % 4 & 1;
}

void fr_crash_retract(struct fr_crash_watch *watch, const struct fr_arena *arena)
{
	uint64_t word = atomic_load(&((struct fr_crash_record *)arena->crash)->word);

	if (word != watch->word)
		*watch = (struct fr_crash_watch){ word, fr_now() };
	else if (word % FR_CRASH_STATES == FR_CRASH_PROVISIONAL &&
		 fr_now() - watch->since >= RETRACT_AFTER &&
		 (fr_now() - watch->since >= HANDLER_LASTS ||
		  !has_blocked(WORD_TID(word), WORD_SIGNAL(word))))
		fr_crash_take_back(arena, word);
}

bool fr_crash_is_being_handled(const struct fr_arena *arena)
{
	return is_being_handled(atomic_load(&((struct fr_crash_record *)arena->crash)->word), NULL);
}

const struct fr_crash *fr_crash_confirm(const struct fr_arena *arena, const siginfo_t *info,
					const ucontext_t *context)
{
	static struct fr_crash copy;
	struct fr_crash_record *record = arena->crash;
	uint64_t word = atomic_load(&record->word);
	bool earlier = is_being_handled(word, context) && fr_crash_read(arena) &&
		       atomic_compare_exchange_strong(&record->word, &word,
						      word - FR_CRASH_PROVISIONAL + FR_CRASH_FATAL);

	if (!earlier && !info)
		return NULL;
	if (earlier) {
		copy = record->crash;
	} else {
		describe(&copy, arena, info, context);
		leave_record(arena, &copy, FR_CRASH_FATAL);
	}
	return &copy;
}
