/* checkpoint/registry.h - the process's event types. They outlast recordings and are never freed,
 * and none points into the module that defined it, so dlclose is safe.
 *
 * Threads: any, under the registry's own lock. Emitters read a frec_event without it.
 * Signals: only attaching and fr_registry_event() are safe. Signals are held off while
 *          the lock is held.
 */
#ifndef FR_REGISTRY_H
#define FR_REGISTRY_H

#include "checkpoint/rules.h"

#include <stdio.h>

/* `began` is 0 for an event without a duration; `caller` is where its stack starts. */
typedef void fr_emit_fn(frec_event *event, const frec_value *values, uint64_t began,
			const void *caller);

/* The atomics are settings. Relaxed throughout: an emit may use the old value or the new. */
struct frec_event {
	atomic_bool enabled; /* first: the public header reads it */
	atomic_bool stack;
	bool timed;
	uint8_t before_text; /* how many fields come before its string, and after */
	uint8_t after_text;
	uint16_t index;
	fr_emit_fn *_Atomic path;
	uint64_t head;	       /* of a record with no stack and no string's bytes */
	uint64_t bare_step;    /* what such a record adds to a buffer's position */
	_Atomic uint64_t step; /* the same, if frec_emit_few_() may write it */
	_Atomic int64_t brief; /* shorter events reach neither threshold nor dump-over */
	fr_emit_fn *shortcut;  /* the path while no setting needs work */
	uint32_t offset;       /* of its type in the arena */
	const struct fr_type *type;
	_Atomic uint64_t threshold;
	_Atomic uint64_t dump_over;
	_Atomic uint64_t rate;
	_Atomic uint64_t window; /* the rate limit's present second: its start and its count */
	bool own;		 /* flightrec's: rules do not apply */
};

/* Events of flightrec's own that take the same path as the host's. */
enum fr_own_event {
	FR_EVENT_PROBLEM,    /* str message */
	FR_EVENT_CLOCK_STEP, /* nanos step */
	FR_EVENT_DUMP,	     /* str reason */
	FR_OWN_EVENTS
};

extern frec_event *fr_own_events[FR_OWN_EVENTS];

/* Before a recording starts. More calls do no harm. */
void fr_registry_init(void);

/* In the order of definition, which starts with flightrec's own; NULL past the last. Safe. */
const frec_event *fr_registry_event(uint32_t index);

/* Copies every type into the arena, now and as more are defined. NULL ends that. */
void fr_registry_attach(const struct fr_arena *arena);
/* For a crash, when the holder of the lock may never go on. */
void fr_registry_attach_unlocked(const struct fr_arena *arena);

/* Enables events by these rules, which are copied. NULL disables all. */
void fr_registry_apply(const struct fr_rules *rules);

/* The same rules again, after the clock has changed. */
void fr_registry_refresh(void);

/* Records a flightrec.Problem for each definition that was refused before the recording began. */
void fr_registry_report_refusals(void);

/* For status: lines on the types, on refused definitions, and on rules that match no event. */
void fr_registry_describe(FILE *out);
void fr_registry_describe_idle_rules(FILE *out);

/* Held across a fork. */
void fr_registry_lock(void);
void fr_registry_unlock(void);

/* Under the lock. */
uint32_t fr_registry_count(void);

/* In the child, before it unlocks: lets go of the parent's arena. */
void fr_registry_after_fork(bool still_recording);

#endif
