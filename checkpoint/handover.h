/* checkpoint/handover.h - a forked child's side of storage/child_slots.h.
 *
 * A slot takes one thread's events, of the types and in the modules that the parent knew at the
 * fork. For any other, or once it is full or the parent is gone, the child needs its own arena.
 *
 * Threads: any, unless a function says otherwise. The atomics are sequentially consistent.
 * Signals: safe, and errno is kept.
 */
#ifndef FR_HANDOVER_H
#define FR_HANDOVER_H

#include "checkpoint/pool.h"
#include "storage/child_slots.h"
#include "storage/thread.h"

/* The parent, just before a fork: lets the child use this arena, whose drain runs on `tid`. With
 * a `tid` of 0 it may not; with no arena, it may use what this process may. */
void fr_handover_offer(const struct fr_arena *arena, pid_t tid, uint32_t types);
/* The child, before anything else here. Without `wanted`, it lets go of the parent's region. */
void fr_handover_after_fork(bool wanted);

/* A hint that fr_handover_enter() may succeed. */
extern __attribute__((visibility("hidden"))) atomic_bool fr_handover_is_open;

/* Called after each event that the host has emitted into the slot. Set before that can happen. */
extern void (*_Atomic fr_handover_on_event)(void);

/* With all signals blocked. Gives a lane, with no arena, that appends to the slot; or NULL. `type`
 * is as in a record. Unless `stack` is NULL, it is stored, and `reference` refers to it. */
struct fr_lane *fr_handover_enter(uint32_t type, const struct fr_constant *stack,
				  uint32_t *reference);
void fr_handover_leave(void);

/* Whether the parent will record all that this process has left it. */
bool fr_handover_is_accepted(void);

/* As the process ends with no recording of its own. Gives the parent's totals, or NULL. */
struct fr_child_totals *fr_handover_finish(void);

/* Moves the slot into the child's new arena, unless the parent has it by now, and closes. With no
 * arena, the slot is left to the parent. For one thread at a time. */
void fr_handover_take_back(const struct fr_arena *arena);

#endif
