/* checkpoint/emit.h - writes one event into the calling thread's buffer.
 *
 * Each event has a path, chosen when it is defined and whenever settings change. The general one
 * takes any event. The shortcuts take the common shapes, and hand over to it for all that is rare:
 * a thread's first event, a full buffer, a new epoch, a new label, an emit inside an emit.
 *
 * Threads: any; the last two functions under the registry's lock.
 * Signals: safe, and errno is kept.
 */
#ifndef FR_EMIT_H
#define FR_EMIT_H

#include "checkpoint/registry.h"

#define FR_SETTING(field) atomic_load_explicit(&(field), memory_order_relaxed)

/* emit.c: the general path; and the same for an enabled event, with the clock already read. */
fr_emit_fn fr_emit_any;
void fr_emit_at(frec_event *event, const frec_value *values, uint64_t began, const void *caller,
		uint64_t now);

/* shortcuts.c. The first, once, notes an event's shape. The second follows its settings. */
void fr_shortcut_prepare(frec_event *event);
void fr_shortcut_choose(frec_event *event, bool enabled);

#endif
