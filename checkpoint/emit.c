/* checkpoint/emit.c - writes one event into the calling thread's buffer.
 *
 * An event of numbers alone, with no setting on it, has a function made for its shape.
 * Everything else, and that path's first event in a buffer or an epoch, goes through emit_any().
 * Thresholds and rate limits act before a stack is taken.
 *
 * Threads: any.
 * Signals: safe, and errno is kept.
 */
#include "checkpoint/registry.h"
#include "checkpoint/stack.h"
#include "checkpoint/trigger.h"
#include "storage/hook.h"
#include "storage/lane.h"
#include "storage/text.h"

#include <string.h>

#define SETTING(field) atomic_load_explicit(&(field), memory_order_relaxed)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define WINDOW_COUNT_BITS 24

_Static_assert(FR_RATE_MAX < 1 << WINDOW_COUNT_BITS, "a window counts up to the rate");

/* A window opens with the first event after the previous one's second has passed. Relaxed: the
 * word stands alone. */
static bool within_rate(frec_event *event, uint64_t rate, uint64_t ticks)
{
	uint64_t now =
		(uint64_t)(fr_ticks_between(ticks & FR_TICKS_ARE_NANOS, ticks) / FR_MILLISECOND)
		<< WINDOW_COUNT_BITS;
	uint64_t window = SETTING(event->window), next;

	do {
		uint64_t used = window & ((1 << WINDOW_COUNT_BITS) - 1);
		int64_t age = (int64_t)(now - (window - used)) >> WINDOW_COUNT_BITS;

		/* A little below zero is a thread that read the clock before another. */
		next = !window || age >= 1000 || age <= -1000 ? now + 1 : window + 1;
		if ((next & ((1 << WINDOW_COUNT_BITS) - 1)) > rate)
			return false;
	} while (!atomic_compare_exchange_weak_explicit(
		&event->window, &window, next, memory_order_relaxed, memory_order_relaxed));
	return true;
}

static inline __attribute__((always_inline)) uint32_t take_stack(struct fr_lane *lane,
								 const void *caller)
{
	struct fr_constant stack = fr_stack_take(lane->scratch, caller, NULL);

	return fr_stack_store(lane, &stack);
}

/* A label that the pool has no room for is copied into its event, like any other string. */
static uint64_t pool_label(struct fr_lane *lane, const char *string, uint32_t length)
{
	const struct fr_region *pool = fr_pool_of(lane->arena, FR_LABELS, fr_lane_generation(lane));
	struct fr_constant label = { string, length, fr_hash(string, length) };
	uint32_t reference = fr_pool_find(pool, &label);

	if (!reference)
		reference = fr_pool_add(pool, &label);
	if (reference)
		return FR_STRING_POOLED | reference;
	fr_counter_add(&lane->arena->header->overflows[FR_LABELS]);
	return length;
}

static uint64_t string_word(struct fr_lane *lane, enum fr_kind kind, const frec_value *value)
{
	size_t length;

	if (!value->s)
		return FR_STRING_NULL;
	length = kind == FR_STRN ? value[1].u : strnlen(value->s, FR_STRING_MAX + 1);
	if (length > FR_STRING_MAX)
		return FR_STRING_CUT | fr_text_boundary(value->s, FR_STRING_MAX);
	return kind == FR_LABEL && length ? pool_label(lane, value->s, (uint32_t)length) : length;
}

static uint32_t inline_length(uint64_t word)
{
	return word & FR_STRING_POOLED ? 0 : (uint32_t)word;
}

static inline __attribute__((always_inline)) void
write_record(struct fr_lane *lane, const frec_event *event, uint64_t began, uint64_t now,
	     const frec_value *values, uint32_t stack)
{
	const struct fr_type *type = event->type;
	uint32_t words = 2u + event->timed + type->field_count;
	uint64_t strings[FR_FIELDS_MAX], *at;
	const frec_value *value = values;
	int fields = type->field_count;

	for (int i = 0; i < fields; value += 1 + (type->kinds[i++] == FR_STRN)) {
		strings[i] =
			type->kinds[i] >= FR_STR ? string_word(lane, type->kinds[i], value) : 0;
		words += fr_words_for(inline_length(strings[i]));
	}
	if (!fr_lane_has_room(lane, 8 * words) && !fr_lane_refill(lane, 8 * words, now))
		return;
	at = fr_lane_end(lane);
	*at++ = fr_record_head(event->index, words, stack);
	*at++ = began;
	if (event->timed)
		*at++ = now;
	FR_HOOK("emit.writing");
	value = values;
	for (int i = 0; i < fields; value += 1 + (type->kinds[i++] == FR_STRN)) {
		uint32_t length = inline_length(strings[i]);

		*at++ = type->kinds[i] >= FR_STR ? strings[i] : value->u;
		if (length)
			memcpy(at, value->s, length);
		at += fr_words_for(length);
	}
	fr_lane_commit(lane, lane->buffer, lane->written, 8 * words);
}

/* `began` is 0 for an event without a duration. */
static __attribute__((noinline)) void emit_any(frec_event *event, const frec_value *values,
					       uint64_t began, const void *caller)
{
	uint64_t now, rate, duration = 0;
	struct fr_lane *lane;

	if (!frec_enabled(event))
		return;
	now = fr_ticks();
	if (began && event->timed) {
		int64_t between = fr_ticks_between(began, now);

		duration = (uint64_t)FR_MAX(between, 0);
	} else {
		began = now;
	}
	if (duration > SETTING(event->dump_over) && duration != INT64_MAX)
		fr_trigger_slow_event(event->type->names, (int64_t)duration);
	if (duration < SETTING(event->threshold))
		return;
	lane = fr_lane_enter(now);
	if (!lane)
		return;
	rate = SETTING(event->rate);
	if (rate != FR_RULE_OFF && !within_rate(event, rate, now))
		fr_counter_add(
			&((struct fr_type *)(lane->arena->types + event->offset))->throttled);
	else
		write_record(lane, event, began, now, values,
			     SETTING(event->stack) ? take_stack(lane, caller) : FR_NO_STACK);
	fr_lane_leave(lane);
}

/* The drain, on another core, read these lines last. */
static inline void prefetch_for_write(const uint64_t *at)
{
#if defined(__x86_64__)
	__asm__("prefetchw 1024(%0)" : : "r"(at));
#else
	__builtin_prefetch(at + 128, 1);
#endif
}

/* Reading the counter takes as long as about fifty other instructions, which can run meanwhile.
 * With the number of fields a constant, this is fewer. */
static inline __attribute__((always_inline)) void emit_plain(frec_event *event,
							     const frec_value *values,
							     uint64_t began, const void *caller,
							     bool timed, uint32_t fields)
{
	const uint32_t size = 8 * (2 + timed + fields);
	struct fr_lane *lane = (struct fr_lane *)fr_self; /* the first */
	struct fr_buffer *buffer;
	uint64_t written, *at;

	if (UNLIKELY(!lane || fr_lane_busy(lane))) {
		emit_any(event, values, began, caller);
		return;
	}
	if (UNLIKELY(!fr_lane_try_enter(lane) || !fr_lane_has_room(lane, size))) {
		fr_lane_leave(lane);
		emit_any(event, values, began, caller);
		return;
	}
	written = lane->written;
	buffer = lane->buffer;
	at = fr_lane_end(lane);
	prefetch_for_write(at);
	at[0] = event->plain_head;
	at[1 + timed] = fr_counter();
	if (timed)
		at[1] = began ? began : at[2];
	FR_HOOK("emit.writing");
#pragma GCC unroll 16
	for (uint32_t i = 0; i < fields; i++)
		/* Word by word: a wider read of what the caller has just written would stall. */
		at[2 + timed + i] = ((const volatile frec_value *)values)[i].u;
	fr_lane_commit(lane, buffer, written, size);
	fr_lane_leave(lane);
}

/* clang-format off */
#define EACH_COUNT(m, timed)                                                                    \
	m(timed, 0) m(timed, 1) m(timed, 2) m(timed, 3) m(timed, 4) m(timed, 5) m(timed, 6)     \
	m(timed, 7) m(timed, 8) m(timed, 9) m(timed, 10) m(timed, 11) m(timed, 12) m(timed, 13) \
	m(timed, 14) m(timed, 15) m(timed, 16)
#define DEFINE_PLAIN(timed, fields)                                                             \
	static void emit_##timed##_##fields(frec_event *event, const frec_value *values,        \
					    uint64_t began, const void *caller)                 \
	{                                                                                       \
		emit_plain(event, values, began, caller, timed, fields);                        \
	}
#define NAME_PLAIN(timed, fields) emit_##timed##_##fields,

EACH_COUNT(DEFINE_PLAIN, 0)
EACH_COUNT(DEFINE_PLAIN, 1)

static fr_emit_fn *const plain_paths[2][FR_FIELDS_MAX + 1] = {
	{ EACH_COUNT(NAME_PLAIN, 0) },
	{ EACH_COUNT(NAME_PLAIN, 1) },
};
/* clang-format on */

fr_emit_fn *fr_emit_path(const frec_event *event, bool plain)
{
	return plain ? plain_paths[event->timed][event->type->field_count] : emit_any;
}

bool frec_enabled(const frec_event *event)
{
	return event && SETTING(event->enabled);
}

void frec_emit(frec_event *event, const frec_value *values)
{
	if (event)
		SETTING(event->path)(event, values, 0, __builtin_return_address(0));
}

frec_ticks frec_begin(const frec_event *event)
{
	return event && SETTING(event->enabled) ? fr_ticks() : 0;
}

void frec_end(frec_event *event, frec_ticks began, const frec_value *values)
{
	if (event && began)
		SETTING(event->path)(event, values, began, __builtin_return_address(0));
}
