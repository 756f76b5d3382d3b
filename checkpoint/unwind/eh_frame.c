/* checkpoint/unwind/eh_frame.c - see eh_frame.h. The format is the Linux Standard Base's. */
#include "checkpoint/unwind/eh_frame.h"

#include "storage/memory.h"

enum {
	PE_ABSPTR = 0x00,
	PE_ULEB128 = 0x01,
	PE_UDATA2 = 0x02,
	PE_UDATA4 = 0x03,
	PE_UDATA8 = 0x04,
	PE_SLEB128 = 0x09,
	PE_SDATA2 = 0x0a,
	PE_SDATA4 = 0x0b,
	PE_SDATA8 = 0x0c,
	PE_FORMAT = 0x0f,
	PE_PCREL = 0x10,
	PE_DATAREL = 0x30,
};

struct fr_cursor fr_tables_view_memory(const struct fr_tables *tables, uint64_t address,
				       uint64_t size)
{
	if (address < tables->start || address >= tables->end)
		return (struct fr_cursor){ .at = (const uint8_t *)"", .failed = true };
	return (struct fr_cursor){ (const uint8_t *)address, FR_MIN(size, tables->end - address),
				   address, false };
}

uint64_t fr_cursor_pointer(struct fr_cursor *cursor, uint8_t encoding)
{
	uint64_t base = encoding & PE_PCREL ? cursor->address : 0;

	switch (encoding & ~PE_PCREL) {
	case PE_ABSPTR:
	case PE_UDATA8:
	case PE_SDATA8:
		return base + fr_cursor_unsigned(cursor, 8);
	case PE_ULEB128:
		return base + fr_cursor_uleb(cursor);
	case PE_SLEB128:
		return base + fr_cursor_sleb(cursor);
	case PE_UDATA2:
		return base + fr_cursor_unsigned(cursor, 2);
	case PE_SDATA2:
		return base + fr_cursor_signed(cursor, 2);
	case PE_UDATA4:
		return base + fr_cursor_unsigned(cursor, 4);
	case PE_SDATA4:
		return base + fr_cursor_signed(cursor, 4);
	default:
		cursor->failed = true;
		return 0;
	}
}

/* One half of a row of the search table: a function's start, or its FDE's address. */
static uint64_t table_cell(const struct fr_tables *tables, uint64_t address)
{
	struct fr_cursor cursor = tables->view(tables, address, 4);
	uint64_t offset = fr_cursor_signed(&cursor, 4);

	return cursor.failed ? UINT64_MAX : tables->hdr + offset;
}

/* Where the FDE of the last function that starts at or before the address is; 0 if nowhere. */
static uint64_t search(const struct fr_tables *tables, uint64_t address)
{
	struct fr_cursor cursor = tables->view(tables, tables->hdr, FR_TABLES_VIEW_MIN);
	uint8_t version = fr_cursor_byte(&cursor);
	uint8_t frame_encoding = fr_cursor_byte(&cursor);
	uint8_t count_encoding = fr_cursor_byte(&cursor);
	uint8_t table_encoding = fr_cursor_byte(&cursor);
	uint64_t low = 0, high;

	fr_cursor_pointer(&cursor, frame_encoding);
	high = fr_cursor_pointer(&cursor, count_encoding);
	/* Every linker writes this encoding, and libgcc searches no other. */
	if (cursor.failed || version != 1 || table_encoding != (PE_DATAREL | PE_SDATA4))
		return 0;
	while (low < high) {
		uint64_t middle = low + (high - low) / 2;

		if (table_cell(tables, cursor.address + 8 * middle) <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low ? table_cell(tables, cursor.address + 8 * low - 4) : 0;
}

/* A cursor behind the length of a CIE or FDE, and where that entry ends. */
static struct fr_cursor open_entry(const struct fr_tables *tables, uint64_t address, uint64_t *end)
{
	struct fr_cursor cursor = tables->view(tables, address, FR_TABLES_VIEW_MIN);
	uint64_t length = fr_cursor_unsigned(&cursor, 4);

	/* That would announce a 64-bit length, which no linker indexes. */
	cursor.failed |= length == UINT32_MAX;
	cursor.left = FR_MIN(cursor.left, length);
	*end = cursor.address + length;
	return cursor;
}

static bool rest_of_entry(const struct fr_cursor *cursor, uint64_t skip, uint64_t end,
			  struct fr_span *out)
{
	*out = (struct fr_span){ cursor->address + skip, end - cursor->address - skip };
	return !cursor->failed && skip <= end - cursor->address;
}

static void read_augmentation(struct fr_cursor letters, struct fr_cursor *data, struct fr_fde *fde)
{
	for (;;) {
		switch (fr_cursor_byte(&letters)) {
		case 'R':
			fde->pointer_encoding = fr_cursor_byte(data);
			break;
		case 'P':
			fr_cursor_pointer(data, fr_cursor_byte(data) & PE_FORMAT);
			break;
		case 'L':
			fr_cursor_byte(data);
			break;
		case 'S':
			fde->signal_frame = true;
			break;
		case 'B': /* AArch64's second signing key */
		case 'G': /* and its tagged stacks. */
			break;
		default:
			return;
		}
	}
}

static bool read_cie(const struct fr_tables *tables, uint64_t address, struct fr_fde *fde,
		     bool *augmented)
{
	uint64_t end, extra = 0;
	struct fr_cursor cursor = open_entry(tables, address, &end), letters, data;
	uint64_t id = fr_cursor_unsigned(&cursor, 4);
	uint8_t version = fr_cursor_byte(&cursor), first;

	letters = cursor;
	first = fr_cursor_byte(&letters);
	*augmented = first == 'z';
	if (id || (version != 1 && version != 3) || (first && !*augmented))
		return false;
	while (fr_cursor_byte(&cursor))
		;
	fde->code_align = fr_cursor_uleb(&cursor);
	fde->data_align = fr_cursor_sleb(&cursor);
	fde->return_column = version == 1 ? fr_cursor_byte(&cursor) : fr_cursor_uleb(&cursor);
	if (*augmented) {
		extra = fr_cursor_uleb(&cursor);
		data = cursor;
		read_augmentation(letters, &data, fde);
		cursor.failed |= data.failed;
	}
	return rest_of_entry(&cursor, extra, end, &fde->common_program);
}

bool fr_fde_find(const struct fr_tables *tables, uint64_t address, struct fr_fde *out)
{
	uint64_t entry = tables->hdr ? search(tables, address) : 0, end, back, extra;
	struct fr_cursor cursor;
	bool augmented;

	if (!entry)
		return false;
	*out = (struct fr_fde){ .pointer_encoding = PE_ABSPTR };
	cursor = open_entry(tables, entry, &end);
	back = fr_cursor_unsigned(&cursor, 4);
	if (!back || !read_cie(tables, entry + 4 - back, out, &augmented))
		return false;
	/* Reading the CIE has ended the earlier view. */
	cursor = open_entry(tables, entry, &end);
	fr_cursor_skip(&cursor, 4);
	out->start = fr_cursor_pointer(&cursor, out->pointer_encoding);
	out->size = fr_cursor_pointer(&cursor, out->pointer_encoding & PE_FORMAT);
	extra = augmented ? fr_cursor_uleb(&cursor) : 0;
	return rest_of_entry(&cursor, extra, end, &out->program) && address >= out->start &&
	       address - out->start < out->size;
}
