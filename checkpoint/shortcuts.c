/* checkpoint/shortcuts.c - see emit.h. The paths for events of a common shape.
 *
 * Few instructions can run while the counter is read. Each further one costs about a hundredth of
 * that read, so here instructions are what counts.
 */
#include "checkpoint/emit.h"

#include "checkpoint/pool.h"
#include "storage/compiler.h"
#include "storage/hash.h"
#include "storage/hook.h"
#include "storage/lane.h"

#define FEW 4
/* A step that no buffer has room for. */
#define NO_STEP (UINT64_C(1) << 31)

_Static_assert(FEW * 8 <= FR_BUFFER_SLACK, "frec_emit_few_() writes all of its values");

/* A record that is being written, in a lane that is entered. */
struct place {
	struct fr_lane *lane;
	uint64_t written; /* with the record */
	uint64_t *at;
};

/* `step` is one event and its size. On failure the lane is not entered. */
FR_INLINE bool reserve(struct place *place, uint64_t step)
{
	struct fr_lane *lane = (struct fr_lane *)fr_self; /* the first */

	if (FR_UNLIKELY(!lane || fr_lane_busy(lane)))
		return false;
	if (FR_UNLIKELY(!fr_lane_try_enter(lane) ||
			(uint32_t)(step += lane->written) > lane->capacity)) {
		fr_lane_leave(lane);
		return false;
	}
	atomic_signal_fence(memory_order_seq_cst); /* Reading again takes fewer registers. */
	*place = (struct place){ lane, step, fr_lane_end(lane) };
	/* The drain, on another core, read these lines last. */
	fr_prefetch_to_write(place->at + 128);
	return true;
}

FR_INLINE void commit(const struct place *place)
{
	FR_HOOK("emit.writing");
	fr_lane_publish(place->lane, place->lane->buffer, place->written);
	fr_lane_leave(place->lane);
}

/* Returns where the fields go. */
FR_INLINE uint64_t *put_head(uint64_t *at, uint64_t head, uint64_t began, bool timed)
{
	at[0] = head;
	if (timed) {
		at[2] = fr_counter();
		at[1] = began ? began : at[2];
	} else {
		fr_counter_into(&at[1]);
	}
	return at + 2 + timed;
}

/* Word by word: a wider read of what the caller has just written would stall. */
FR_INLINE uint64_t value_at(const frec_value *values, size_t index)
{
	return ((const volatile frec_value *)values)[index].u;
}

static __attribute__((noinline)) void emit_few_as_array(frec_event *event, uint64_t a, uint64_t b,
							uint64_t c, uint64_t d, const void *caller)
{
	const frec_value values[FEW] = { { a }, { b }, { c }, { d } };

	FR_SETTING(event->path)(event, values, 0, caller);
}

/* The macros have tested the event, so it is not NULL. */
__attribute__((aligned(64))) void frec_emit_few_(frec_event *event, uint64_t a, uint64_t b,
						 uint64_t c, uint64_t d)
{
	struct place place;
	volatile uint64_t *at; /* or the compiler gathers the values into vectors first */

	if (!reserve(&place, FR_SETTING(event->step))) {
		emit_few_as_array(event, a, b, c, d, __builtin_return_address(0));
		return;
	}
	at = place.at;
	at[2] = a;
	at[3] = b;
	at[4] = c;
	at[5] = d;
	put_head(place.at, event->head, 0, false);
	commit(&place);
}

FR_INLINE void emit_numbers(frec_event *event, const frec_value *values, uint64_t began,
			    const void *caller, bool timed, uint32_t fields)
{
	struct place place;
	uint64_t *at;

	if (!reserve(&place, FR_ONE_EVENT + 8 * (2 + timed + (uint64_t)fields))) {
		fr_emit_any(event, values, began, caller);
		return;
	}
	at = put_head(place.at, event->head, began, timed);
#pragma GCC unroll 16
	for (uint32_t i = 0; i < fields; i++)
		at[i] = value_at(values, i);
	commit(&place);
}

/* With no call, around which registers would have to be saved. */
FR_INLINE void copy_text(char *to, const char *from, size_t length)
{
	if (length >= 16) {
		memcpy(to, from, 16);
		for (size_t done = 16; FR_UNLIKELY(done + 16 < length); done += 16) {
			memcpy(to + done, from + done, 16);
			__asm__(""); /* or the loop becomes a call after all */
		}
		memcpy(to + length - 16, from + length - 16, 16);
	} else if (length >= 8) {
		memcpy(to, from, 8);
		memcpy(to + length - 8, from + length - 8, 8);
	} else if (length >= 4) {
		memcpy(to, from, 4);
		memcpy(to + length - 4, from + length - 4, 4);
	} else {
		to[0] = from[0];
		to[length / 2] = from[length / 2];
		to[length - 1] = from[length - 1];
	}
}

/* Numbers and one string of that kind. False if it has done nothing. */
FR_INLINE bool try_text(const frec_event *event, const frec_value *values, uint64_t began,
			bool timed, enum fr_kind kind)
{
	const frec_value *text = values + event->before_text;
	size_t length, words;
	struct place place;
	uint64_t word, *at;

	if (FR_UNLIKELY(!text->s))
		return false;
	word = length = kind == FR_STRN ? text[1].u : strnlen(text->s, FR_STRING_MAX + 1);
	words = kind == FR_LABEL ? 0 : (length + 7) / 8;
	if (FR_UNLIKELY(length - 1 >= FR_STRING_MAX))
		return false;
	if (kind == FR_LABEL)
		word = fr_hash(text->s, length); /* now, while registers are free */
	if (!reserve(&place, event->bare_step + 8 * words))
		return false;
	if (kind == FR_LABEL) {
		word = fr_pool_glance(place.lane->labels, word);
		if (FR_UNLIKELY(!word)) {
			fr_lane_leave(place.lane);
			return false;
		}
		word |= FR_STRING_POOLED;
	}
	at = put_head(place.at, event->head + fr_record_head(0, (uint32_t)words, 0), began, timed);
#pragma GCC unroll 15
	for (size_t i = 0; i < FR_FIELDS_MAX - 1; i++) {
		if (values + i == text)
			break;
		at[i] = value_at(values, i);
	}
	at += text - values;
	*at = word;
	if (kind != FR_LABEL)
		copy_text((char *)(at + 1), text->s, length);
	for (size_t i = event->after_text; FR_UNLIKELY(i); i--)
		at[words + i] = value_at(text, (kind == FR_STRN) + i);
	commit(&place);
	return true;
}

/* For a timed event with a threshold, which most do not reach. */
static void emit_if_slow(frec_event *event, const frec_value *values, uint64_t began,
			 const void *caller)
{
	uint64_t now = fr_counter();

	if (FR_UNLIKELY(fr_ticks_between(began, now) >= FR_SETTING(event->brief)))
		fr_emit_at(event, values, began, caller, now);
}

/* clang-format off */
#define EACH_COUNT(m, timed)                                                                    \
	m(timed, 0) m(timed, 1) m(timed, 2) m(timed, 3) m(timed, 4) m(timed, 5) m(timed, 6)     \
	m(timed, 7) m(timed, 8) m(timed, 9) m(timed, 10) m(timed, 11) m(timed, 12) m(timed, 13) \
	m(timed, 14) m(timed, 15) m(timed, 16)
#define EACH_KIND(m, timed) m(timed, FR_STR) m(timed, FR_STRN) m(timed, FR_LABEL)
#define PATH(timed, shape)                                                                      \
	static void emit_##timed##_##shape(frec_event *event, const frec_value *values,         \
					   uint64_t began, const void *caller)
#define DEFINE_NUMBERS(timed, fields) PATH(timed, fields)                                       \
	{                                                                                       \
		emit_numbers(event, values, began, caller, timed, fields);                      \
	}
#define DEFINE_TEXT(timed, kind) PATH(timed, kind)                                              \
	{                                                                                       \
		if (!try_text(event, values, began, timed, kind))                               \
			fr_emit_any(event, values, (timed) ? began : 0, caller);                \
	}
#define NAME(timed, shape) emit_##timed##_##shape,

EACH_COUNT(DEFINE_NUMBERS, 0)
EACH_COUNT(DEFINE_NUMBERS, 1)
EACH_KIND(DEFINE_TEXT, 0)
EACH_KIND(DEFINE_TEXT, 1)

static fr_emit_fn *const number_paths[2][FR_FIELDS_MAX + 1] = {
	{ EACH_COUNT(NAME, 0) },
	{ EACH_COUNT(NAME, 1) },
};
static fr_emit_fn *const text_paths[2][FR_KINDS - FR_STR] = {
	{ EACH_KIND(NAME, 0) },
	{ EACH_KIND(NAME, 1) },
};
/* clang-format on */

void fr_shortcut_prepare(frec_event *event)
{
	const struct fr_type *type = event->type;
	uint32_t words = 2u + event->timed + type->field_count;
	int strings = 0;

	event->head = fr_record_head(event->index, words, FR_NO_STACK);
	event->bare_step = FR_ONE_EVENT + 8 * (uint64_t)words;
	event->shortcut = number_paths[event->timed][type->field_count];
	for (uint8_t i = 0; i < type->field_count; i++) {
		if (type->kinds[i] < FR_STR)
			continue;
		event->before_text = i;
		event->after_text = (uint8_t)(type->field_count - 1 - i);
		event->shortcut =
			strings++ ? fr_emit_any : text_paths[event->timed][type->kinds[i] - FR_STR];
	}
}

/* An emit may see some of these stores and not others: each path is right by itself. */
void fr_shortcut_choose(frec_event *event, bool enabled)
{
	uint64_t threshold = FR_SETTING(event->threshold), dump_over = FR_SETTING(event->dump_over);
	uint64_t brief = FR_MIN(FR_MIN(threshold, dump_over), INT64_MAX), step = NO_STEP;
	fr_emit_fn *path = fr_emit_any;

	enabled &= atomic_load(&fr_clock_uses_counter);
	if (enabled && brief) {
		path = emit_if_slow;
	} else if (enabled && !threshold && !FR_SETTING(event->stack) &&
		   (FR_SETTING(event->rate) & dump_over) == FR_RULE_OFF) {
		path = event->shortcut;
		if (event->type->field_count <= FEW &&
		    path == number_paths[0][event->type->field_count])
			step = event->bare_step;
	}
	atomic_store_explicit(&event->brief, (int64_t)brief, memory_order_relaxed);
	atomic_store_explicit(&event->step, step, memory_order_relaxed);
	atomic_store_explicit(&event->path, path, memory_order_relaxed);
}
