/* recctl/agent/rows.c - see rows.h. The same chunk always gives the same rows, in one order. */
#include "recctl/agent/rows.h"

#include "recctl/agent/sums.h"
#include "recctl/printing/printer.h"
#include "repository/index/summary.h"
#include "storage/clock.h"
#include "storage/error.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

#define ALWAYS_SENT "flightrec.Crash"
/* A census is a state, which cannot be added up over chunks. */
#define SUMMED_KINDS ((1u << PROFILE_KINDS) - 1 - (1u << PROFILE_LIVE))

/* The agent may be root, so it opens no binary that a recording names. */
static const struct style as_recorded = { .bits = STYLE_RECORDED };

/* A chunk on its way into the blocks. */
struct intake {
	struct rows *rows;
	struct fr_jfr_chunk *chunk;
	struct origin origin;
	const uint64_t *from;
	bool begun[FLEET_TABLES]; /* the block has the origin */
	int err;
};

uint32_t rows_time_of(int64_t ns)
{
	return (uint32_t)FR_MIN(FR_MAX(ns / FR_SECOND, 0), UINT32_MAX);
}

size_t rows_size(const struct rows *rows)
{
	size_t size = 0;

	for (size_t i = 0; i < FLEET_TABLES; i++)
		size += rows->blocks[i].size;
	return size;
}

static struct origin origin_of(const char *id, const struct fr_identity *identity, int64_t ns)
{
	return (struct origin){ { id, identity->service, identity->host, identity->build_id },
				rows_time_of(ns) };
}

static struct block *begin_row(struct intake *intake, enum fleet_table table)
{
	struct block *block = &intake->rows->blocks[table];

	if (!intake->begun[table] || !block->rows)
		block_set_origin(block, &intake->origin);
	intake->begun[table] = true;
	block_begin_row(block);
	return block;
}

static void spill_if_full(struct intake *intake, const struct block *block)
{
	if (block->size >= ROWS_SIZE_MAX)
		intake->err = intake->rows->spill(intake->rows->context);
}

static void add_types(struct intake *intake, const struct fr_summary *summary)
{
	for (size_t i = 0; i < summary->type_count; i++) {
		struct block *block = begin_row(intake, FLEET_CHUNK_EVENTS);

		block_text(block, summary->types[i].name);
		block_int64(block, summary->types[i].count);
		block_int64(block, summary->types[i].total_duration_ns);
		block_int64(block, summary->types[i].max_duration_ns);
	}
}

static void add_event(struct intake *intake, struct printer *printer, struct fr_bytes *json,
		      const struct fr_jfr_event *event, uint32_t number)
{
	const struct stack_thread *thread;
	struct block *block;

	fr_bytes_clear(json);
	if (!printer_take(printer, json, event))
		return;
	put_fields_json(printer, json);
	thread = stacks_thread(printer->stacks, printer->thread);
	block = begin_row(intake, FLEET_EVENTS);
	block_uint32(block, number);
	block_text(block, event->type->name);
	block_int64(block, event->start_ns);
	block_int64(block, event->duration_ns);
	block_uint32(block, (uint32_t)printer->pid);
	block_uint32(block, (uint32_t)thread->tid);
	block_text(block, thread->name);
	block_stack(block, stacks_read(printer->stacks, printer->stack));
	block_bytes(block, json->data, json->size);
	spill_if_full(intake, block);
}

/* By type index; NULL if no event is wanted. */
static bool *choose_types(const struct intake *intake, const struct fr_summary *summary)
{
	const struct fr_jfr_schema *schema = &intake->chunk->schema;
	bool *wanted = must(calloc(schema->type_count + 1, sizeof(*wanted)));
	bool any = summary->crashed;

	for (size_t i = 0; i < schema->type_count; i++) {
		const struct fr_jfr_type *type = &schema->types[i];

		wanted[i] = type->is_event && patterns_match_type(intake->rows->events, type->name);
		any |= wanted[i];
		wanted[i] |= !strcmp(type->name, ALWAYS_SENT);
	}
	if (!any)
		free(wanted);
	return any ? wanted : NULL;
}

static void add_events(struct intake *intake, const struct fr_summary *summary)
{
	struct fr_jfr_cursor events = fr_jfr_events(intake->chunk);
	bool *wanted = choose_types(intake, summary);
	struct fr_bytes json = { 0 };
	struct fr_jfr_event event;
	struct printer printer;

	if (!wanted)
		return;
	printer_open(&printer, &as_recorded);
	printer_enter(&printer, intake->chunk);
	for (uint32_t i = 0; !intake->err && fr_jfr_next_event(intake->chunk, &events, &event); i++)
		if (wanted[event.type->index] && i >= intake->from[FLEET_EVENTS])
			add_event(intake, &printer, &json, &event, i);
	printer_close(&printer);
	fr_bytes_free(&json);
	free(wanted);
}

static void add_samples(struct intake *intake)
{
	struct stacks *stacks = stacks_open(&as_recorded);
	struct sums sums = { 0 };
	struct profile *profile = profile_open(&(struct profile_request){ .kinds = SUMMED_KINDS,
									  .range = RANGE_ALL,
									  .stacks = stacks,
									  .visit = sums_add,
									  .context = &sums });

	profile_feed(profile, intake->chunk);
	for (size_t i = intake->from[FLEET_SAMPLES]; i < sums.count && !intake->err; i++) {
		const struct sample *sum = &sums.items[i];
		struct block *block = begin_row(intake, FLEET_SAMPLES);

		block_uint32(block, (uint32_t)i);
		block_text(block, profile_about[sum->kind].name);
		block_stack(block, sum->stack);
		block_int64(block, llround(FR_MIN(sum->count, (double)SAMPLE_WEIGHT_MAX)));
		block_int64(block, sum->weight);
		spill_if_full(intake, block);
	}
	profile_close(profile);
	sums_free(&sums);
	stacks_close(stacks);
}

static void add_s3_url(const struct rows *rows, struct block *block, const struct parcel *parcel)
{
	struct fr_bytes url = { 0 };

	if (rows->s3) {
		put_format(&url, "s3://%s/", rows->s3->bucket);
		put_object_key(&url, rows->s3, parcel);
	}
	block_text(block, url.size ? (const char *)url.data : "");
	fr_bytes_free(&url);
}

static void add_chunk_itself(struct intake *intake, const struct parcel *parcel,
			     const struct fr_summary *summary)
{
	struct block *block = begin_row(intake, FLEET_CHUNKS);

	block_text(block, parcel->identity->id);
	block_text(block, parcel->path);
	block_int64(block, summary->start_ns);
	block_int64(block, summary->end_ns);
	block_int64(block, summary->events);
	block_int64(block, summary->lost);
	block_int64(block, summary->bytes);
	block_int64(block, parcel->size);
	add_s3_url(intake->rows, block, parcel);
}

int rows_add_chunk(struct rows *rows, struct parcel *parcel, struct fr_jfr_chunk *chunk,
		   const struct resumption *resumption)
{
	struct intake intake = {
		.rows = rows,
		.chunk = chunk,
		.origin = origin_of(parcel->id, parcel->identity, chunk->header.start_ns),
		.from = resumption->from,
	};
	struct fr_summary summary;

	if (fr_summary_of(chunk, &summary))
		return fr_fail(-ENOMEM, "out of memory");
	parcel->time_ns = summary.end_ns;
	if (!intake.from[FLEET_CHUNKS]) {
		if (!intake.from[FLEET_CHUNK_EVENTS])
			add_types(&intake, &summary);
		add_events(&intake, &summary);
		add_samples(&intake);
		add_chunk_itself(&intake, parcel, &summary);
	}
	fr_summary_free(&summary);
	if (!intake.err && chunk->err)
		return fr_fail(chunk->err, "%s", chunk->damage ? chunk->damage : "out of memory");
	return intake.err;
}

static struct block *begin_lone_row(struct block *block, struct origin origin)
{
	block_set_origin(block, &origin);
	block_begin_row(block);
	return block;
}

void rows_add_dump(struct rows *rows, const struct parcel *parcel)
{
	struct block *block =
		begin_lone_row(&rows->blocks[FLEET_DUMPS],
			       origin_of(parcel->id, parcel->identity, parcel->time_ns));

	block_text(block, parcel->identity->id);
	block_text(block, parcel->path);
	block_text(block, parcel->reason);
	block_int64(block, parcel->time_ns);
	add_s3_url(rows, block, parcel);
}

void rows_add_recording(struct rows *rows, const struct fr_identity *identity, enum fr_state state,
			int64_t end_ns, uint32_t version)
{
	struct block *block = begin_lone_row(&rows->blocks[FLEET_RECORDINGS],
					     origin_of(identity->id, identity, identity->start_ns));

	block_uint32(block, version);
	block_uint32(block, (uint32_t)identity->pid);
	block_int64(block, identity->start_ns);
	block_int64(block, end_ns);
	block_text(block, fr_state_names[state]);
	block_text(block, identity->parent);
}
