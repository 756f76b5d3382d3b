/* checkpoint/emit.c - see emit.h. The path that takes any event, and the public entries.
 *
 * Thresholds and rate limits act before a stack is taken.
 */
#include "checkpoint/emit.h"

#include "checkpoint/handover.h"
#include "checkpoint/stack.h"
#include "checkpoint/trigger.h"
#include "storage/compiler.h"
#include "storage/hook.h"
#include "storage/lane.h"
#include "storage/sanitizer.h"
#include "storage/signals.h"
#include "storage/text.h"

#include <string.h>

/* A window's word is its start, in units of so many ticks, above its count. */
#define WINDOW_TICK_BITS 12
#define WINDOW_COUNT_BITS 24

_Static_assert(FR_RATE_MAX < 1 << WINDOW_COUNT_BITS, "a window counts up to the rate");

/* A window opens with the first event after the previous one's second has passed. Its start stays
 * in ticks: converted, it would move by seconds whenever the counter's rate is measured again.
 * Relaxed: the word stands alone. */
static bool within_rate(frec_event *event, uint64_t rate, uint64_t ticks)
{
	uint64_t now = ticks >> WINDOW_TICK_BITS << WINDOW_COUNT_BITS;
	uint64_t source = ticks & FR_TICKS_ARE_NANOS, window = FR_SETTING(event->window), next;

	do {
		uint64_t began = window >> WINDOW_COUNT_BITS << WINDOW_COUNT_BITS;
		/* Either way round, since a thread may have read the clock before another. */
		uint64_t apart =
			FR_MIN(now - began, began - now) >> (WINDOW_COUNT_BITS - WINDOW_TICK_BITS);
		bool over = !window || fr_ticks_between(source, source + apart) >= FR_SECOND;

		next = over ? now + 1 : window + 1;
		if ((next & ((1 << WINDOW_COUNT_BITS) - 1)) > rate)
			return false;
	} while (!atomic_compare_exchange_weak_explicit(
		&event->window, &window, next, memory_order_relaxed, memory_order_relaxed));
	return true;
}

/* A label that the pool has no room for is copied into its event, like any other string. */
static uint64_t pool_label(struct fr_lane *lane, const char *string, uint32_t length)
{
	const struct fr_region *pool = fr_pool_of(lane->arena, FR_LABELS, fr_lane_generation(lane));
	struct fr_constant label = { string, length, fr_hash(string, length) };
	uint32_t reference = fr_pool_find(pool, &label);

	if (!reference)
		reference = fr_pool_add(pool, &label);
	if (lane->labels != pool)
		fr_lane_find_labels(lane);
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
	return kind == FR_LABEL && length && lane->arena
		       ? pool_label(lane, value->s, (uint32_t)length)
		       : length;
}

static uint32_t inline_length(uint64_t word)
{
	return word & FR_STRING_POOLED ? 0 : (uint32_t)word;
}

/* False if the lane has no room, and no other buffer. */
FR_INLINE bool write_record(struct fr_lane *lane, const frec_event *event, uint64_t began,
			    uint64_t now, const frec_value *values, uint32_t stack)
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
	if (!fr_lane_has_room(lane, 8 * words) &&
	    (!lane->arena || !fr_lane_refill(lane, 8 * words, event->index, now)))
		return false;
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
			fr_copy_shared(at, value->s, length);
		at += fr_words_for(length);
	}
	fr_lane_commit(lane, lane->buffer, lane->written, 8 * words);
	return true;
}

/* For a young child: false unless the event is now with its parent. Our own events, such as a
 * trigger, are about a recording, and a rate needs an arena to count in. */
static __attribute__((noinline)) bool hand_over(const frec_event *event, const frec_value *values,
						uint64_t began, const void *caller, uint64_t now)
{
	struct fr_thread *thread = fr_self ? fr_self : fr_thread_adopt();
	bool with_stack = FR_SETTING(event->stack), written = false;
	struct fr_constant stack;
	struct fr_lane *lane;
	uint32_t reference;
	sigset_t before;

	if (!thread || fr_lane_busy(thread->lanes) || event->own ||
	    FR_SETTING(event->rate) != FR_RULE_OFF)
		return false;
	fr_signals_block(&before);
	if (with_stack)
		stack = fr_stack_take(thread->lanes->scratch, caller, NULL);
	lane = fr_handover_enter(event->index, with_stack ? &stack : NULL, &reference);
	if (lane) {
		written = write_record(lane, event, began, now, values, reference);
		fr_handover_leave();
	}
	if (written)
		fr_handover_on_event();
	fr_signals_restore(&before);
	return written;
}

void fr_emit_at(frec_event *event, const frec_value *values, uint64_t began, const void *caller,
		uint64_t now)
{
	uint64_t rate, duration = 0;
	struct fr_lane *lane;

	if (began && event->timed) {
		int64_t between = fr_ticks_between(began, now);

		duration = (uint64_t)FR_MAX(between, 0);
	} else {
		began = now;
	}
	if (duration > FR_SETTING(event->dump_over) && duration != INT64_MAX)
		fr_trigger_slow_event(event->type->names, (int64_t)duration);
	if (duration < FR_SETTING(event->threshold))
		return;
	if (FR_UNLIKELY(FR_SETTING(fr_handover_is_open)) &&
	    hand_over(event, values, began, caller, now))
		return;
	lane = fr_lane_enter(now);
	if (!lane)
		return;
	rate = FR_SETTING(event->rate);
	if (rate != FR_RULE_OFF && !within_rate(event, rate, now))
		fr_counter_add(
			&((struct fr_type *)(lane->arena->types + event->offset))->throttled);
	else
		write_record(lane, event, began, now, values,
			     FR_SETTING(event->stack) ? fr_stack_of_caller(lane, caller)
						      : FR_NO_STACK);
	fr_lane_leave(lane);
}

void fr_emit_any(frec_event *event, const frec_value *values, uint64_t began, const void *caller)
{
	if (frec_enabled(event))
		fr_emit_at(event, values, began, caller, fr_ticks());
}

bool frec_enabled(const frec_event *event)
{
	return event && FR_SETTING(event->enabled);
}

void frec_emit(frec_event *event, const frec_value *values)
{
	if (event)
		FR_SETTING(event->path)(event, values, 0, __builtin_return_address(0));
}

frec_ticks frec_begin(const frec_event *event)
{
	return event && FR_SETTING(event->enabled) ? fr_ticks() : 0;
}

void frec_end(frec_event *event, frec_ticks began, const frec_value *values)
{
	if (event && began)
		FR_SETTING(event->path)(event, values, began, __builtin_return_address(0));
}
