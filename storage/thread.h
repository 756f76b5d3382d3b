/* storage/thread.h - what each emitting thread keeps in private memory.
 *
 * The slots last as long as the process, so a thread may touch its own whatever the recorder is
 * doing, and the recorder may read a mark whatever became of the thread. Thread-local storage
 * holds just a few words, and reaching it never allocates.
 *
 * Threads: a slot belongs to its thread; others read only its marks.
 * Signals: safe and errno is kept, a thread's first call included, except fr_threads_init().
 */
#ifndef FR_THREAD_H
#define FR_THREAD_H

#include "storage/buffer.h"
#include "storage/clock.h"

#include <sys/types.h>

#define FR_THREADS_MAX 32768
/* One for the thread, one for a signal handler that interrupts its emit. */
#define FR_LANES 2
/* Per lane, for the unwinder, so that a handler needs little stack. Only what is used of it takes
 * memory. */
#define FR_SCRATCH_SIZE (36 * FR_KIB)

struct fr_lane {
	_Alignas(64) _Atomic uint64_t mark; /* the epoch while it is in an event, else 0 */
	uint64_t epoch;			    /* that the rest is valid in; never 0 */
	uint64_t written;
	uint32_t capacity; /* 0 without a buffer */
	uint32_t wanted_order;
	struct fr_buffer *buffer;
	const struct fr_arena *arena;
	const struct fr_region *labels; /* the pool of its generation */

	struct fr_handle handle;
	struct fr_author author;
	uint64_t opened_ticks;
	uint64_t named_ticks;
	void *scratch; /* zero when the thread starts; NULL if memory ran out */
};

struct fr_thread {
	struct fr_lane lanes[FR_LANES];
	uint32_t slot;
	uint8_t *area; /* guard page, signal stack and scratch; it stays with the slot */
};

extern __attribute__((visibility("hidden"),
		      tls_model("initial-exec"))) _Thread_local struct fr_thread *fr_self;

/* Above 0 where a hook of malloc() or of a lock must not sample: on our own threads, under our own
 * locks, and while it is sampling already. */
extern __attribute__((visibility("hidden"), tls_model("initial-exec"))) _Thread_local int fr_muted;

static inline void fr_mute(void)
{
	fr_muted++;
	atomic_signal_fence(memory_order_seq_cst);
}

static inline void fr_unmute(void)
{
	atomic_signal_fence(memory_order_seq_cst);
	fr_muted--;
}

/* Before anything else here. `at_exit` runs on each thread that gives its slot up. */
void fr_threads_init(void (*at_exit)(struct fr_thread *));

/* Gives the calling thread a slot, and an alternate signal stack unless it has one. NULL if the
 * slots have run out. */
struct fr_thread *fr_thread_adopt(void);

/* An alternate stack set inside a signal handler is gone on return, so this is worth repeating. */
void fr_thread_ensure_signal_stack(struct fr_thread *thread);

/* Slots beyond this many have never been used. */
uint32_t fr_thread_slots(void);
struct fr_thread *fr_thread_at(uint32_t slot);
/* Its tid; 0 or less if the slot is free. */
pid_t fr_thread_owner(uint32_t slot);

/* Frees the slots of threads that ended without running their destructor. */
void fr_threads_sweep(void);

void fr_threads_after_fork(void);

#endif
