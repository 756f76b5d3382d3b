/* recctl/export/csv.c - events as rows of one CSV table.
 *
 * The line of names goes out before most of the source is read. So fields get columns of their own
 * only if --events names their types, as the first chunk with such an event declares them. The
 * column "fields" has all the others, as JSON.
 *
 * Threads: one.
 * Signals: not safe.
 */
#include "recctl/export/export.h"
#include "recctl/export/text.h"
#include "recctl/names.h"
#include "recctl/output/table.h"
#include "recctl/profile/naming.h"

#include <stdlib.h>

/* Spreadsheets and SQLite take no more than about twice as many. */
#define COLUMNS_MAX 1000

static const char *const leading[] = {
	"type", "start_ns", "duration_ns", "event_pid", "event_tid", "event_thread",
};
static const char *const trailing[] = { "fields", "event_stack" };

struct csv {
	struct export_job *job;
	struct table *table;
	struct names columns; /* each with its NUL; the fixed ones are first */
	const char **header;
	struct fr_jfr_value *values; /* by column, for the event in hand */
	struct fr_map places;	     /* a chunk's field -> its column + 1, or NO_COLUMN */
	struct fr_bytes text;
};

#define FIXED (FR_COUNT(leading) + FR_COUNT(trailing))
#define NO_COLUMN UINT64_MAX

static void add_column(struct csv *csv, const char *name)
{
	if (csv->columns.count < COLUMNS_MAX)
		names_number(&csv->columns, name, strlen(name) + 1);
}

static void add_fields(struct csv *csv, const struct fr_jfr_type *type)
{
	for (size_t i = 1 + type->timed; i < type->field_count; i++)
		if (!is_event_thread(&type->fields[i]) && !is_event_stack(&type->fields[i]))
			add_column(csv, type->fields[i].name);
}

/* Without a schema there are only the fixed columns. */
static void open_table(struct csv *csv, const struct fr_jfr_schema *schema)
{
	struct patterns *types = &csv->job->choice.types;
	size_t count = 0;

	for (size_t i = 0; i < FR_COUNT(leading); i++)
		add_column(csv, leading[i]);
	for (size_t i = 0; i < FR_COUNT(trailing); i++)
		add_column(csv, trailing[i]);
	for (size_t i = 0; schema && i < schema->type_count; i++)
		if (schema->types[i].is_event && patterns_match_type(types, schema->types[i].name))
			add_fields(csv, &schema->types[i]);

	csv->header = must(calloc(csv->columns.count, sizeof(*csv->header)));
	csv->values = must(calloc(csv->columns.count, sizeof(*csv->values)));
	for (size_t i = 0; i < FR_COUNT(leading); i++)
		csv->header[count++] = leading[i];
	for (size_t i = FIXED; i < csv->columns.count; i++)
		csv->header[count++] = names_text(&csv->columns, i).bytes;
	for (size_t i = 0; i < FR_COUNT(trailing); i++)
		csv->header[count++] = trailing[i];
	csv->table = table_open(csv->job->out, TABLE_CSV, csv->header, count);
}

static uint64_t place_of(struct csv *csv, const struct fr_jfr_field *field)
{
	uint64_t *place = must(fr_map_at(&csv->places, (uintptr_t)field));

	for (size_t i = FIXED; !*place && i < csv->columns.count; i++)
		if (!strcmp(names_text(&csv->columns, i).bytes, field->name))
			*place = i + 1;
	if (!*place)
		*place = NO_COLUMN;
	return *place;
}

static void add_text(struct csv *csv)
{
	if (csv->text.size)
		table_text(csv->table, (const char *)csv->text.data, csv->text.size);
	else
		table_null(csv->table);
	fr_bytes_clear(&csv->text);
}

static void add_number(struct csv *csv, bool known, int64_t number)
{
	if (known)
		table_integer(csv->table, number);
	else
		table_null(csv->table);
}

/* In a spreadsheet a Java class or a thread is of use by its name alone. */
static bool put_by_name(struct fr_bytes *out, struct fr_jfr_chunk *chunk, struct fr_jfr_value value)
{
	struct fr_jfr_string name;

	if (!strcmp(value.type->name, "java.lang.Class")) {
		name = fr_jfr_get_string(chunk, value, "name");
		if (name.length)
			put_java_type(out, name.bytes, name.length, false);
	} else if (!strcmp(value.type->name, "java.lang.Thread")) {
		name = thread_of(chunk, value).name;
		put_bytes(out, name.bytes, name.length);
	}
	return out->size;
}

/* Numbers are as in JSON, by way of it: it knows their units and signs. */
static void add_value(struct csv *csv, struct printer *printer, struct fr_jfr_value value)
{
	struct fr_jfr_value resolved = value;
	const char *json;

	fr_jfr_resolve(printer->chunk, &resolved);
	if (resolved.kind == FR_JFR_KIND_NULL ||
	    (resolved.kind == FR_JFR_KIND_STRING && !resolved.string.bytes)) {
		table_null(csv->table);
		return;
	}
	if (resolved.kind == FR_JFR_KIND_STRING) {
		table_text(csv->table, resolved.string.bytes, resolved.string.length);
		return;
	}
	if (resolved.kind == FR_JFR_KIND_STRUCT &&
	    put_by_name(&csv->text, printer->chunk, resolved)) {
		add_text(csv);
		return;
	}
	put_value_json(printer, &csv->text, value);
	if (resolved.kind > FR_JFR_KIND_DOUBLE || resolved.kind == FR_JFR_KIND_BOOLEAN) {
		add_text(csv);
		return;
	}
	put_char(&csv->text, '\0');
	json = (const char *)csv->text.data;
	if (resolved.kind >= FR_JFR_KIND_FLOAT)
		table_real(csv->table, strtod(json + (*json == '"'), NULL));
	else if (*json == '-')
		table_integer(csv->table, strtoll(json, NULL, 10));
	else
		table_unsigned(csv->table, strtoull(json, NULL, 10));
	fr_bytes_clear(&csv->text);
}

static void add_row(struct csv *csv, struct printer *printer, const struct fr_jfr_event *event,
		    const struct origin *origin)
{
	size_t others = 0;

	table_string(csv->table, event->type->name);
	table_integer(csv->table, event->start_ns);
	add_number(csv, event->type->timed, event->duration_ns);
	add_number(csv, origin->pid != 0, origin->pid);
	add_number(csv, origin->thread->tid != 0, origin->thread->tid);
	table_string(csv->table, *origin->thread->name ? origin->thread->name : NULL);

	for (size_t i = 0; i < printer->field_count; i++) {
		uint64_t place = place_of(csv, printer->fields[i].field);

		if (place == NO_COLUMN)
			printer->fields[others++] = printer->fields[i];
		else
			csv->values[place - 1] = printer->fields[i];
	}
	for (size_t i = FIXED; i < csv->columns.count; i++) {
		add_value(csv, printer, csv->values[i]);
		csv->values[i].kind = FR_JFR_KIND_NULL;
	}
	printer->field_count = others;
	if (others)
		put_fields_json(printer, &csv->text);
	add_text(csv);
	put_folded(&csv->text, origin->stack);
	add_text(csv);
}

static void add_chunk(void *context, struct fr_jfr_chunk *chunk)
{
	struct csv *csv = context;
	struct export_job *job = csv->job;
	size_t count = choose_events(&job->choice, chunk);
	struct origin origin;

	if (count && !csv->table)
		open_table(csv, &chunk->schema);
	for (size_t i = 0; i < count; i++) {
		struct fr_jfr_event event = chosen_event(&job->choice, chunk, i);

		if (export_take(job, &csv->text, &event, &origin))
			add_row(csv, &job->printer, &event, &origin);
	}
	fr_map_free(&csv->places);
}

int export_csv(struct export_job *job)
{
	struct csv csv = { .job = job };
	int status = export_chunks(job, false, add_chunk, &csv);

	if (!csv.table && has_result(status))
		open_table(&csv, NULL);
	if (csv.table)
		table_close(csv.table);
	names_free(&csv.columns);
	free((void *)csv.header);
	free(csv.values);
	fr_bytes_free(&csv.text);
	return status;
}
