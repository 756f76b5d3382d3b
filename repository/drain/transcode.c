/* repository/drain/transcode.c - see drain.h. Rewrites fixed-width records as JFR events.
 *
 * A stray write may change a record at any moment, so each word is read once and then checked.
 * From the first record that makes no sense, the rest of the buffer is counted as lost.
 */
#include "repository/drain/drain.h"

#define CUT_MARK "\u2026[cut]"
#define SMALLEST_RECORD 16
/* The smallest record grows most: 16 bytes become a size, a type, a time and two keys. */
#define GROWTH 2
#define SLACK 64

struct source {
	struct fr_constants *constants;
	uint64_t generation;
	const uint64_t *at;
	const uint64_t *end; /* of the record */
};

/* Returns NULL if the string reaches past its record. */
static uint8_t *put_string(uint8_t *out, uint64_t word, struct source *source)
{
	uint32_t length = (uint32_t)word, words = fr_words_for(length);
	size_t mark = word & FR_STRING_CUT ? sizeof(CUT_MARK) - 1 : 0;

	if (word & FR_STRING_POOLED) {
		uint32_t key = fr_label_key(source->constants, source->generation, length);

		*out++ = key ? FR_JFR_POOLED : FR_JFR_NULL;
		return key ? fr_jfr_put_varint(out, key) : out;
	}
	if (words > source->end - source->at)
		return NULL;
	if (!length) {
		*out++ = word & FR_STRING_NULL ? FR_JFR_NULL : FR_JFR_EMPTY;
		return out;
	}
	*out++ = FR_JFR_UTF8;
	out = fr_jfr_put_varint(out, length + mark);
	memcpy(out, source->at, length);
	memcpy(out + length, CUT_MARK, sizeof(CUT_MARK) - 1);
	source->at += words;
	return out + length + mark;
}

static inline uint8_t *put_fields(uint8_t *out, const struct fr_layout *layout,
				  struct source *source)
{
	const uint64_t *at = source->at, *end = source->end;

	for (int i = 0; i < layout->field_count; i++) {
		enum fr_kind kind = layout->kinds[i];
		uint64_t word;

		if (at == end)
			return NULL;
		word = *at++;
		if (kind >= FR_STR) {
			source->at = at;
			out = put_string(out, word, source);
			at = source->at;
			if (!out)
				return NULL;
		} else if (kind == FR_F64) {
			out = fr_jfr_put_double(out, word);
		} else if (kind == FR_BOOL) {
			*out++ = word != 0;
		} else {
			out = fr_jfr_put_varint(
				out, kind == FR_I32 || kind == FR_U32 ? (uint32_t)word : word);
		}
	}
	return at == end ? out : NULL;
}

/* Returns how many events were written. */
static uint64_t put_events(struct fr_drain *drain, const struct fr_buffer *buffer,
			   const uint64_t *at, const uint64_t *end)
{
	const struct fr_layout *layouts = fr_schema_layouts(&drain->schema);
	struct source source = { .constants = &drain->constants, .generation = buffer->generation };
	uint32_t thread = fr_thread_key(source.constants, &buffer->author);
	uint8_t *start = fr_bytes_room(&drain->out, GROWTH * 8 * (size_t)(end - at) + SLACK);
	int64_t latest = drain->ticks;
	uint64_t count = 0;

	if (!start)
		return 0;
	for (; at < end; at = source.end, count++) {
		uint64_t head = *at;
		uint32_t stack = fr_record_stack(head), words = fr_record_words(head);
		const struct fr_layout *layout;
		uint8_t *out = start + 1;
		int64_t began, ended;

		if (fr_record_type(head) >= drain->schema.count || words > end - at)
			break;
		layout = &layouts[fr_record_type(head)];
		if (words < 2u + layout->timed)
			break;
		/* Another core wrote these lines last. */
		__builtin_prefetch(at + 128);
		ended = began = fr_drain_ticks(drain, at[1]);
		out = fr_jfr_put_varint(out, layout->id);
		out = fr_jfr_put_varint(out, (uint64_t)began);
		if (layout->timed) {
			/* It may have ended on a processor whose counter is slightly behind. */
			ended = FR_MAX(fr_drain_ticks(drain, at[2]), began);
			out = fr_jfr_put_varint(out, (uint64_t)ended - (uint64_t)began);
		}
		out = fr_jfr_put_varint(out, thread);
		if (stack)
			stack = fr_stack_key(source.constants, source.generation, stack);
		out = fr_jfr_put_varint(out, stack);
		source.at = at + 2 + layout->timed;
		source.end = at + words;
		out = put_fields(out, layout, &source);
		if (!out)
			break;
		start = fr_jfr_put_size(start, out);
		latest = FR_MAX(latest, ended);
	}
	drain->out.size = (size_t)(start - drain->out.data);
	if (drain->mode == FR_DRAIN_SALVAGE_LATER)
		drain->ticks = latest;
	return count;
}

void fr_drain_transcode(struct fr_drain *drain, const struct fr_buffer *buffer, uint32_t capacity,
			uint64_t from, uint64_t to)
{
	const uint64_t *words = (const uint64_t *)buffer->records;
	uint32_t first = (uint32_t)from, last = (uint32_t)to;
	uint64_t expected = FR_MIN((to - from) / FR_ONE_EVENT, capacity / SMALLEST_RECORD);
	uint64_t count = 0;

	if (first <= last && last <= capacity)
		count = put_events(drain, buffer, words + first / 8, words + last / 8);
	drain->batch.events += count;
	if (count < expected)
		fr_note_loss(drain, &buffer->author, FR_LOSS_DAMAGED, expected - count,
			     drain->ticks, drain->ticks);
}
