/* recctl/sql/scan.c - see scan.h. */
#include "recctl/sql/scan.h"

#include "recctl/output/terminal.h"
#include "recctl/recording.h"
#include "recctl/report.h"
#include "recctl/sql/api.h"

#include <stdlib.h>

#define NO_FIELD SIZE_MAX
#define WINDOW 32 /* of fr_jfr_continuations() */

/* How one of the chunk's types maps to the table. */
struct binding {
	bool known;
	bool wanted;
	bool timeless;	 /* it describes the chunk, so --since and --until do not apply */
	size_t *fields;	 /* by column */
	bool *is_varint; /* by field */
	size_t name_length;
};

struct scan {
	struct catalog *catalog;
	const struct event_table *table;
	const struct event_table *only;
	struct bounds bounds;
	size_t next_holding;
	int64_t cost;

	struct fr_jfr_chunk *chunk;
	size_t number;
	struct binding *bindings; /* by type index */
	struct values values;
	struct fr_jfr_cursor events;

	struct fr_jfr_event event;
	const struct binding *binding;
	size_t located; /* the last field whose start is known */
	const uint8_t *starts[FR_JFR_FIELDS_MAX + 1];
};

struct scan *scan_open(struct catalog *catalog, const struct event_table *table)
{
	struct scan *scan = must(calloc(1, sizeof(*scan)));

	scan->catalog = catalog;
	scan->table = table;
	scan->values.namer = &catalog->namer;
	return scan;
}

static void leave_chunk(struct scan *scan)
{
	if (!scan->chunk)
		return;
	for (size_t i = 0; i < scan->chunk->schema.type_count; i++) {
		free(scan->bindings[i].fields);
		free(scan->bindings[i].is_varint);
	}
	free(scan->bindings);
	values_enter(&scan->values, NULL);
	shelf_return(&scan->catalog->shelf, scan->chunk);
	scan->chunk = NULL;
}

void scan_close(struct scan *scan)
{
	leave_chunk(scan);
	values_free(&scan->values);
	free(scan);
}

void scan_restart(struct scan *scan, const struct event_table *only, const struct bounds *bounds)
{
	leave_chunk(scan);
	scan->only = only;
	scan->bounds = *bounds;
	scan->next_holding = 0;
}

static bool may_hold(const struct scan *scan, const struct holding *holding)
{
	const struct catalog_chunk *chunk = &scan->catalog->chunks[holding->chunk];
	const struct bounds *bounds = &scan->bounds;

	return chunk->end_ns >= bounds->earliest && chunk->start_ns <= bounds->latest &&
	       (!bounds->timed || holding->longest >= FR_MAX(bounds->shortest, 0));
}

static bool enter_next_chunk(struct scan *scan)
{
	struct catalog *catalog = scan->catalog;

	leave_chunk(scan);
	while (!scan->chunk && scan->only && scan->next_holding < scan->only->holding_count) {
		const struct holding *holding = &scan->only->holdings[scan->next_holding++];

		if (!may_hold(scan, holding))
			continue;
		catalog->done = scan->next_holding - 1;
		catalog->total = scan->only->holding_count;
		if (catalog->progress)
			progress_show(catalog->done, catalog->total);
		scan->number = holding->chunk;
		scan->cost += catalog->chunks[scan->number].cost;
		scan->chunk = shelf_borrow(&catalog->shelf, scan->number);
	}
	if (!scan->chunk)
		return false;
	scan->bindings = must(calloc(scan->chunk->schema.type_count + 1, sizeof(*scan->bindings)));
	scan->events = fr_jfr_events(scan->chunk);
	values_enter(&scan->values, scan->chunk);
	return true;
}

static void bind(const struct scan *scan, const struct fr_jfr_type *type, struct binding *binding)
{
	const struct event_table *table = scan->table;
	bool *bound;

	binding->known = true;
	binding->wanted = (!scan->only->type || !strcmp(type->name, scan->only->type)) &&
			  (type->timed || !scan->bounds.timed);
	if (!binding->wanted)
		return;
	binding->timeless = describes_chunk(type);
	binding->fields = must(calloc(table->column_count, sizeof(size_t)));
	binding->is_varint = must(calloc(type->field_count, sizeof(bool)));
	binding->name_length = strlen(type->name);
	bound = must(calloc(table->column_count, sizeof(*bound)));
	for (size_t i = 0; i < table->column_count; i++)
		binding->fields[i] = NO_FIELD;
	for (size_t i = 0; i < type->field_count; i++) {
		int column = catalog_bind(table, type->fields[i].name, fr_form_of(type, i), bound);

		if (column >= 0)
			binding->fields[column] = i;
		binding->is_varint[i] =
			!type->fields[i].array && fr_jfr_is_varint(&type->fields[i]);
	}
	free(bound);
}

/* The event's field at `index`, whose start must be known. */
static inline struct fr_jfr_items field_at(const struct scan *scan, size_t index)
{
	const struct fr_jfr_cursor *body = &scan->event.body;

	return (struct fr_jfr_items){ { scan->starts[index], body->end, body->readable, false },
				      scan->event.type->fields + index,
				      1,
				      false };
}

/* Steps over the varints within a window, whose ends are all found at once: one by one, each
 * would wait for the load of the one before. Returns the field that it has come to. */
static inline size_t skip_varints(struct scan *scan, size_t field, size_t index)
{
	const uint8_t *base = scan->starts[field], *end = scan->event.body.end, *at = base;
	const bool *is_varint = scan->binding->is_varint;

	if (scan->event.body.readable - base < WINDOW)
		return field;
	for (uint32_t stops = ~(uint32_t)fr_jfr_continuations(base);
	     stops && field < index && is_varint[field]; stops &= stops - 1) {
		const uint8_t *next = base + __builtin_ctz(stops) + 1;

		if (next - at > FR_JFR_VARINT_MAX || next > end)
			break;
		scan->starts[++field] = at = next;
	}
	return field;
}

/* Finds where the fields up to `index` start. After damage they start at the event's end. */
static inline void locate(struct scan *scan, size_t index)
{
	while (scan->located < index) {
		struct fr_jfr_value value;
		struct fr_jfr_items items;

		scan->located = skip_varints(scan, scan->located, index);
		if (scan->located == index)
			return;
		items = field_at(scan, scan->located);
		scan->starts[++scan->located] = fr_jfr_next(scan->chunk, &items, &value)
							? items.in.at
							: scan->event.body.end;
	}
}

/* Null if the type has no such field, or the event is damaged. */
static void read_field(struct scan *scan, size_t column, struct fr_jfr_value *value)
{
	size_t index = scan->binding->fields[column];
	struct fr_jfr_items items;

	if (index != NO_FIELD) {
		locate(scan, index);
		items = field_at(scan, index);
		if (fr_jfr_next(scan->chunk, &items, value))
			return;
	}
	*value = (struct fr_jfr_value){ .kind = FR_JFR_KIND_NULL };
}

static struct cell stack_cell(struct scan *scan, bool *chosen)
{
	struct fr_jfr_value stack, thread;

	read_field(scan, COLUMN_STACK, &stack);
	read_field(scan, COLUMN_THREAD, &thread);
	return values_stack(&scan->values, &stack, &thread, chosen);
}

static inline bool admit(struct scan *scan)
{
	const struct fr_jfr_event *event = &scan->event;
	struct binding *binding = &scan->bindings[event->type->index];
	bool chosen = true;

	if (!binding->known)
		bind(scan, event->type, binding);
	if (!binding->wanted || event->start_ns < scan->bounds.earliest ||
	    event->start_ns > scan->bounds.latest || event->duration_ns < scan->bounds.shortest)
		return false;
	if (!range_holds(&scan->catalog->range, event->start_ns, event->duration_ns) &&
	    !binding->timeless)
		return false;
	scan->binding = binding;
	scan->located = 0;
	scan->starts[0] = event->body.at;
	if (scan->catalog->namer.filters && !scan->catalog->unfiltered)
		stack_cell(scan, &chosen);
	return chosen;
}

bool scan_next(struct scan *scan)
{
	do {
		while (scan->chunk && fr_jfr_next_event(scan->chunk, &scan->events, &scan->event))
			if (admit(scan))
				return true;
	} while (enter_next_chunk(scan));
	return false;
}

static struct cell id_cell(int64_t id)
{
	return id ? integer_cell(id) : NULL_CELL;
}

static struct cell formula_cell(struct scan *scan, struct formula *formula)
{
	sqlite3_stmt *row = formula->statement;
	const char *text;

	scan->catalog->mirrored = scan;
	formula->failed = formula->failed || sqlite3_step(row) != SQLITE_ROW;
	scan->catalog->mirrored = NULL;
	if (formula->failed)
		return NULL_CELL;
	switch (sqlite3_column_type(row, 0)) {
	case SQLITE_INTEGER:
		return integer_cell(sqlite3_column_int64(row, 0));
	case SQLITE_FLOAT:
		return (struct cell){ CELL_REAL, .real = sqlite3_column_double(row, 0) };
	case SQLITE_TEXT:
		text = (const char *)sqlite3_column_text(row, 0);
		return text_cell(text, (size_t)sqlite3_column_bytes(row, 0));
	default:
		formula->failed =
			sqlite3_column_type(row, 0) == SQLITE_BLOB; /* No cell holds one. */
		return NULL_CELL;
	}
}

struct cell scan_cell(struct scan *scan, size_t column)
{
	const struct fr_jfr_event *event = &scan->event;
	struct fr_jfr_value value;
	struct who who;
	bool chosen;

	if (scan->table->columns[column].formula)
		return formula_cell(scan, scan->table->columns[column].formula);
	if (scan->table->columns[column].bucket_ns)
		return bucket_of(scan->table->columns[column].bucket_ns, event->start_ns);
	if (column >= COMMON_COLUMNS && scan->table->type) {
		read_field(scan, column, &value);
		return values_cell(&scan->values, &value);
	}
	switch (column) {
	case COLUMN_START:
		return integer_cell(event->start_ns);
	case COLUMN_DURATION:
		return event->type->timed ? integer_cell(event->duration_ns) : NULL_CELL;
	case COLUMN_STACK:
		return stack_cell(scan, &chosen);
	case COLUMN_TYPE:
		return text_cell(event->type->name, scan->binding->name_length);
	case COLUMN_FIELDS:
		return values_object(&scan->values, fr_jfr_event_value(event).items,
				     scan->binding->fields, COMMON_COLUMNS);
	default:
		read_field(scan, COLUMN_THREAD, &value);
		who = values_thread(&scan->values, &value);
	}
	if (column == COLUMN_PID)
		return id_cell(who.pid ? who.pid : scan->catalog->chunks[scan->number].pid);
	return column == COLUMN_TID ? id_cell(who.tid) : who.name;
}

bool scan_token(struct scan *scan, size_t column, uint64_t *token)
{
	const struct fr_jfr_type *type = scan->event.type;
	bool of_thread = column == COLUMN_PID || column == COLUMN_TID;
	size_t index = scan->binding->fields[of_thread ? COLUMN_THREAD : column];
	const struct formula *formula = scan->table->columns[column].formula;
	struct fr_jfr_cursor in;

	if (formula)
		return formula->source >= 0 && scan_token(scan, (size_t)formula->source, token);
	if (scan->table->columns[column].bucket_ns) {
		*token = (uint64_t)(scan->event.start_ns / scan->table->columns[column].bucket_ns);
		return scan->event.start_ns >= 0;
	}
	*token = type->index;
	if (!scan->table->type && column >= COMMON_COLUMNS)
		return column == COLUMN_TYPE;
	if (index == NO_FIELD || (column == COLUMN_STACK && scan->catalog->namer.by_thread))
		return false;
	locate(scan, index);
	in = field_at(scan, index).in;
	if (!scan->binding->is_varint[index] &&
	    (type->fields[index].type->kind != FR_JFR_KIND_STRING || type->fields[index].array ||
	     fr_jfr_take_byte(&in) != FR_JFR_POOLED))
		return false;
	/* The same bits may mean something else in another type. */
	*token = fr_jfr_take_small(&in);
	if (in.failed || *token > UINT64_MAX / FR_JFR_TYPES_MAX)
		return false;
	*token = *token * FR_JFR_TYPES_MAX + type->index;
	return true;
}

int64_t scan_rowid(const struct scan *scan)
{
	return (int64_t)(scan->number << 32) | (scan->event.body.at - scan->chunk->data);
}

int64_t scan_take_cost(struct scan *scan)
{
	int64_t cost = scan->cost;

	scan->cost = 0;
	return cost;
}
