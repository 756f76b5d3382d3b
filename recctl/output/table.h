/* recctl/output/table.h - rows of cells, as aligned text, CSV or JSON.
 *
 * Cells are given from left to right, and a row ends with its last column. Memory does not grow
 * with the rows: aligned text is measured a page at a time, and columns widen if they must.
 *
 * Threads: one.
 * Signals: not safe.
 */
#ifndef RECCTL_TABLE_H
#define RECCTL_TABLE_H

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

enum table_format {
	TABLE_ALIGNED, /* numbers to the right; null as - */
	TABLE_CSV,     /* a line of names first; text always quoted; null as nothing */
	TABLE_JSON,    /* one array, with an object for each row */
};

struct table;

/* There is at least one column. The names must outlive the table. */
struct table *table_open(FILE *stream, enum table_format format, const char *const *names,
			 size_t columns);
void table_close(struct table *table);

void table_null(struct table *table);
/* Any bytes. In CSV, what a spreadsheet would take for a formula gets a ' in front. */
void table_text(struct table *table, const char *text, size_t length);
void table_string(struct table *table, const char *text); /* NULL is null */
void table_integer(struct table *table, int64_t number);
void table_real(struct table *table, double number);

/* In human units when aligned, else as integers. */
void table_time(struct table *table, int64_t ns);
void table_duration(struct table *table, int64_t ns);
void table_size(struct table *table, uint64_t bytes);

#endif
