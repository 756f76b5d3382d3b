/* recctl/sql/catalog.c - see catalog.h. */
#include "recctl/sql/catalog.h"

#include "recctl/output/put.h"

#include <ctype.h>
#include <stdlib.h>

/* Within SQLite's limit of 2000. */
#define COLUMNS_MAX 1900
/* Opening a chunk takes about as long as stepping over this many events. */
#define OPENING_COST 10000
/* Keeps sums in range, whatever an index claims. */
#define COUNT_MAX INT32_MAX

static const struct column common[] = {
	[COLUMN_START] = { .name = "start_ns", .form = FR_FORM_TIME },
	[COLUMN_DURATION] = { .name = "duration_ns", .form = FR_FORM_SPAN },
	[COLUMN_PID] = { .name = "event_pid", .form = FR_FORM_INTEGER },
	[COLUMN_THREAD] = { .name = "event_thread", .form = FR_FORM_THREAD },
	[COLUMN_STACK] = { .name = "event_stack", .form = FR_FORM_STACK },
	[COLUMN_TID] = { .name = "event_tid", .form = FR_FORM_INTEGER },
	[COLUMN_TYPE] = { .name = "type", .form = FR_FORM_TEXT },
	[COLUMN_FIELDS] = { .name = "fields", .form = FR_FORM_TEXT },
};

static const struct {
	enum fr_form form;
	const char *type;
} declarations[] = {
	{ FR_FORM_INTEGER, "INTEGER" },	   { FR_FORM_UNSIGNED, "UNSIGNED INTEGER" },
	{ FR_FORM_TIME, "TIME INTEGER" },  { FR_FORM_SPAN, "DURATION INTEGER" },
	{ FR_FORM_BYTES, "SIZE INTEGER" }, { FR_FORM_ADDRESS, "ADDRESS INTEGER" },
	{ FR_FORM_REAL, "REAL" },	   { FR_FORM_FRACTION, "FRACTION REAL" },
	{ FR_FORM_TEXT, "TEXT" },	   { FR_FORM_THREAD, "TEXT" },
	{ FR_FORM_STACK, "STACK TEXT" },
};

const char *declared_type(enum fr_form form)
{
	for (size_t i = 0; i < FR_COUNT(declarations); i++)
		if (declarations[i].form == form)
			return declarations[i].type;
	return "BLOB"; /* no affinity */
}

enum fr_form form_declared_as(const char *type)
{
	for (size_t i = 0; i < FR_COUNT(declarations); i++)
		if (!strcmp(declarations[i].type, type))
			return declarations[i].form;
	return FORM_MIXED;
}

static char *variant(const char *name, unsigned number)
{
	/* SQLite keeps the tables that begin like this to itself. */
	return new_text("%s%s%s%.0u", !*name || !strncasecmp(name, "sqlite_", 7) ? "_" : "", name,
			number > 1 ? "_" : "", number > 1 ? number : 0);
}

static bool claim(struct names *taken, const char *name)
{
	char *lower = must(strdup(name));
	size_t before = taken->count;

	for (char *at = lower; *at; at++)
		*at = (char)(isascii(*at) ? tolower(*at) : *at);
	names_number(taken, lower, strlen(lower));
	free(lower);
	return taken->count > before;
}

const struct column *catalog_column(const struct event_table *table, const char *name)
{
	for (size_t i = 0; table && i < table->column_count; i++)
		if (!strcasecmp(table->columns[i].name, name))
			return &table->columns[i];
	return NULL;
}

static void add_column(struct event_table *table, const char *name, const char *field,
		       enum fr_form form)
{
	char *unique = *name ? must(strdup(name)) : variant(name, 1);

	for (unsigned number = 2; catalog_column(table, unique); number++) {
		free(unique);
		unique = variant(name, number);
	}
	table->columns = grown(table->columns, table->column_count, sizeof(*table->columns));
	table->columns[table->column_count++] = (struct column){
		.name = unique, .field = field ? must(strdup(field)) : NULL, .form = form
	};
}

struct column *catalog_add_hidden(struct event_table *table, const char *name, enum fr_form form)
{
	if (catalog_column(table, name) || table->column_count >= COLUMNS_MAX)
		return NULL;
	add_column(table, name, NULL, form);
	return &table->columns[table->column_count - 1];
}

static struct event_table *add_table(struct catalog *catalog, const char *type)
{
	struct event_table *table = must(calloc(1, sizeof(*table)));
	unsigned number = 0;

	do {
		free(table->name);
		table->name = variant(type ? type : "events", ++number);
	} while (!claim(&catalog->taken, table->name));
	table->type = type ? must(strdup(type)) : NULL;
	for (size_t i = 0; i < (type ? COMMON_COLUMNS : FR_COUNT(common)); i++)
		add_column(table, common[i].name, NULL, common[i].form);
	catalog->tables = grown(catalog->tables, catalog->table_count, sizeof(void *));
	catalog->tables[catalog->table_count++] = table;
	return table;
}

void catalog_open(struct catalog *catalog, const struct scope *scope, const struct range *range,
		  const struct style *style)
{
	static const char *const others[] = { "recordings", "chunks", "chunk_events", "dumps",
					      "frames" };
	struct style naming = *style;

	*catalog = (struct catalog){ .shelf.scope = scope, .range = *range };
	naming.threads = NULL; /* A view says that in its SQL. */
	catalog->namer.stacks = stacks_open(&naming);
	catalog->namer.filters = style_filters(&naming);
	catalog->namer.by_thread = catalog->namer.filters || (style->bits & STYLE_THREAD);
	for (size_t i = 0; i < FR_COUNT(others); i++)
		claim(&catalog->taken, others[i]);
	add_table(catalog, NULL);
}

void catalog_close(struct catalog *catalog)
{
	for (size_t i = 0; i < catalog->table_count; i++) {
		struct event_table *table = catalog->tables[i];

		for (size_t j = 0; j < table->column_count; j++) {
			free(table->columns[j].name);
			free(table->columns[j].field);
		}
		free(table->columns);
		free(table->holdings);
		free(table->name);
		free(table->type);
		free(table);
	}
	free(catalog->tables);
	free(catalog->chunks);
	names_free(&catalog->types);
	names_free(&catalog->taken);
	names_free(&catalog->outlines);
	stacks_close(catalog->namer.stacks);
	shelf_close(&catalog->shelf);
}

static int common_column(const char *field, enum fr_form form)
{
	if (form == FR_FORM_START || form == FR_FORM_DURATION)
		return form == FR_FORM_START ? COLUMN_START : COLUMN_DURATION;
	if (form == FR_FORM_THREAD &&
	    (!strcmp(field, "eventThread") || !strcmp(field, "sampledThread")))
		return COLUMN_THREAD;
	return form == FR_FORM_STACK && !strcmp(field, "stackTrace") ? COLUMN_STACK : -1;
}

int catalog_bind(const struct event_table *table, const char *field, enum fr_form form, bool *bound)
{
	int column = common_column(field, form);

	if (column >= 0 && bound[column])
		column = -1;
	for (size_t i = COMMON_COLUMNS; table->type && i < table->column_count && column < 0; i++)
		if (!bound[i] && table->columns[i].field && !strcmp(table->columns[i].field, field))
			column = (int)i;
	if (column >= 0)
		bound[column] = true;
	return column;
}

static bool is_whole_number(enum fr_form form)
{
	return strchr("iuTDBA", (int)form);
}

static void add_field(struct event_table *table, const char *field, enum fr_form form, bool *bound)
{
	int column = catalog_bind(table, field, form, bound);

	table->timed |= column == COLUMN_DURATION;
	if (column < 0 && table->column_count < COLUMNS_MAX) {
		bound[table->column_count] = true;
		add_column(table, field, field, form);
	} else if (column >= COMMON_COLUMNS && table->columns[column].form != form) {
		enum fr_form *known = &table->columns[column].form;

		*known = is_whole_number(*known) && is_whole_number(form) ? FR_FORM_INTEGER
									  : FORM_MIXED;
	}
}

void catalog_add_outline(struct catalog *catalog, const char *bytes, size_t size)
{
	size_t known = catalog->outlines.count;
	const char *at = bytes, *end;

	if (!size || bytes[size - 1] || names_number(&catalog->outlines, bytes, size) < known)
		return;
	for (end = bytes + size; at < end; at += at < end) {
		size_t number = 1 + names_number(&catalog->types, at, strlen(at));
		struct event_table *table = number < catalog->table_count ? catalog->tables[number]
									  : add_table(catalog, at);
		bool bound[COLUMNS_MAX] = { 0 };

		for (at += strlen(at) + 1; at < end && *at; at += strlen(at) + 1)
			add_field(table, at + 1, (enum fr_form)at[0], bound);
	}
}

struct event_table *catalog_table(const struct catalog *catalog, const char *type, size_t length)
{
	for (size_t i = 0; i < catalog->types.count; i++) {
		struct fr_jfr_string name = names_text(&catalog->types, i);

		if (name.length == length && !memcmp(name.bytes, type, length))
			return catalog->tables[i + 1];
	}
	return NULL;
}

static int64_t plausible(int64_t count)
{
	return FR_MIN(FR_MAX(count, 0), COUNT_MAX);
}

void catalog_add_chunk(struct catalog *catalog, int64_t start_ns, int64_t end_ns, int64_t events,
		       int64_t pid)
{
	size_t number = catalog->shelf.count - 1;

	catalog->chunks = grown(catalog->chunks, number, sizeof(*catalog->chunks));
	catalog->chunks[number] =
		(struct catalog_chunk){ start_ns, end_ns, plausible(events) + OPENING_COST, pid };
}

static void hold(struct catalog *catalog, struct event_table *table, int64_t count, int64_t longest)
{
	size_t chunk = catalog->shelf.count - 1, held = table->holding_count;

	table->rows += plausible(count);
	if (held && table->holdings[held - 1].chunk == chunk) {
		table->holdings[held - 1].longest =
			FR_MAX(table->holdings[held - 1].longest, longest);
		return;
	}
	table->holdings = grown(table->holdings, held, sizeof(*table->holdings));
	table->holdings[table->holding_count++] = (struct holding){ chunk, longest };
	table->scan_cost += catalog->chunks[chunk].cost;
}

void catalog_add_events(struct catalog *catalog, const char *type, int64_t count, int64_t longest)
{
	struct event_table *table = catalog_table(catalog, type, strlen(type));

	if (table && !table->timed)
		longest = -1;
	if (table)
		hold(catalog, table, count, longest);
	hold(catalog, catalog->tables[0], count, longest);
}
