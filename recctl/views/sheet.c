/* recctl/views/sheet.c - see sheet.h. */
#include "recctl/views/sheet.h"

#include "recctl/output/human.h"

#include <stdlib.h>

#define SPELLED_MAX 64

void sheet_add(struct sheet *sheet, const union entry *cells)
{
	for (size_t i = 0; i < sheet->columns; i++) {
		union entry cell = cells[i];

		if (sheet->headings[i].type == AS_TEXT && cell.text)
			cell.text = must(strdup(cell.text));
		put_bytes(&sheet->cells, &cell, sizeof(cell));
	}
}

static bool is_null(enum entry_type type, union entry cell)
{
	if (type == AS_TEXT || type == AS_TIME)
		return type == AS_TEXT && !cell.text;
	return type == AS_ADDRESS ? !cell.address : !isfinite(cell.number);
}

static int64_t whole(double number)
{
	return llround(fmax(fmin(number, 0x1p62), -0x1p62));
}

static void print_cell(struct table *table, bool aligned, enum entry_type type, union entry cell)
{
	char text[SPELLED_MAX];

	if (is_null(type, cell)) {
		table_null(table);
	} else if (type == AS_TEXT) {
		table_string(table, cell.text);
	} else if (type == AS_ADDRESS) {
		table_address(table, cell.address);
	} else if (type == AS_TIME) {
		table_time(table, cell.time_ns);
	} else if (type == AS_SHARE) {
		table_percent(table, cell.number);
	} else if (type == AS_REAL) {
		table_real(table, aligned ? round(cell.number * 100) / 100 : cell.number);
	} else if (type == AS_SPAN) {
		table_duration(table, whole(cell.number));
	} else if (type == AS_SIZE) {
		table_size(table, (uint64_t)whole(cell.number));
	} else if (type == AS_GROWTH && aligned && whole(cell.number)) {
		snprintf(text, sizeof(text), "%c%s", cell.number < 0 ? '-' : '+',
			 spell_amount(UNIT_BYTES, fabs(cell.number)));
		table_string(table, text);
	} else {
		table_integer(table, whole(cell.number));
	}
}

void sheet_print(struct sheet *sheet)
{
	const union entry *cells = (const union entry *)sheet->cells.data;
	size_t count = sheet->cells.size / sizeof(*cells), columns = 0;
	bool aligned = sheet->format == TABLE_ALIGNED, shown[SHEET_COLUMNS_MAX];
	const char *names[SHEET_COLUMNS_MAX];
	struct table *table;

	for (size_t i = 0; i < sheet->columns; i++) {
		const struct heading *heading = &sheet->headings[i];

		shown[i] = !aligned;
		for (size_t at = i; at < count; at += sheet->columns)
			shown[i] |= !is_null(heading->type, cells[at]);
		names[columns] = aligned ? heading->title : heading->name;
		shown[i] &= names[columns] != NULL;
		columns += shown[i];
	}
	table = columns ? table_open(stdout, sheet->format, names, columns) : NULL;
	for (size_t i = 0, column = 0; i < sheet->columns; i++)
		if (shown[i])
			table_spare(table, column++, sheet->headings[i].spare);
	for (size_t at = 0; at < count; at += sheet->columns) {
		for (size_t i = 0; i < sheet->columns; i++) {
			if (shown[i])
				print_cell(table, aligned, sheet->headings[i].type, cells[at + i]);
			if (sheet->headings[i].type == AS_TEXT)
				free((void *)cells[at + i].text);
		}
	}
	if (table)
		table_close(table);
	fr_bytes_free(&sheet->cells);
}

void sheet_note_rest(enum table_format format, size_t shown, size_t rows)
{
	if (format == TABLE_ALIGNED && shown < rows)
		printf("and %zu more; --top 0 shows all\n", rows - shown);
}

static const char *keep(struct fr_bytes *text)
{
	static char rooms[8][SPELLED_MAX];
	static size_t next;
	char *room = rooms[next++ % FR_COUNT(rooms)];

	snprintf(room, SPELLED_MAX, "%.*s", (int)text->size, text->data);
	fr_bytes_free(text);
	return room;
}

const char *spell_amount(enum profile_unit unit, double amount)
{
	struct fr_bytes text = { 0 };

	if (unit == UNIT_NANOSECONDS)
		put_duration(&text, whole(amount));
	else if (unit == UNIT_BYTES)
		put_size(&text, (uint64_t)whole(amount));
	else
		put_signed(&text, whole(amount));
	return keep(&text);
}

const char *spell_span(double ns)
{
	return spell_amount(UNIT_NANOSECONDS, ns);
}

const char *spell_time(int64_t ns)
{
	struct fr_bytes text = { 0 };

	put_time(&text, ns);
	text.size -= 3; /* Milliseconds are enough. */
	return keep(&text);
}

const char *spell_count(uint64_t count, const char *noun)
{
	struct fr_bytes text = { 0 };

	put_count(&text, count, noun);
	return keep(&text);
}
