/* checkpoint/trigger.c - see trigger.h. */
#include "checkpoint/trigger.h"

#include "checkpoint/registry.h"
#include "storage/clock.h"
#include "storage/postbox.h"
#include "storage/text.h"

#include <string.h>

enum state {
	ARMED,
	FILLING,
	WAITING,
	TAKEN
};

/* [trigger]: each change is a release and each test an acquire, which hands `slot` on. */
static _Atomic enum state state;
static struct fr_trigger slot;
/* Relaxed: a statistic. */
static _Atomic uint64_t ignored;

static bool step(enum state from, enum state to)
{
	return atomic_compare_exchange_strong_explicit(&state, &from, to, memory_order_acq_rel,
						       memory_order_acquire);
}

static void fire(const char *reason, int64_t duration)
{
	size_t length = strnlen(reason, FR_REASON_SIZE);
	struct fr_text text;

	if (!step(ARMED, FILLING)) {
		atomic_fetch_add_explicit(&ignored, 1, memory_order_relaxed);
		return;
	}
	text = fr_text_in(slot.reason, sizeof(slot.reason));
	fr_text_add_bytes(&text, reason,
			  length < FR_REASON_SIZE ? length : fr_text_boundary(reason, length - 1));
	slot.fired = fr_now();
	slot.began = slot.fired - duration;
	frec_emit(fr_own_events[FR_EVENT_DUMP], &(frec_value){ .s = slot.reason });
	step(FILLING, WAITING);
	fr_post(FR_POST_WAKE);
}

void frec_trigger(const char *reason)
{
	if (frec_enabled(fr_own_events[FR_EVENT_DUMP]))
		fire(reason && *reason ? reason : "trigger", 0);
}

void fr_trigger_slow_event(const char *name, int64_t duration)
{
	char reason[FR_REASON_SIZE];
	struct fr_text text = fr_text_in(reason, sizeof(reason));

	fr_text_add(&text, name);
	fr_text_add(&text, " took ");
	fr_text_add_number(&text, (uint64_t)(duration / FR_MILLISECOND), 10, 1);
	fr_text_add(&text, ".");
	fr_text_add_number(&text, (uint64_t)(duration % FR_MILLISECOND / FR_MICROSECOND), 10, 3);
	fr_text_add(&text, " ms");
	fire(reason, duration);
}

bool fr_trigger_take(struct fr_trigger *trigger)
{
	if (!step(WAITING, TAKEN))
		return false;
	*trigger = slot;
	return true;
}

void fr_trigger_rearm(void)
{
	step(TAKEN, ARMED);
}

void fr_trigger_reset(void)
{
	atomic_store_explicit(&state, ARMED, memory_order_release);
	atomic_store_explicit(&ignored, 0, memory_order_relaxed);
}

uint64_t fr_triggers_ignored(void)
{
	return atomic_load_explicit(&ignored, memory_order_relaxed);
}
