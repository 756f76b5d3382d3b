/* recctl/output/table.h - rows of cells, as aligned text, CSV or JSON.
 *
 * Cells are given from left to right, and a row ends with its last column. Memory does not grow
 * with the rows: aligned text is measured a page at a time, and columns widen if they must.
 *
 * On a terminal, aligned text is made to fit: the widest columns of text are cut, never a number
 * or a time, and if that is not enough each row becomes a block with one line for each cell. Text
 * that must be cut first loses the packages and namespaces of its names.
 *
 * Threads: one.
 * Signals: not safe.
 */
#ifndef RECCTL_TABLE_H
#define RECCTL_TABLE_H

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

/* Nanoseconds from here on are a time, in 2001 or later, and no span. */
#define TIMES_FROM 1000000000000000000

enum table_format {
	TABLE_ALIGNED, /* numbers to the right; null as - */
	TABLE_CSV,     /* a line of names first; text always quoted; null as nothing */
	TABLE_JSON,    /* one array, with an object for each row */
};

struct table;

/* Reads the value of --format; NULL means aligned. Returns an exit status. */
int table_parse_format(const char *text, enum table_format *format);

/* A line above a table, in bold on a terminal. CSV and JSON have no place for one. */
void table_title(FILE *stream, enum table_format format, const char *text, ...)
	__attribute__((format(printf, 3, 4)));

/* Any text as one line, which on a terminal is folded at its spaces. */
void table_paragraph(FILE *stream, size_t indent, const char *text);

/* There is at least one column. The names must outlive the table. */
struct table *table_open(FILE *stream, enum table_format format, const char *const *names,
			 size_t columns);
void table_close(struct table *table);

/* When aligned, leaves out the columns that are null in every row, if all rows fit one page. */
void table_hide_empty_columns(struct table *table);

/* On a narrow terminal the column is left out so that text can be read. Those whose turn is 1 go
 * first, and with 0 it stays. */
void table_spare(struct table *table, size_t column, unsigned turn);

void table_null(struct table *table);
/* Any bytes. In CSV, what a spreadsheet would take for a formula gets a ' in front. */
void table_text(struct table *table, const char *text, size_t length);
void table_string(struct table *table, const char *text); /* NULL is null */
void table_amount(struct table *table, const char *text); /* to the right, and never cut */
void table_integer(struct table *table, int64_t number);
void table_unsigned(struct table *table, uint64_t number);
void table_real(struct table *table, double number);

/* In human units when aligned, else as plain numbers. */
void table_time(struct table *table, int64_t ns);
void table_duration(struct table *table, int64_t ns);
void table_size(struct table *table, uint64_t bytes);
void table_address(struct table *table, uint64_t address);
void table_percent(struct table *table, double fraction); /* 1 is 100% */

#endif
