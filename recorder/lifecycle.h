/* recorder/lifecycle.h - the state of the process's one recording, and what may change it.
 *
 *	OFF -> DORMANT -> BUFFERING -> RUNNING <-> PAUSED
 *	          from any of these four: -> ENDING -> ENDED -> OFF
 *	                                  -> EXITING -> EXITED
 *	                                  -> CRASHING
 *
 * lifecycle.c has the whole table. An event with no entry for the present state changes nothing.
 *
 * Threads: any. The state is one sequentially consistent word.
 * Signals: safe, and errno is kept.
 */
#ifndef FR_LIFECYCLE_H
#define FR_LIFECYCLE_H

#include <stdbool.h>
#include <stdint.h>

/* Each is a bit, so that a set of them is their sum. */
enum fr_life {
	FR_OFF = 1 << 0,
	FR_DORMANT = 1 << 1,   /* the settings are in force, but there are no files */
	FR_BUFFERING = 1 << 2, /* there is an arena, which nobody drains yet */
	FR_RUNNING = 1 << 3,
	FR_PAUSED = 1 << 4,  /* our threads stand still while the host reports its own crash */
	FR_ENDING = 1 << 5,  /* the recorder thread stores the rest */
	FR_ENDED = 1 << 6,   /* it is done, and the recorder waits to be freed */
	FR_EXITING = 1 << 7, /* as ENDING, but the host is waiting to die */
	FR_EXITED = 1 << 8,
	FR_CRASHING = 1 << 9,

	FR_ASLEEP = FR_DORMANT | FR_BUFFERING,
	FR_SERVED = FR_RUNNING | FR_PAUSED,
	FR_RECORDING = FR_ASLEEP | FR_SERVED,
};

enum fr_life_event {
	FR_ON_BEGIN,
	FR_ON_ARENA,
	FR_ON_SERVE,
	FR_ON_PAUSE,
	FR_ON_RESUME,
	FR_ON_STOP,
	FR_ON_EXIT,
	FR_ON_FINISH,
	FR_ON_FREE,
	FR_ON_CRASH,
	FR_ON_FORK, /* in the child */
};

/* Whether the state is one of these. */
bool fr_life_is(unsigned states);

/* Returns whether the event has changed the state. */
bool fr_life_step(enum fr_life_event event);

/* Returns whether the state became one of these before `deadline`. */
bool fr_life_await(unsigned states, int64_t deadline);

#endif
