/* recctl/views/sheet.h - the table of a view: its columns are declared once for every format.
 *
 * Threads: one.
 * Signals: not safe.
 */
#ifndef RECCTL_SHEET_H
#define RECCTL_SHEET_H

#include "recctl/output/table.h"
#include "recctl/profile/profile.h"
#include "storage/memory.h"

#include <math.h>

#define SHEET_COLUMNS_MAX 12

enum entry_type {
	AS_TEXT,
	AS_COUNT,
	AS_REAL,
	AS_SPAN,
	AS_SIZE,
	AS_GROWTH, /* a size with a sign */
	AS_SHARE,
	AS_ADDRESS,
	AS_TIME,
};

struct heading {
	const char *name;  /* in CSV and JSON; NULL leaves the column out of them */
	const char *title; /* when aligned; likewise */
	enum entry_type type;
	unsigned spare; /* as for table_spare() */
};

/* A null is a NULL, a NAN or the address 0. */
union entry {
	const char *text;
	double number;
	uint64_t address;
	int64_t time_ns;
};

/* Set the first three. An aligned sheet leaves out the columns that have only nulls. */
struct sheet {
	enum table_format format;
	const struct heading *headings;
	size_t columns;
	struct fr_bytes cells;
};

/* A cell for each column. Text is copied. */
void sheet_add(struct sheet *sheet, const union entry *cells);

/* Writes it to standard output, and frees it. Without rows, an aligned one writes nothing. */
void sheet_print(struct sheet *sheet);

/* Says, below an aligned table, that --top has left rows out. */
void sheet_note_rest(enum table_format format, size_t shown, size_t rows);

/* For titles. Each text lasts until eight more have been made. */
const char *spell_amount(enum profile_unit unit, double amount);
const char *spell_span(double ns);
const char *spell_time(int64_t ns);
const char *spell_count(uint64_t count, const char *noun);

#endif
