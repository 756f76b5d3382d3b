/* storage/epoch.h - tells emitters which generation to write in, and the recorder when they left.
 *
 * An emitter stores the epoch that it believes in as its mark, and then reads the epoch word; the
 * recorder changes the word, and then reads the marks. A barrier between the two steps, on both
 * sides, makes at least one see the other. The emitter's is only a compiler barrier, since the
 * recorder's membarrier() runs a real one on its behalf. Where that call is not available, a flag
 * in the word sends emitters down a path with a fence.
 *
 * Threads: any may read; changes are made under the rotation lock, or by the crash handler.
 * Signals: safe.
 */
#ifndef FR_EPOCH_H
#define FR_EPOCH_H

#include "storage/arena.h"

/* The word is a generation, which only grows, times FR_EPOCH_STEP, plus flags. An emitter's fast
 * path works only with no flag set. */
enum fr_epoch_flag {
	FR_EPOCH_OFF = 1,
	FR_EPOCH_FENCE = 2,
	FR_EPOCH_DETOUR = 4, /* emitters call fr_epoch_detour first */
	FR_EPOCH_STEP = 8,
};

/* Alone in a page that the kernel clears in every child, also one made without fork handlers,
 * whose emitters would otherwise reach for an arena that they do not have. 0 counts as off. */
extern __attribute__((visibility("hidden"))) struct fr_epoch_page {
#if defined(__x86_64__)
	_Alignas(4096) _Atomic uint64_t word;
#else
	_Alignas(65536) _Atomic uint64_t word;
#endif
} fr_epoch_page;

#define fr_epoch (fr_epoch_page.word)

/* Set before FR_EPOCH_DETOUR. The emit goes on afterwards, unless FR_EPOCH_OFF is set then. */
extern void (*_Atomic fr_epoch_detour)(void);

uint64_t fr_epoch_generation(void);
bool fr_epoch_is_off(void);

/* Asks the kernel for its barrier. In a process with threads the first call takes milliseconds, so
 * no emit makes it; a forked child inherits the answer. */
void fr_epoch_prepare(void);

/* Lets emitters into the arena, in a new generation. FR_EPOCH_DETOUR stays as it is. */
void fr_epoch_open(struct fr_arena *arena);

/* Starts the next generation, and returns the one that it ends. */
uint64_t fr_epoch_shift(void);

/* Set or clear FR_EPOCH_OFF or FR_EPOCH_DETOUR. After setting one, fr_epoch_left(UINT64_MAX)
 * says whether the emits that were under way have ended. */
void fr_epoch_set(enum fr_epoch_flag flag);
void fr_epoch_clear(enum fr_epoch_flag flag);

/* Whether no other thread is in that generation or an older one. */
bool fr_epoch_left(uint64_t generation);

/* Marks the caller as inside the present generation, and returns its arena; or clears the mark
 * and returns NULL. `epoch` receives the word without flags. */
const struct fr_arena *fr_epoch_enter(_Atomic uint64_t *mark, uint64_t *epoch, bool may_detour);

/* For those without a mark: keeps the arena mapped until fr_epoch_end_visit(), which is due even
 * if nothing is recording and the result is NULL. */
struct fr_arena *fr_epoch_visit(void);
void fr_epoch_end_visit(void);

/* Counts a loss for an emit that has no mark of its own. `author` may be NULL. */
void fr_epoch_count_loss(const struct fr_author *author, enum fr_loss_cause cause, uint64_t ticks);

/* In the child of a fork: turns emitting off and forgets the parent's other threads. */
void fr_epoch_after_fork(void);

#endif
