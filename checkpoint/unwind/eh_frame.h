/* checkpoint/unwind/eh_frame.h - finds a function's entry (FDE) through .eh_frame_hdr, in a loaded
 * image or in a file. The tables may be garbage.
 *
 * Threads: any.
 * Signals: safe.
 */
#ifndef FR_EH_FRAME_H
#define FR_EH_FRAME_H

#include "checkpoint/unwind/cursor.h"

struct fr_tables {
	/* Up to `size` bytes at an address, valid until the next call. It may stop short of what is
	 * there, though not below FR_TABLES_VIEW_MIN. */
	struct fr_cursor (*view)(const struct fr_tables *tables, uint64_t address, uint64_t size);
	void *source;
	uint64_t hdr;	     /* 0 if there is none. */
	uint64_t start, end; /* For `view`, if it needs them. */
};

/* Enough for the fixed part of any entry. */
#define FR_TABLES_VIEW_MIN 128

struct fr_span {
	uint64_t address, size;
};

struct fr_fde {
	uint64_t start, size; /* Of the function. */
	struct fr_span common_program, program;
	uint64_t code_align, data_align;
	uint64_t return_column;
	uint8_t pointer_encoding;
	bool signal_frame;
};

bool fr_fde_find(const struct fr_tables *tables, uint64_t address, struct fr_fde *out);

/* Reads a pointer in one of the DW_EH_PE encodings. */
uint64_t fr_cursor_pointer(struct fr_cursor *cursor, uint8_t encoding);

/* The `view` of tables that are in memory, from `start` to `end`. */
struct fr_cursor fr_tables_view_memory(const struct fr_tables *tables, uint64_t address,
				       uint64_t size);

#endif
