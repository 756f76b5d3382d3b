/* recctl/agent/warehouse.c - the carrier for ClickHouse, which stores each row exactly once.
 *
 * After a start or a failure nobody knows which inserts arrived. So the server is asked how much it
 * has of each recording's next chunk, until it has nothing of one. That tells all, since rows go in
 * order, and a block's rows of one chunk lie in one part of one shard.
 *
 * An insert whose answer was lost may still be running. Each table's inserts have one query_id, and
 * the server runs one statement under an id at a time. So before the first question, an empty
 * statement under each id waits for them. That takes no right to see the server's processes.
 *
 * Threads: one.
 * Signals: not safe.
 */
#include "recctl/agent/rows.h"
#include "recctl/agent/server_settings.h"
#include "recctl/agent/waiting.h"
#include "recctl/names.h"
#include "recctl/output/put.h"
#include "repository/jfr/stream.h"
#include "storage/error.h"

#include <errno.h>
#include <stdlib.h>

#define CERTAIN_MAX 10000
/* The last of the doubling waits for a query_id. After it, the delivery has failed. */
#define ID_WAIT_LONGEST (4 * FR_SECOND)

struct warehouse {
	struct carrier carrier;
	struct plan *plan;
	struct rows rows;
	struct http_reply reply;
	char *settings; /* NULL until the server is prepared */
	bool patterns_checked;
	struct names recordings;
	struct fr_bytes certain; /* by recording: the server has none of its later chunks */
};

/* A server may also answer a statement a moment before it lets go of its id. */
static int run_under_id(struct warehouse *warehouse, const struct fleet_table_about *table,
			struct clickhouse_call call)
{
	char *parameters =
		new_text("query_id=flightrec-%s-%s%s%s", warehouse->carrier.ledger.id, table->name,
			 *warehouse->settings ? "&" : "", warehouse->settings);
	int64_t wait = 10 * FR_MILLISECOND;
	int err;

	call.url = warehouse->plan->clickhouse[0];
	call.parameters = parameters;
	while ((err = clickhouse_run(&call, &warehouse->reply)) == -EALREADY &&
	       wait < ID_WAIT_LONGEST && !is_stopping()) {
		wait_until(fr_now() + wait);
		wait *= 2;
	}
	free(parameters);
	return err;
}

/* After a failure, discard() has it done again. */
static int prepare_server(struct warehouse *warehouse)
{
	char *const *urls = warehouse->plan->clickhouse;
	int err = 0;

	if (warehouse->settings)
		return 0;
	for (size_t i = 0; urls[i] && !err; i++)
		if ((err = schema_complete(urls[i], warehouse->plan->cluster, &warehouse->reply)) &&
		    i)
			fr_fail(err, "%s: %s", urls[i], frec_error());
	err = err ? err : server_settings(urls[0], &warehouse->settings, &warehouse->reply);
	for (size_t i = 0; i < FLEET_TABLES && !err; i++)
		err = run_under_id(warehouse, &fleet_tables[i],
				   (struct clickhouse_call){ .sql = "SELECT 1" });
	return err;
}

/* With the columns named, so that a table may have more of them. */
static int insert(struct warehouse *warehouse, const struct block *block)
{
	const struct fleet_column *columns = block->table->columns;
	struct fr_bytes sql = { 0 }, packed = { 0 };
	int err = prepare_server(warehouse);

	if (err)
		return err;
	put_format(&sql, "INSERT INTO " FLEET_DATABASE ".%s ", block->table->name);
	for (size_t i = 0; columns[i].name; i++)
		put_format(&sql, "%s%s", i ? ", " : "(", columns[i].name);
	put(&sql, ") FORMAT Native");
	put_char(&sql, '\0');
	block_pack(block, &packed);
	err = run_under_id(
		warehouse, block->table,
		(struct clickhouse_call){ .sql = (const char *)sql.data, .rows = &packed });
	fr_bytes_free(&sql);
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

/* Call it after each chunk, dump or recording, since each may add one day. */
static int spill_if_days_are_full(struct warehouse *warehouse)
{
	for (size_t i = 0; i < FLEET_TABLES; i++)
		if (warehouse->rows.blocks[i].day_count == BLOCK_DAYS_MAX)
			return spill(warehouse);
	return 0;
}

/* What max() gives for no rows depends on the server's version and its optimiser. */
#define NEXT_NUMBER "if(count() > 0, max(number) + 1, 0)"

static void put_question(struct fr_bytes *sql, const struct parcel *parcel, uint32_t time)
{
	for (unsigned i = 0; i <= FLEET_CHUNKS; i++) {
		const struct fleet_table_about *table = &fleet_tables[i];
		bool numbered = i == FLEET_EVENTS || i == FLEET_SAMPLES;

		put_format(sql,
			   "%sSELECT %u AS t, toUInt64(%s) AS n FROM " FLEET_DATABASE
			   ".%s WHERE chunk_time = toDateTime(%u) AND %s = ",
			   i ? " UNION ALL " : "", i, numbered ? NEXT_NUMBER : "count()",
			   table->name, time, table->columns[0].name);
		put_sql_string(sql, parcel->id);
	}
	put(sql, " FORMAT TabSeparated");
	put_char(sql, '\0');
}

static int ask_how_far(struct warehouse *warehouse, const struct parcel *parcel, uint32_t time,
		       struct resumption *resumption)
{
	struct fr_bytes sql = { 0 }, answer = { 0 };
	int err = prepare_server(warehouse);

	if (err)
		return err;
	put_question(&sql, parcel, time);
	err = clickhouse_run(&(struct clickhouse_call){ .url = warehouse->plan->clickhouse[0],
							.sql = (const char *)sql.data,
							.parameters = warehouse->settings,
							.receive = http_collect,
							.context = &answer },
			     &warehouse->reply);
	fr_bytes_free(&sql);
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
	int err, spilled = 0;

	if (parcel->is_dump) {
		rows_add_dump(&warehouse->rows, parcel);
		return spill_if_days_are_full(warehouse);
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
	/* A damaged chunk is passed over, but may have left rows. */
	if (!err || err == -EBADMSG)
		spilled = spill_if_days_are_full(warehouse);
	return spilled ? spilled : err;
}

static int describe(struct carrier *carrier, const struct fr_identity *identity,
		    enum fr_state state, int64_t end_ns, uint32_t version)
{
	struct warehouse *warehouse = (struct warehouse *)carrier;

	rows_add_recording(&warehouse->rows, identity, state, end_ns, version);
	return spill_if_days_are_full(warehouse);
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
	free(warehouse->settings);
	warehouse->settings = NULL;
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
	status = courier_run(plan, carrier);
	discard(carrier);
	s3_close(&s3);
	return status;
}
