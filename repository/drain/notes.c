/* repository/drain/notes.c - see drain.h. The built-in events that no thread emits. Their fields
 * are in declarations.c. */
#include "repository/drain/drain.h"

#include "storage/hash.h"

static const char *const causes[FR_LOSS_CAUSES] = {
	[FR_LOSS_OVERWRITTEN] = "overwritten",
	[FR_LOSS_NO_BUFFER] = "no buffer",
	[FR_LOSS_NESTING] = "nested too deep",
	[FR_LOSS_THREADS] = "too many threads",
	[FR_LOSS_DAMAGED] = "damaged",
	[FR_LOSS_NO_ARENA] = "no arena",
	[FR_LOSS_KERNEL] = "dropped by the kernel",
	[FR_LOSS_NO_SPACE] = "no space",
};

static const char *const pool_names[FR_POOL_KINDS] = { "labels", "stacks" };

size_t fr_note_begin(struct fr_drain *drain, enum fr_type_id type, int64_t ticks)
{
	size_t start = fr_jfr_begin_record(&drain->out, type);

	fr_jfr_add_varint(&drain->out, (uint64_t)ticks);
	return start;
}

void fr_note_recording(struct fr_drain *drain)
{
	const struct fr_identity *identity = drain->identity;
	size_t start = fr_note_begin(drain, FR_ID_RECORDING, drain->commit.header.start_ticks);
	struct fr_bytes *out = &drain->out;

	fr_jfr_add_string(out, identity->id);
	fr_jfr_add_string(out, identity->service);
	fr_jfr_add_string(out, identity->host);
	fr_jfr_add_varint(out, (uint32_t)identity->pid);
	fr_jfr_add_string(out, identity->build_id);
	fr_jfr_add_string(out, *identity->parent ? identity->parent : NULL);
	fr_jfr_add_varint(out, (uint64_t)identity->start_ns - (uint64_t)drain->commit.origin_ns);
	fr_jfr_add_varint(out, drain->commit.chunk);
	fr_jfr_end_record(out, start);
}

static const char *type_name(const struct fr_drain *drain, uint32_t type)
{
	uint32_t built_in = type ^ FR_RECORD_BUILT_IN;

	if (type < drain->schema.count)
		return fr_schema_type(&drain->schema, type)->names;
	return built_in >= FR_ID_CPU_SAMPLE && built_in <= FR_ID_LAST_EMITTED
		       ? fr_declaration_of(built_in)->name
		       : NULL;
}

void fr_note_loss(struct fr_drain *drain, const struct fr_author *author, struct fr_loss_kind kind,
		  uint64_t count, int64_t from, int64_t to)
{
	size_t start = fr_note_begin(drain, FR_ID_LOSS, from);
	struct fr_bytes *out = &drain->out;

	fr_jfr_add_varint(out, (uint64_t)FR_MAX(to, from) - (uint64_t)from);
	fr_jfr_add_varint(out, fr_thread_key(&drain->constants, author));
	fr_jfr_add_varint(out, count);
	fr_jfr_add_string(out, causes[kind.cause]);
	fr_jfr_add_string(out, type_name(drain, kind.type));
	fr_jfr_end_record(out, start);
	drain->batch.lost += count;
}

/* What a total has gained since it was last reported. */
static uint64_t take_growth(struct fr_drain *drain, uint64_t total, struct fr_tally *reported)
{
	uint64_t before = fr_drain_position(drain, reported);

	if (total <= before)
		return 0;
	fr_drain_propose(drain, reported, total);
	return total - before;
}

/* Relaxed: it only says roughly when, and is 0 if the emitter has not got that far. */
static int64_t loss_time(const struct fr_drain *drain, _Atomic uint64_t *ticks)
{
	uint64_t raw = atomic_load_explicit(ticks, memory_order_relaxed);

	return raw ? fr_drain_ticks(drain, raw) : drain->ticks;
}

static void note_losses(struct fr_drain *drain)
{
	struct fr_loss *losses = drain->arena->header->losses;

	for (struct fr_loss *loss = losses; loss < losses + FR_LOSSES; loss++) {
		struct fr_loss_kind kind;
		uint64_t count = fr_loss_count(loss, &kind);

		if (count && (count = take_growth(drain, count, &loss->reported)))
			fr_note_loss(drain, &loss->author, kind, count,
				     loss_time(drain, &loss->first_ticks),
				     loss_time(drain, &loss->last_ticks));
	}
}

static uint64_t note_counter(struct fr_drain *drain, enum fr_type_id type, const char *name,
			     struct fr_counter *counter)
{
	/* Relaxed: a total, which guards nothing. */
	uint64_t total = atomic_load_explicit(&counter->total, memory_order_relaxed);
	uint64_t count = take_growth(drain, total, &counter->reported);

	if (count) {
		size_t start = fr_note_begin(drain, type, drain->ticks);

		fr_jfr_add_string(&drain->out, name);
		fr_jfr_add_varint(&drain->out, count);
		fr_jfr_end_record(&drain->out, start);
	}
	return count;
}

void fr_note_counters(struct fr_drain *drain)
{
	const struct fr_arena *arena = drain->arena;
	const struct fr_schema *schema = &drain->schema;

	note_losses(drain);
	/* These can wait, and a busy service would get one of each with every batch. */
	if (!drain->everything)
		return;
	for (uint32_t i = 0; i < schema->count; i++) {
		struct fr_type *shared =
			(void *)(arena->types + fr_schema_layouts(schema)[i].offset);

		drain->batch.throttled +=
			note_counter(drain, FR_ID_THROTTLED, fr_schema_type(schema, i)->names,
				     &shared->throttled);
	}
	for (int kind = 0; kind < FR_POOL_KINDS; kind++)
		note_counter(drain, FR_ID_OVERFLOW, pool_names[kind],
			     &arena->header->overflows[kind]);
}

void fr_note_crash(struct fr_drain *drain, const struct fr_crash *crash)
{
	uint32_t size =
		(uint32_t)((FR_MIN(crash->frame_count, FR_FRAMES_MAX) + 1) * sizeof(fr_frame));
	struct fr_constant stack = { crash->frames, size, fr_hash(crash->frames, size) };
	int64_t ticks = fr_drain_ticks(drain, crash->ticks);
	size_t start = fr_note_begin(drain, FR_ID_CRASH, ticks);
	struct fr_bytes *out = &drain->out;

	fr_jfr_add_varint(out, fr_thread_key(&drain->constants, &crash->thread));
	fr_jfr_add_varint(out, fr_frames_key(&drain->constants, &stack));
	fr_jfr_add_varint(out, (uint32_t)crash->signal);
	fr_jfr_add_string(out, fr_signal_name(crash->signal));
	fr_jfr_add_varint(out, (uint32_t)crash->code);
	fr_jfr_add_varint(out, crash->address);
	fr_jfr_end_record(out, start);
	drain->ticks = FR_MAX(drain->ticks, ticks);
}
