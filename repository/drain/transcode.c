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

uint8_t *fr_transcode_string(uint8_t *out, uint64_t word, struct fr_record_source *source)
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

static uint8_t *put_fields(uint8_t *out, const struct fr_layout *layout,
			   struct fr_record_source *source)
{
	for (int i = 0; i < layout->field_count && out; i++) {
		enum fr_kind kind = layout->kinds[i];
		uint64_t word;

		if (source->at == source->end)
			return NULL;
		word = *source->at++;
		if (kind >= FR_STR)
			out = fr_transcode_string(out, word, source);
		else if (kind == FR_F64)
			out = fr_jfr_put_double(out, word);
		else if (kind == FR_BOOL)
			*out++ = word != 0;
		else
			out = fr_jfr_put_varint(out,
						layout->narrow >> i & 1 ? (uint32_t)word : word);
	}
	return source->at == source->end ? out : NULL;
}

/* The newest segment of the calibration, which nearly every event falls in. */
struct recent {
	uint64_t count;
	uint64_t rate;
	uint64_t ticks;
};

static inline int64_t ticks_of(const struct fr_drain *drain, struct recent recent, uint64_t raw)
{
	if (__builtin_expect((int64_t)raw < (int64_t)recent.count, 0))
		return fr_drain_ticks(drain, raw);
	return (int64_t)(recent.ticks +
			 (uint64_t)((unsigned __int128)(raw - recent.count) * recent.rate >> 32));
}

static uint8_t *room_for(struct fr_drain *drain, const uint64_t *at, const uint64_t *end)
{
	return fr_bytes_room(&drain->out, GROWTH * 8 * (size_t)(end - at) + SLACK);
}

/* Takes and returns where the next event goes; NULL if this one makes no sense. */
static __attribute__((noinline)) uint8_t *put_built_in(struct fr_drain *drain, const uint8_t *start,
						       uint64_t head, uint32_t thread,
						       uint64_t generation, const uint64_t *at,
						       const uint64_t *end)
{
	struct fr_record_source source = { &drain->constants, generation, at + 1,
					   at + fr_record_words(head) };

	drain->out.size = (size_t)(start - drain->out.data);
	return fr_transcode_built_in(drain, head, thread, source) ? room_for(drain, source.end, end)
								  : NULL;
}

/* Returns how many events were written. What the loop needs is in locals, since to the compiler
 * any byte that it writes could be anything else. */
static uint64_t put_events(struct fr_drain *drain, const struct fr_buffer *buffer,
			   const uint64_t *at, const uint64_t *end)
{
	const struct fr_layout *layouts = fr_schema_layouts(&drain->schema);
	const struct fr_segment *segment = drain->commit.calibration.segments;
	const struct recent recent = { segment->start.count, segment->rate,
				       (uint64_t)fr_drain_ticks(drain, segment->start.count) };
	const uint64_t generation = buffer->generation;
	const uint32_t types = drain->schema.count;
	const uint32_t thread = fr_thread_key(&drain->constants, &buffer->author);
	uint8_t *start = room_for(drain, at, end);
	int64_t latest = drain->ticks;
	uint64_t count = 0;

	if (!start)
		return 0;
	for (const uint64_t *next; at < end; at = next, count++) {
		uint64_t head = *at;
		uint32_t stack = fr_record_stack(head), words = fr_record_words(head);
		const struct fr_layout *layout;
		uint32_t narrow, id;
		uint8_t *out = start + 1;
		int64_t began, ended;
		bool timed, plain;

		if (words > end - at)
			break;
		next = at + words;
		if (__builtin_expect(fr_record_type(head) >= types, 0)) {
			if (!(fr_record_type(head) & FR_RECORD_BUILT_IN))
				break;
			start = put_built_in(drain, start, head, thread, generation, at, end);
			if (!start)
				return count;
			continue;
		}
		layout = &layouts[fr_record_type(head)];
		id = layout->id;
		timed = layout->timed;
		narrow = layout->narrow;
		plain = layout->integers_only && words == 2u + timed + layout->field_count;
		if (words < 2u + timed)
			break;
		/* Another core wrote these lines last. */
		__builtin_prefetch(at + 128);
		began = ticks_of(drain, recent, at[1]);
		ended = timed ? ticks_of(drain, recent, at[2]) : began;
		/* It may have ended on a processor whose counter is slightly behind. */
		ended = FR_MAX(ended, began);
		at += 2 + timed;
		out = fr_jfr_put_varint(out, id);
		out = fr_jfr_put_varint(out, (uint64_t)began);
		if (timed)
			out = fr_jfr_put_varint(out, (uint64_t)ended - (uint64_t)began);
		out = fr_jfr_put_varint(out, thread);
		out = fr_jfr_put_varint(
			out, stack ? fr_stack_key(&drain->constants, generation, stack) : 0);
		if (plain)
			for (; at < next; at++, narrow >>= 1)
				out = fr_jfr_put_varint(out, narrow & 1 ? (uint32_t)*at : *at);
		else
			out = put_fields(out, layout,
					 &(struct fr_record_source){ &drain->constants, generation,
								     at, next });
		if (!out)
			break;
		start = fr_jfr_put_size(start, out);
		latest = FR_MAX(latest, ended);
	}
	drain->out.size = (size_t)(start - drain->out.data);
	if (drain->mode == FR_DRAIN_SALVAGE_LATER)
		drain->ticks = FR_MAX(drain->ticks, latest);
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
