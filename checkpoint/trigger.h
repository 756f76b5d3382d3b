/* checkpoint/trigger.h - carries a wish for a dump from any thread to the recorder.
 *
 * There is room for one. It stays until the recorder clears it, at the end of the cool-down, and
 * triggers meanwhile are only counted.
 *
 * Threads: any may fire; the recorder takes and clears.
 * Signals: safe, and errno is kept.
 */
#ifndef FR_TRIGGER_H
#define FR_TRIGGER_H

#include <stdbool.h>
#include <stdint.h>

#define FR_REASON_SIZE 256

struct fr_trigger {
	char reason[FR_REASON_SIZE];
	int64_t began; /* on CLOCK_MONOTONIC; before `fired` if the cause was a slow event */
	int64_t fired;
};

void fr_trigger_slow_event(const char *name, int64_t duration);

/* True once for each trigger that was accepted. */
bool fr_trigger_take(struct fr_trigger *trigger);

/* Accepts triggers again, after one was taken. */
void fr_trigger_rearm(void);

/* Forgets all, while nothing is recording. */
void fr_trigger_reset(void);

uint64_t fr_triggers_ignored(void);

#endif
