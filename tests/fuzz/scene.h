/* tests/fuzz/scene.h - a small arena as a crash leaves it, filled by the product's own code.
 *
 * It has types with every kind of field, strings, labels and stacks of two generations, modules,
 * buffers that are full, owned and half drained, losses, throttled events and a crash record.
 *
 * Threads: one.
 * Signals: not safe.
 */
#ifndef FUZZ_SCENE_H
#define FUZZ_SCENE_H

#include "repository/salvage.h"

/* The events that were emitted and not drained, and those counted as lost. */
#define SCENE_EVENTS 40
#define SCENE_LOST 5

struct scene {
	struct fr_arena arena;
	struct fr_growth growth; /* between pages that cannot be read */
	struct fr_identity identity;
	struct fr_bytes chunk; /* what was drained before the crash, in several flushes */
	struct fr_bytes tail;  /* what salvage makes of the rest */
};

/* Once per process. */
void scene_build(struct scene *scene);

#endif
