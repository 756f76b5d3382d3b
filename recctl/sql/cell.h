/* recctl/sql/cell.h - one value as SQL sees it.
 *
 * Threads: any.
 * Signals: not safe.
 */
#ifndef RECCTL_CELL_H
#define RECCTL_CELL_H

#include <stdbool.h>
#include <stdint.h>

/* In SQL's order. */
enum cell_kind {
	CELL_NULL,
	CELL_INTEGER,
	CELL_REAL, /* never NaN */
	CELL_TEXT,
};

struct cell {
	enum cell_kind kind;
	uint32_t length; /* of text, which may hold any bytes and is not terminated */
	union {
		int64_t integer;
		double real;
		const char *text;
	};
};

#define NULL_CELL ((struct cell){ .kind = CELL_NULL })

static inline struct cell integer_cell(int64_t integer)
{
	return (struct cell){ CELL_INTEGER, .integer = integer };
}

/* Null if `text` is. */
static inline struct cell text_cell(const char *text, uint64_t length)
{
	return (struct cell){ text ? CELL_TEXT : CELL_NULL, (uint32_t)length, .text = text };
}

#endif
