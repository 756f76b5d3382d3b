/* profiler/sample.c - see sample.h. */
#include "profiler/sample.h"

#include "checkpoint/handover.h"
#include "checkpoint/registry.h"
#include "storage/text.h"

#include <string.h>

#define AUTHOR_WORDS (sizeof(struct fr_author) / 8)

static void put_values(uint64_t *at, const struct fr_sample *sample, uint32_t length)
{
	for (uint32_t i = 0; i < sample->count; i++) {
		const frec_value *value = &sample->values[i];

		if (!(sample->strings >> i & 1)) {
			*at++ = value->u;
		} else if (!value->s) {
			*at++ = FR_STRING_NULL;
		} else {
			*at++ = length;
			memcpy(at, value->s, length);
			at += fr_words_for(length);
		}
	}
}

/* A lane with no arena takes all the repeats or none. */
static bool write_with(struct fr_lane *lane, const struct fr_sample *sample, uint32_t stack)
{
	const char *string =
		sample->strings ? sample->values[__builtin_ctz(sample->strings)].s : NULL;
	uint32_t length = string ? (uint32_t)strnlen(string, FR_STRING_MAX) : 0;
	uint32_t before_values = 3 + (sample->author ? AUTHOR_WORDS : 0);
	uint32_t words = before_values + sample->count + fr_words_for(length);
	uint32_t type =
		sample->type | FR_RECORD_BUILT_IN | (sample->author ? FR_RECORD_FOR_OTHER : 0);

	if (!lane->arena && !fr_lane_has_room(lane, 8 * words * (sample->repeats + 1)))
		return false;
	for (uint32_t done = 0; done <= sample->repeats; done++) {
		uint64_t *at;

		if (!fr_lane_has_room(lane, 8 * words) &&
		    !fr_lane_refill(lane, 8 * words, fr_record_event_type(type), fr_ticks()))
			continue;
		at = fr_lane_end(lane);
		at[0] = fr_record_head(type, words, stack);
		at[1] = sample->began;
		at[2] = sample->ended ? sample->ended : sample->began;
		if (sample->author)
			memcpy(at + 3, sample->author, sizeof(*sample->author));
		put_values(at + before_values, sample, length);
		fr_lane_commit(lane, lane->buffer, lane->written, 8 * words);
	}
	return true;
}

void fr_sample_write(struct fr_lane *lane, const struct fr_sample *sample)
{
	write_with(lane, sample, sample->stack ? fr_stack_store(lane, sample->stack) : FR_NO_STACK);
}

bool fr_sample_hand_over(const struct fr_sample *sample)
{
	uint32_t stack;
	struct fr_lane *lane =
		fr_handover_enter(sample->type | FR_RECORD_BUILT_IN, sample->stack, &stack);
	bool written = lane && write_with(lane, sample, stack);

	if (lane)
		fr_handover_leave();
	return written;
}

void fr_sample_emit(const struct fr_sample *sample)
{
	struct fr_lane *lane = fr_lane_enter_to_sample(sample->began);

	if (!lane)
		return;
	fr_sample_write(lane, sample);
	fr_lane_leave(lane);
}

void fr_problem(int err, const char *message)
{
	char text[512];

	snprintf(text, sizeof(text), "%s%s%s", message, err ? ": " : "",
		 err ? fr_errno_text(err) : "");
	frec_emit(fr_own_events[FR_EVENT_PROBLEM], &(frec_value){ .s = text });
}
