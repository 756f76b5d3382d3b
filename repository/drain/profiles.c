/* repository/drain/profiles.c - see drain.h. Transcodes the profiler's records, whose types are
 * built in, and writes what goes with them: their periods, and the census of the live heap. */
#include "checkpoint/live.h"
#include "repository/drain/drain.h"
#include "storage/text.h"

/* What allocations are said to be, for readers that want a class: an array of bytes. */
#define BYTES_CLASS_KEY 1
#define BYTES_NAME_KEY 2

static const char *const state_names[FR_THREAD_STATES] = {
	[FR_STATE_DEFAULT] = "STATE_DEFAULT",
	[FR_STATE_RUNNABLE] = "STATE_RUNNABLE",
	[FR_STATE_SLEEPING] = "STATE_SLEEPING",
};

/* What every record has, whether or not its type shows it. */
struct common {
	int64_t began, ended;
	uint32_t thread, stack;
};

static void add_statics(struct fr_drain *drain)
{
	struct fr_jfr_pool *pools = drain->constants.pools;
	struct fr_bytes *out;

	if (drain->profiles.has_statics)
		return;
	drain->profiles.has_statics = true;
	for (uint32_t state = FR_STATE_DEFAULT; state < FR_THREAD_STATES; state++)
		fr_jfr_add_string(fr_jfr_add_constant(&pools[FR_POOL_THREAD_STATES], state),
				  state_names[state]);
	fr_jfr_add_string(fr_jfr_add_constant(&pools[FR_POOL_SYMBOLS], BYTES_NAME_KEY), "[B");
	out = fr_jfr_add_constant(&pools[FR_POOL_CLASSES], BYTES_CLASS_KEY);
	fr_jfr_add_varint(out, 0); /* loader */
	fr_jfr_add_varint(out, BYTES_NAME_KEY);
	fr_jfr_add_varint(out, 0); /* package */
	fr_jfr_add_varint(out, 0); /* modifiers */
}

void fr_note_setting(struct fr_drain *drain, uint32_t type, const char *name, const char *value)
{
	size_t start = fr_note_begin(drain, FR_ID_SETTING, drain->commit.header.start_ticks);

	fr_jfr_add_varint(&drain->out, type);
	fr_jfr_add_string(&drain->out, name);
	fr_jfr_add_string(&drain->out, value);
	fr_jfr_end_record(&drain->out, start);
}

/* A sample has no field for its weight, so its period goes before it whenever that is news. */
static void note_period(struct fr_drain *drain, enum fr_type_id type, uint64_t period)
{
	uint64_t *known = &drain->profiles.periods[type == FR_ID_WALL_SAMPLE];
	char room[24];
	struct fr_text text;

	if (*known == period)
		return;
	*known = period;
	text = fr_text_in(room, sizeof(room));
	fr_text_add_number(&text, period, 10, 1);
	fr_note_setting(drain, type, type == FR_ID_WALL_SAMPLE ? "wall" : "interval", room);
}

static uint8_t *put_float(uint8_t *out, uint64_t double_bits)
{
	double wide;
	float narrow;
	uint32_t bits;

	memcpy(&wide, &double_bits, sizeof(wide));
	narrow = (float)wide;
	memcpy(&bits, &narrow, sizeof(bits));
	bits = htobe32(bits);
	memcpy(out, &bits, sizeof(bits));
	return out + sizeof(bits);
}

static uint8_t *put_field(uint8_t *out, const struct fr_field_form *form,
			  const struct common *common, struct fr_record_source *source)
{
	uint64_t word;

	if (form->type == FR_ID_THREAD || form->type == FR_ID_STACK_TRACE)
		return fr_jfr_put_varint(out, form->type == FR_ID_THREAD ? common->thread
									 : common->stack);
	if (source->at == source->end)
		return NULL;
	word = *source->at++;
	switch (form->type) {
	case FR_ID_STRING:
		return fr_transcode_string(out, word, source);
	case FR_ID_FLOAT:
		return put_float(out, word);
	case FR_ID_BOOLEAN:
		return fr_jfr_put_varint(out, word != 0);
	default:
		return fr_jfr_put_varint(out, form->type == FR_ID_LONG ? word : (uint32_t)word);
	}
}

/* Leaves the record out, and returns false, unless the words fit its type. */
static bool add_event(struct fr_drain *drain, enum fr_type_id type, const struct common *common,
		      struct fr_record_source source)
{
	const struct fr_declaration *declaration = fr_declaration_of(type);
	const struct fr_field *field = declaration->fields + 1;
	uint8_t *start = fr_bytes_room(&drain->out, 16 * (size_t)(source.end - source.at) + 128);
	uint8_t *out;

	if (!start)
		return false;
	out = fr_jfr_put_varint(start + 1, type);
	out = fr_jfr_put_varint(out, (uint64_t)common->began);
	if (fr_is_timed(declaration)) {
		out = fr_jfr_put_varint(out, (uint64_t)common->ended - (uint64_t)common->began);
		field++;
	}
	for (; field->name && out; field++)
		out = put_field(out, &field->form, common, &source);
	if (!out || source.at != source.end)
		return false;
	drain->out.size = (size_t)(fr_jfr_put_size(start, out) - drain->out.data);
	return true;
}

static void add_numbers(struct fr_drain *drain, enum fr_type_id type, const struct common *common,
			const uint64_t *words, size_t count)
{
	add_event(drain, type, common,
		  (struct fr_record_source){ .at = words, .end = words + count });
}

bool fr_transcode_built_in(struct fr_drain *drain, uint64_t head, uint32_t thread,
			   struct fr_record_source source)
{
	enum fr_type_id type = fr_record_type(head) & ~(FR_RECORD_BUILT_IN | FR_RECORD_FOR_OTHER);
	bool for_other = fr_record_type(head) & FR_RECORD_FOR_OTHER;
	struct common common = { .thread = thread };
	struct fr_author author;

	if (type < FR_ID_CPU_SAMPLE || type > FR_ID_LAST_EMITTED ||
	    source.end - source.at < 3 + (for_other ? (ptrdiff_t)sizeof(author) / 8 : 0))
		return false;
	common.began = fr_drain_ticks(drain, *source.at++);
	common.ended = fr_drain_ticks(drain, *source.at++);
	common.ended = FR_MAX(common.ended, common.began);
	if (for_other) {
		memcpy(&author, source.at, sizeof(author));
		source.at += sizeof(author) / 8;
		common.thread = fr_thread_key(&drain->constants, &author);
	}
	if (fr_record_stack(head))
		common.stack = fr_pooled_key(&drain->constants, FR_STACKS, source.generation,
					     fr_record_stack(head));
	if (type <= FR_ID_ALLOCATION)
		add_statics(drain);
	if (type == FR_ID_CPU_SAMPLE || type == FR_ID_WALL_SAMPLE)
		note_period(drain, type, source.end[-1]);
	source.end -= type == FR_ID_CPU_SAMPLE;
	if (!add_event(drain, type, &common, source))
		return false;
	if (type == FR_ID_ALLOCATION)
		add_numbers(drain, FR_ID_OBJECT_SAMPLE, &common,
			    (uint64_t[]){ BYTES_CLASS_KEY, source.end[-1] }, 2);
	if (drain->mode == FR_DRAIN_SALVAGE_LATER)
		drain->ticks = FR_MAX(drain->ticks, common.ended);
	return true;
}

/* The total goes first but is known last, so the blocks are written aside. */
void fr_note_census(struct fr_drain *drain)
{
	struct common common = { drain->ticks, drain->ticks, 0, 0 };
	struct fr_bytes before = drain->out, blocks;
	fr_frame frames[FR_FRAMES_MAX + 1];
	uint64_t totals[2] = { 0 };

	/* Relaxed: each entry is checked by itself. */
	if (!atomic_load_explicit(&drain->arena->header->heap_sampled, memory_order_relaxed))
		return;
	drain->out = (struct fr_bytes){ 0 };
	for (uint32_t entry = 0; entry < fr_live_capacity(drain->arena); entry++) {
		struct fr_live_block block;
		struct fr_constant stack;
		int64_t born;

		if (!fr_live_read(drain->arena, entry, &block, frames, &stack))
			continue;
		born = FR_MIN(fr_drain_ticks(drain, block.ticks), drain->ticks);
		common.thread = fr_thread_key(&drain->constants, &block.author);
		common.stack = fr_frames_key(&drain->constants, &stack);
		add_numbers(drain, FR_ID_LIVE_BLOCK, &common,
			    (uint64_t[]){ block.address, block.size, block.weight,
					  (uint64_t)drain->ticks - (uint64_t)born },
			    4);
		totals[0]++;
		totals[1] += block.weight;
	}
	blocks = drain->out;
	drain->out = before;
	add_numbers(drain, FR_ID_CENSUS, &common, totals, 2);
	fr_bytes_append(&drain->out, blocks.data, blocks.size);
	drain->out.failed |= blocks.failed;
	fr_bytes_free(&blocks);
	drain->census_chunk = drain->commit.chunk;
}
