/* repository/drain/transcode.c - see drain.h. Rewrites fixed-width records as JFR events.
 *
 * A stray write may change a record at any moment, so each word is read once and then checked.
 * From the first record that makes no sense, the rest of the buffer is counted as lost.
 */
#include "repository/drain/drain.h"

#include "storage/compiler.h"

#define CUT_MARK "\u2026[cut]"
#define SMALLEST_RECORD 16
/* The smallest record grows most: 16 bytes become a size, a type, a time and two keys. */
#define GROWTH 2
#define SLACK 64

FR_INLINE uint8_t *put_string(uint8_t *out, uint64_t word, struct fr_record_source *source)
{
	uint32_t length = (uint32_t)word, words = fr_words_for(length);
	size_t mark = word & FR_STRING_CUT ? sizeof(CUT_MARK) - 1 : 0;

	if (word & FR_STRING_POOLED) {
		uint32_t key =
			fr_pooled_key(source->constants, FR_LABELS, source->generation, length);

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

uint8_t *fr_transcode_string(uint8_t *out, uint64_t word, struct fr_record_source *source)
{
	return put_string(out, word, source);
}

FR_INLINE uint8_t *put_integer(uint8_t *out, uint64_t word, const struct fr_layout *layout,
			       size_t field)
{
	if (FR_LIKELY(!(word >> FR_JFR_MODEST_BITS)))
		return fr_jfr_put_modest(out, (uint32_t)word);
	return fr_jfr_put_varint(out, layout->narrow >> field & 1 ? (uint32_t)word : word);
}

FR_INLINE uint8_t *put_fields(uint8_t *out, const struct fr_layout *layout,
			      struct fr_record_source *source)
{
	for (size_t i = 0; i < layout->field_count && out; i++) {
		enum fr_kind kind = layout->kinds[i];
		uint64_t word;

		if (source->at == source->end)
			return NULL;
		word = *source->at++;
		if (kind >= FR_STR)
			out = put_string(out, word, source);
		else if (kind == FR_F64)
			out = fr_jfr_put_double(out, word);
		else if (kind == FR_BOOL)
			*out++ = word != 0;
		else
			out = put_integer(out, word, layout, i);
	}
	return source->at == source->end ? out : NULL;
}

/* One buffer's records, and how far they are done. */
struct work {
	const uint64_t *at, *end;
	uint8_t *out;
	uint64_t count;

	const struct fr_layout *layouts;
	uint32_t types;
	uint32_t thread;
	struct fr_jfr_packed packed_thread;
	uint64_t generation;
	/* The newest segment of the calibration, which nearly every event falls in. */
	uint64_t since, rate, ticks;
};

FR_INLINE uint64_t recent_ticks(const struct work *work, uint64_t raw)
{
	return work->ticks + (uint64_t)((unsigned __int128)(raw - work->since) * work->rate >> 32);
}

FR_INLINE bool is_recent(const struct work *work, uint64_t raw)
{
	return (int64_t)raw >= (int64_t)work->since;
}

FR_INLINE int64_t ticks_of(const struct fr_drain *drain, const struct work *work, uint64_t raw)
{
	return FR_UNLIKELY(!is_recent(work, raw)) ? fr_drain_ticks(drain, raw)
						  : (int64_t)recent_ticks(work, raw);
}

/* Leaves a byte for the size. */
FR_INLINE uint8_t *put_id(uint8_t *start, const struct fr_layout *layout)
{
	memcpy(start + 1, layout->packed_id, sizeof(layout->packed_id));
	return start + 1 + layout->id_size;
}

FR_INLINE bool is_plain(const struct work *work, uint64_t head)
{
	return fr_record_type(head) < work->types && head &&
	       head == work->layouts[fr_record_type(head)].plain_head;
}

/* Takes the records up to the first that has more than integers, or anything else unusual. With no
 * call in it, the loop stays in registers. */
static __attribute__((noinline)) void put_plain_events(struct work *work)
{
	const uint64_t *at = work->at;
	uint8_t *start = work->out;

	while (at < work->end) {
		uint64_t head = *at, began;
		const uint64_t *next = at + fr_record_words(head), *fields = at + 2;
		const struct fr_layout *layout;
		uint8_t *out;

		if (FR_UNLIKELY(!is_plain(work, head) || next > work->end))
			break;
		layout = &work->layouts[fr_record_type(head)];
		/* Another core wrote these lines last. */
		__builtin_prefetch(at + 128);
		began = at[1];
		if (FR_UNLIKELY(!is_recent(work, began)))
			break;
		out = fr_jfr_put_varint(put_id(start, layout), recent_ticks(work, began));
		if (layout->timed) {
			uint64_t ended = *fields++;

			if (FR_UNLIKELY((int64_t)ended < (int64_t)began))
				break;
			out = fr_jfr_put_varint(out, recent_ticks(work, ended) -
							     recent_ticks(work, began));
		}
		out = fr_jfr_put_packed(out, work->packed_thread);
		*out++ = FR_NO_STACK;
		for (const uint64_t *field = fields; field < next; field++)
			out = put_integer(out, *field, layout, (size_t)(field - fields));
		if (FR_UNLIKELY(out - start >= 0x80))
			break;
		*start = (uint8_t)(out - start);
		start = out;
		at = next;
		work->count++;
	}
	work->at = at;
	work->out = start;
}

/* Returns where the next event goes; NULL if this one makes no sense. */
static uint8_t *put_defined(struct fr_drain *drain, const struct work *work, uint64_t head)
{
	const struct fr_layout *layout = &work->layouts[fr_record_type(head)];
	const uint64_t *at = work->at;
	struct fr_record_source source = { &drain->constants, work->generation,
					   at + 2 + layout->timed, at + fr_record_words(head) };
	uint32_t stack = fr_record_stack(head);
	int64_t began, ended;
	uint8_t *out;

	if (source.at > source.end)
		return NULL;
	__builtin_prefetch(at + 128);
	began = ended = ticks_of(drain, work, at[1]);
	out = fr_jfr_put_varint(put_id(work->out, layout), (uint64_t)began);
	if (layout->timed) {
		ended = ticks_of(drain, work, at[2]);
		/* It may have ended on a processor whose counter is slightly behind. */
		ended = FR_MAX(ended, began);
		out = fr_jfr_put_varint(out, (uint64_t)ended - (uint64_t)began);
	}
	out = fr_jfr_put_packed(out, work->packed_thread);
	if (stack)
		out = fr_jfr_put_varint(
			out, fr_pooled_key(&drain->constants, FR_STACKS, work->generation, stack));
	else
		*out++ = FR_NO_STACK;
	out = put_fields(out, layout, &source);
	if (out && drain->mode == FR_DRAIN_SALVAGE_LATER)
		drain->ticks = FR_MAX(drain->ticks, ended);
	return out ? fr_jfr_put_size(work->out, out) : NULL;
}

static uint8_t *room_for(struct fr_drain *drain, const uint64_t *at, const uint64_t *end)
{
	return fr_bytes_room(&drain->out, GROWTH * 8 * (size_t)(end - at) + SLACK);
}

/* The same for a sample, which appends to the batch by itself. */
static uint8_t *put_built_in(struct fr_drain *drain, struct work *work, uint64_t head)
{
	struct fr_record_source source = { &drain->constants, work->generation, work->at + 1,
					   work->at + fr_record_words(head) };

	drain->out.size = (size_t)(work->out - drain->out.data);
	work->out = NULL; /* The batch may move. */
	return fr_transcode_built_in(drain, head, work->thread, source)
		       ? room_for(drain, source.end, work->end)
		       : NULL;
}

static bool put_event(struct fr_drain *drain, struct work *work)
{
	uint64_t head = *work->at;
	uint8_t *out = NULL;

	if (fr_record_words(head) > work->end - work->at)
		return false;
	if (fr_record_type(head) < work->types)
		out = put_defined(drain, work, head);
	else if (fr_record_type(head) & FR_RECORD_BUILT_IN)
		out = put_built_in(drain, work, head);
	if (!out)
		return false;
	work->at += fr_record_words(head);
	work->out = out;
	work->count++;
	return true;
}

/* Returns how many events were written. */
static uint64_t put_events(struct fr_drain *drain, const struct fr_buffer *buffer,
			   const uint64_t *at, const uint64_t *end)
{
	const struct fr_segment *segment = drain->commit.calibration.segments;
	const uint32_t thread = fr_thread_key(&drain->constants, &buffer->author);
	struct work work = {
		.at = at,
		.end = end,
		.out = room_for(drain, at, end),
		.layouts = fr_schema_layouts(&drain->schema),
		.types = drain->schema.count,
		.thread = thread,
		.packed_thread = fr_jfr_pack(thread),
		.generation = buffer->generation,
		.since = segment->start.count,
		.rate = segment->rate,
		.ticks = (uint64_t)fr_drain_ticks(drain, segment->start.count),
	};

	while (work.out && work.at < end) {
		/* Long after, a chunk ends with its latest event, which that loop ignores. */
		if (is_plain(&work, *work.at) && drain->mode != FR_DRAIN_SALVAGE_LATER)
			put_plain_events(&work);
		if (work.at < end && !put_event(drain, &work))
			break;
	}
	if (work.out)
		drain->out.size = (size_t)(work.out - drain->out.data);
	return work.count;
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
		fr_note_loss(drain, &buffer->author, FR_LOSS_OF_ANY_TYPE(FR_LOSS_DAMAGED),
			     expected - count, drain->ticks, drain->ticks);
}
