/* recctl/agent/warehouse.c - the carrier for ClickHouse, which stores each row exactly once.
 *
 * After a start or a failure nobody knows which inserts arrived. So the server is asked how much it
 * has of each recording's next chunk, until it has nothing of one. That tells all, since rows go in
 * order, and a block's rows of one chunk lie in one part of one shard. All statements share one
 * query_id, so the question is refused for as long as an earlier insert is still running.
 *
 * Threads: one.
 * Signals: not safe.
 */
#include "recctl/agent/rows.h"
#include "recctl/names.h"
#include "recctl/output/put.h"
#include "repository/jfr/stream.h"
#include "storage/error.h"

#include <errno.h>
#include <stdlib.h>

#define CERTAIN_MAX 10000

struct warehouse {
	struct carrier carrier;
	struct plan *plan;
	struct rows rows;
	struct http_reply reply;
	char parameters[128];
	bool has_schema;
	bool patterns_checked;
	struct names recordings;
	struct fr_bytes certain; /* by recording: the server has none of its later chunks */
};

static int ensure_schema(struct warehouse *warehouse)
{
	char *const *urls = warehouse->plan->clickhouse;
	int err = 0;

	for (size_t i = 0; !warehouse->has_schema && urls[i] && !err; i++)
		if ((err = schema_complete(urls[i], warehouse->plan->cluster, &warehouse->reply)) &&
		    i)
			fr_fail(err, "%s: %s", urls[i], frec_error());
	warehouse->has_schema = !err;
	return err;
}

static int run(struct warehouse *warehouse, struct fr_bytes *sql, struct clickhouse_call call)
{
	int err = ensure_schema(warehouse);

	put_char(sql, '\0');
	call.url = warehouse->plan->clickhouse[0];
	call.sql = (const char *)sql->data;
	call.parameters = warehouse->parameters;
	err = err ? err : clickhouse_run(&call, &warehouse->reply);
	fr_bytes_free(sql);
	return err;
}

/* With the columns named, so that a table may have more of them. */
static int insert(struct warehouse *warehouse, const struct block *block)
{
	const struct fleet_column *columns = block->table->columns;
	struct fr_bytes sql = { 0 }, packed = { 0 };
	int err;

	put_format(&sql, "INSERT INTO " FLEET_DATABASE ".%s ", block->table->name);
	for (size_t i = 0; columns[i].name; i++)
		put_format(&sql, "%s%s", i ? ", " : "(", columns[i].name);
	put(&sql, ") FORMAT Native");
	block_pack(block, &packed);
	err = run(warehouse, &sql, (struct clickhouse_call){ .rows = &packed });
	fr_bytes_free(&packed);
	return err;
}

static int spill(void *context)
{
	struct warehouse *warehouse = context;
	int err = 0;

	for (size_t i = 0; i < FLEET_TABLES; i++) {
		if (!err && warehouse->rows.blocks[i].rows)
			err = insert(warehouse, &warehouse->rows.blocks[i]);
		block_clear(&warehouse->rows.blocks[i]);
	}
	return err;
}

static void put_question(struct fr_bytes *sql, const struct parcel *parcel, uint32_t time)
{
	for (unsigned i = 0; i <= FLEET_CHUNKS; i++) {
		const struct fleet_table_about *table = &fleet_tables[i];
		bool numbered = i == FLEET_EVENTS || i == FLEET_SAMPLES;

		put_format(sql,
			   "%sSELECT %u AS t, toUInt64(%s) AS n FROM " FLEET_DATABASE
			   ".%s WHERE chunk_time = toDateTime(%u) AND %s = ",
			   i ? " UNION ALL " : "", i, numbered ? "max(number + 1)" : "count()",
			   table->name, time, table->columns[0].name);
		put_sql_string(sql, parcel->id);
	}
}

static int ask_how_far(struct warehouse *warehouse, const struct parcel *parcel, uint32_t time,
		       struct resumption *resumption)
{
	struct fr_bytes sql = { 0 }, answer = { 0 };
	int err;

	put_question(&sql, parcel, time);
	err = run(warehouse, &sql,
		  (struct clickhouse_call){ .receive = http_collect, .context = &answer });
	put_char(&answer, '\0');
	for (char *at = (char *)answer.data; !err && *at; at++) {
		unsigned long table = strtoul(at, &at, 10);

		if (table <= FLEET_CHUNKS && *at == '\t')
			resumption->from[table] = strtoull(at, &at, 10);
		if (*at != '\n')
			err = fr_fail(-EINVAL,
				      "the answer is not a table, so this is no ClickHouse");
	}
	fr_bytes_free(&answer);
	return err;
}

static void doubt_all(struct warehouse *warehouse)
{
	names_free(&warehouse->recordings);
	fr_bytes_free(&warehouse->certain);
}

static int add_chunk(struct warehouse *warehouse, struct parcel *parcel, struct fr_jfr_chunk *chunk)
{
	struct resumption resumption = { { 0 } };
	bool *certain;
	int err = 0;

	if (warehouse->recordings.count > CERTAIN_MAX)
		doubt_all(warehouse);
	certain =
		element_at(&warehouse->certain,
			   names_number(&warehouse->recordings, parcel->identity->id, FR_ID_LENGTH),
			   sizeof(*certain));
	if (!*certain)
		err = ask_how_far(warehouse, parcel, rows_time_of(chunk->header.start_ns),
				  &resumption);
	*certain = !resumption.from[FLEET_CHUNK_EVENTS];
	return err ? err : rows_add_chunk(&warehouse->rows, parcel, chunk, &resumption);
}

static int load(struct carrier *carrier, struct parcel *parcel)
{
	struct warehouse *warehouse = (struct warehouse *)carrier;
	struct fr_jfr_stream *stream;
	struct fr_jfr_chunk chunk;
	const uint8_t *data;
	size_t size;
	int err;

	if (parcel->is_dump) {
		rows_add_dump(&warehouse->rows, parcel);
		return 0;
	}
	if (fr_jfr_stream_open(parcel->fd, &stream))
		out_of_memory();
	err = fr_jfr_stream_next(stream, &data, &size);
	err = err > 0 ? fr_jfr_open(&chunk, data, size) : err ? err : -EBADMSG;
	if (!err) {
		err = add_chunk(warehouse, parcel, &chunk);
		fr_jfr_close(&chunk);
	} else if (err != -ENOMEM) {
		err = -EBADMSG;
	}
	fr_jfr_stream_close(stream);
	return err;
}

static int describe(struct carrier *carrier, const struct fr_identity *identity,
		    enum fr_state state, int64_t end_ns, uint32_t version)
{
	rows_add_recording(&((struct warehouse *)carrier)->rows, identity, state, end_ns, version);
	return 0;
}

static bool is_loaded(const struct carrier *carrier)
{
	return rows_size(&((const struct warehouse *)carrier)->rows) >= ROWS_SIZE_MAX / 2;
}

static int flush(struct carrier *carrier)
{
	return spill(carrier);
}

static void free_blocks(struct warehouse *warehouse)
{
	for (size_t i = 0; i < FLEET_TABLES; i++)
		block_free(&warehouse->rows.blocks[i]);
}

static void discard(struct carrier *carrier)
{
	struct warehouse *warehouse = (struct warehouse *)carrier;

	free_blocks(warehouse);
	doubt_all(warehouse);
	warehouse->has_schema = false;
}

static void tidy_up(struct carrier *carrier)
{
	struct warehouse *warehouse = (struct warehouse *)carrier;

	free_blocks(warehouse);
	if (!warehouse->patterns_checked)
		patterns_report_unmatched(warehouse->rows.events, "event type so far");
	warehouse->patterns_checked = true;
}

int job_clickhouse(struct plan *plan)
{
	struct warehouse warehouse = {
		.carrier = { .title = plan->clickhouse[0],
			     .linger = plan->linger,
			     .reply = &warehouse.reply,
			     .send = load,
			     .describe = describe,
			     .is_loaded = is_loaded,
			     .flush = flush,
			     .discard = discard,
			     .delivered = tidy_up },
		.plan = plan,
		.rows = { .events = &plan->events, .spill = spill, .context = &warehouse },
	};
	struct carrier *carrier = &warehouse.carrier;
	int status = ledger_open(&carrier->ledger, plan->state, "clickhouse", carrier->title);
	struct s3 s3 = { 0 };

	if (status)
		return status;
	for (size_t i = 0; i < FLEET_TABLES; i++)
		warehouse.rows.blocks[i].table = &fleet_tables[i];
	if (plan->s3 && !s3_open(&s3, plan->s3))
		warehouse.rows.s3 = &s3;
	snprintf(warehouse.parameters, sizeof(warehouse.parameters),
		 "insert_distributed_sync=1&query_id=flightrec-%s", carrier->ledger.id);
	status = courier_run(plan, carrier);
	discard(carrier);
	s3_close(&s3);
	return status;
}
