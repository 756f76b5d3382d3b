/* recctl/sql/grouping.c - see grouping.h.
 *
 * A run is groups in order. A group is a piece with its key, a piece for each row, and an empty
 * piece. A piece is a 32-bit size and cells; a row's first cell is its rowid.
 */
#include "recctl/sql/grouping.h"

#include "recctl/output/put.h"
#include "storage/hash.h"

#include <stdlib.h>

#define RUN_BYTES (4 * FR_MIB)
#define RUN_GROUPS (1 << 16)
#define MERGE_BYTES (8 * FR_MIB) /* shared by the runs */
#define READ_MIN (4 * FR_KIB)
#define READ_MAX (128 * FR_KIB)
#define SHORTCUTS 1024
#define SIZE_BYTES sizeof(uint32_t)

/* A cell's first byte: up to 8 for an integer of so many bytes, or one of these. */
enum {
	TAG_NULL = 9,
	TAG_REAL,
	TAG_TEXT,
};

struct run {
	uint64_t offset; /* of what is still in the file */
	uint64_t end;
	uint8_t *buffer; /* with a word to spare */
	size_t capacity;
	size_t at;
	size_t size;
	const uint8_t *key; /* while it is in the heap */
};

/* From a key's tokens to its number, without making its cells. */
struct shortcut {
	uint64_t stamp; /* of the chunk and the run that it is for; never 0 */
	size_t number;
	uint64_t tokens[GROUP_KEYS_MAX];
};

struct grouping {
	struct group_order order;
	size_t column_count;
	size_t *carried; /* the used columns that are not keys */
	size_t carried_count;

	struct names keys;
	struct fr_bytes sizes; /* by key: its rows' bytes, and then where its next row goes */
	struct fr_bytes rows;  /* each is its key's number and a piece */
	struct fr_bytes run;   /* the same in order. The last run is read from here. */
	struct fr_bytes key;
	struct shortcut shortcuts[SHORTCUTS];
	struct scratch file;
	struct fr_bytes runs;

	struct run **heap; /* the least key first */
	size_t heap_count;
	bool in_group; /* of the heap's first */
	struct cell cells[];
};

struct grouping *grouping_open(const struct group_order *order, const bool *used, size_t columns)
{
	struct grouping *grouping =
		must(calloc(1, sizeof(*grouping) + (columns + 1) * sizeof(struct cell)));

	grouping->order = *order;
	grouping->column_count = columns;
	grouping->carried = must(calloc(columns, sizeof(size_t)));
	for (size_t column = 0; column < columns; column++) {
		bool carried = used[column];

		for (size_t i = 0; i < order->count; i++)
			carried &= order->columns[i] != column;
		if (carried)
			grouping->carried[grouping->carried_count++] = column;
	}
	return grouping;
}

static struct run *runs_of(const struct grouping *grouping, size_t *count)
{
	*count = grouping->runs.size / sizeof(struct run);
	return (struct run *)grouping->runs.data;
}

void grouping_close(struct grouping *grouping)
{
	struct run *runs;
	size_t count;

	if (!grouping)
		return;
	runs = runs_of(grouping, &count);
	for (size_t i = 0; i < count; i++)
		if (runs[i].buffer != grouping->run.data)
			free(runs[i].buffer);
	fr_bytes_free(&grouping->run);
	names_free(&grouping->keys);
	fr_bytes_free(&grouping->sizes);
	fr_bytes_free(&grouping->rows);
	fr_bytes_free(&grouping->key);
	fr_bytes_free(&grouping->runs);
	scratch_close(&grouping->file);
	free(grouping->heap);
	free(grouping->carried);
	free(grouping);
}

static inline uint32_t load_size(const uint8_t *at)
{
	uint32_t size;

	memcpy(&size, at, sizeof(size)); /* NOLINT: no key is the empty piece, which is NULL */
	return size;
}

static inline uint8_t *store_size(uint8_t *at, size_t size)
{
	return mempcpy(at, &(uint32_t){ (uint32_t)size }, SIZE_BYTES);
}

/* There is always room for a word after it, so that take_cell() can load one. */
static inline void put_cell(struct fr_bytes *out, struct cell cell)
{
	uint8_t *at = must(fr_bytes_room(out, 1 + 2 * sizeof(uint64_t) + cell.length));
	uint64_t word = htole64((uint64_t)cell.integer);

	if (cell.kind == CELL_INTEGER) {
		*at = (uint8_t)(8 - __builtin_clzll((uint64_t)cell.integer | 1) / 8);
		memcpy(at + 1, &word, sizeof(word));
		out->size += 1u + *at;
	} else if (cell.kind == CELL_TEXT) {
		*at = TAG_TEXT;
		memcpy(store_size(at + 1, cell.length), cell.text, cell.length);
		out->size += 1 + SIZE_BYTES + cell.length;
	} else {
		*at = cell.kind == CELL_REAL ? TAG_REAL : TAG_NULL;
		memcpy(at + 1, &cell.real, sizeof(cell.real));
		out->size += 1 + (cell.kind == CELL_REAL ? sizeof(cell.real) : 0);
	}
}

/* Returns its end. */
static inline const uint8_t *take_cell(const uint8_t *at, struct cell *cell)
{
	uint8_t tag = *at++;
	uint64_t word;

	if (tag == TAG_TEXT) {
		*cell = text_cell((const char *)at + SIZE_BYTES, load_size(at));
		return at + SIZE_BYTES + cell->length;
	}
	if (tag == TAG_NULL) {
		*cell = NULL_CELL;
		return at;
	}
	if (tag == TAG_REAL) {
		*cell = (struct cell){ .kind = CELL_REAL };
		memcpy(&cell->real, at, sizeof(cell->real));
		return at + sizeof(cell->real);
	}
	memcpy(&word, at, sizeof(word));
	*cell = integer_cell((int64_t)(le64toh(word) & UINT64_MAX >> (64 - 8 * tag)));
	return at + tag;
}

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

/* A long double holds any integer exactly. */
static long double number_in(const struct cell *cell)
{
	return cell->kind == CELL_REAL ? (long double)cell->real : (long double)cell->integer;
}

/* As SQLite's BINARY collation. */
static int compare_cells(const struct cell *a, const struct cell *b)
{
	int order;

	if (a->kind == CELL_INTEGER && b->kind == CELL_INTEGER)
		return ORDER(a->integer, b->integer);
	if (a->kind == CELL_TEXT && b->kind == CELL_TEXT) {
		order = memcmp(a->text, b->text, FR_MIN(a->length, b->length));
		return order ? ORDER(order, 0) : ORDER(a->length, b->length);
	}
	if (a->kind == CELL_NULL || a->kind == CELL_TEXT || b->kind == CELL_NULL ||
	    b->kind == CELL_TEXT)
		return ORDER(a->kind, b->kind);
	return ORDER(number_in(a), number_in(b));
}

static int compare_keys(const struct group_order *order, const uint8_t *a, const uint8_t *b)
{
	for (size_t i = 0; i < order->count; i++) {
		struct cell left, right;
		int result;

		a = take_cell(a, &left);
		b = take_cell(b, &right);
		result = compare_cells(&left, &right);
		if (result)
			return order->descending[i] ? -result : result;
	}
	return 0;
}

static int by_key(const void *a, const void *b, void *context)
{
	const struct grouping *grouping = context;

	return compare_keys(&grouping->order,
			    (const uint8_t *)names_text(&grouping->keys, load_size(a)).bytes,
			    (const uint8_t *)names_text(&grouping->keys, load_size(b)).bytes);
}

/* Writes the keys in order, leaving gaps for their rows. */
static void lay_out_groups(struct grouping *grouping, uint8_t *run)
{
	size_t count = grouping->keys.count, *sizes = (size_t *)grouping->sizes.data;
	uint32_t *numbers = must(calloc(count, sizeof(*numbers)));
	uint8_t *at = run;

	for (uint32_t i = 0; i < count; i++)
		numbers[i] = i;
	must(fr_bytes_room(&grouping->keys.text, sizeof(uint64_t)));
	qsort_r(numbers, count, sizeof(*numbers), by_key, grouping);
	for (size_t i = 0; i < count; i++) {
		struct fr_jfr_string key = names_text(&grouping->keys, numbers[i]);
		size_t size = sizes[numbers[i]];

		at = mempcpy(store_size(at, key.length), key.bytes, key.length);
		sizes[numbers[i]] = (size_t)(at - run);
		at = store_size(at + size, 0);
	}
	free(numbers);
}

/* The last one stays in memory. */
static int end_run(struct grouping *grouping, size_t rows, bool last)
{
	const uint8_t *row = grouping->rows.data, *end = row + grouping->rows.size;
	size_t size = grouping->rows.size - rows * SIZE_BYTES + grouping->keys.text.size +
		      grouping->keys.count * 2 * SIZE_BYTES;
	size_t *places = (size_t *)grouping->sizes.data;
	uint8_t *bytes = must(fr_bytes_room(&grouping->run, size + sizeof(uint64_t)));
	struct run run = { .buffer = bytes, .capacity = size, .size = size };
	int err = 0;

	lay_out_groups(grouping, bytes);
	while (row < end) {
		size_t *place = &places[load_size(row)];
		size_t length = SIZE_BYTES + load_size(row + SIZE_BYTES);

		memcpy(bytes + *place, row + SIZE_BYTES, length);
		*place += length;
		row += SIZE_BYTES + length;
	}
	if (!last) {
		run = (struct run){ .offset = grouping->file.size,
				    .end = grouping->file.size + size };
		err = scratch_append(&grouping->file, bytes, size);
	}
	put_bytes(&grouping->runs, &run, sizeof(run));
	names_free(&grouping->keys);
	fr_bytes_clear(&grouping->sizes);
	fr_bytes_clear(&grouping->rows);
	return err;
}

static size_t number_of_key(struct grouping *grouping, struct scan *scan)
{
	struct fr_bytes *key = &grouping->key;
	size_t number;

	key->size = 0;
	for (size_t i = 0; i < grouping->order.count; i++)
		put_cell(key, scan_cell(scan, grouping->order.columns[i]));
	number = names_number(&grouping->keys, key->data, key->size);
	element_at(&grouping->sizes, number, sizeof(size_t));
	return number;
}

static size_t find_group(struct grouping *grouping, struct scan *scan, int64_t rowid)
{
	uint64_t stamp = ((uint64_t)rowid | UINT32_MAX) - grouping->runs.size / sizeof(struct run);
	uint64_t tokens[GROUP_KEYS_MAX], hash = 0, differences;
	size_t count = grouping->order.count;
	struct shortcut *shortcut;

	for (size_t i = 0; i < count; i++) {
		if (!scan_token(scan, grouping->order.columns[i], &tokens[i]))
			return number_of_key(grouping, scan);
		hash = fr_hash_mix(hash, tokens[i]);
	}
	shortcut = &grouping->shortcuts[(hash >> 32) % SHORTCUTS];
	differences = shortcut->stamp ^ stamp;
	for (size_t i = 0; i < count; i++) {
		differences |= shortcut->tokens[i] ^ tokens[i];
		shortcut->tokens[i] = tokens[i];
	}
	shortcut->stamp = stamp;
	if (differences)
		shortcut->number = number_of_key(grouping, scan);
	return shortcut->number;
}

static void add_row(struct grouping *grouping, struct scan *scan)
{
	struct fr_bytes *rows = &grouping->rows;
	int64_t rowid = scan_rowid(scan);
	size_t number = find_group(grouping, scan, rowid), start = rows->size, size;

	must(fr_bytes_room(rows, 2 * SIZE_BYTES));
	rows->size += 2 * SIZE_BYTES;
	put_cell(rows, integer_cell(rowid));
	for (size_t i = 0; i < grouping->carried_count; i++)
		put_cell(rows, scan_cell(scan, grouping->carried[i]));
	size = rows->size - start - SIZE_BYTES;
	store_size(store_size(rows->data + start, number), size - SIZE_BYTES);
	((size_t *)grouping->sizes.data)[number] += size;
}

/* Makes sure that the buffer has this much from `at` on. */
static int refill(const struct grouping *grouping, struct run *run, size_t wanted)
{
	size_t left = run->size - run->at, count, more;

	runs_of(grouping, &count);
	if (left)
		memmove(run->buffer, run->buffer + run->at, left);
	if (run->capacity < wanted) {
		run->capacity = FR_MAX(MERGE_BYTES / count, READ_MIN);
		run->capacity = FR_MAX(FR_MIN(run->capacity, READ_MAX), wanted);
		run->buffer = must(realloc(run->buffer, run->capacity + sizeof(uint64_t)));
	}
	more = FR_MIN(run->capacity - left, run->end - run->offset);
	run->at = 0;
	run->size = left + more;
	run->offset += more;
	return scratch_read(&grouping->file, run->buffer + left, more, run->offset - more);
}

/* Gives NULL for the empty piece. What it gives lasts until that run is next read. */
static inline int take_piece(const struct grouping *grouping, struct run *run,
			     const uint8_t **piece)
{
	int err = run->size - run->at < SIZE_BYTES ? refill(grouping, run, SIZE_BYTES) : 0;
	size_t size = err ? 0 : SIZE_BYTES + load_size(run->buffer + run->at);

	if (run->size - run->at < size)
		err = refill(grouping, run, size);
	*piece = size > SIZE_BYTES && !err ? run->buffer + run->at + SIZE_BYTES : NULL;
	run->at += size;
	return err;
}

/* Equal keys come in the order of their runs, and so in that of their events. */
static bool comes_before(const struct grouping *grouping, const struct run *a, const struct run *b)
{
	int order = compare_keys(&grouping->order, a->key, b->key);

	return order ? order < 0 : a < b;
}

static void sift_down(struct grouping *grouping, size_t at)
{
	struct run **heap = grouping->heap;

	for (size_t child; (child = 2 * at + 1) < grouping->heap_count; at = child) {
		struct run *parent = heap[at];

		child += child + 1 < grouping->heap_count &&
			 comes_before(grouping, heap[child + 1], heap[child]);
		if (!comes_before(grouping, heap[child], parent))
			break;
		heap[at] = heap[child];
		heap[child] = parent;
	}
}

int grouping_fill(struct grouping *grouping, struct scan *scan)
{
	size_t rows = 0, count;
	struct run *runs;
	int err = 0;

	while (!err && scan_next(scan)) {
		add_row(grouping, scan);
		rows++;
		if (grouping->rows.size + grouping->keys.text.size >= RUN_BYTES ||
		    grouping->keys.count == RUN_GROUPS) {
			err = end_run(grouping, rows, false);
			rows = 0;
		}
	}
	if (!err && rows)
		err = end_run(grouping, rows, true);
	fr_bytes_free(&grouping->rows);
	runs = runs_of(grouping, &count);
	grouping->heap = must(calloc(count + 1, sizeof(void *)));
	for (size_t i = 0; i < count && !err; i++) {
		grouping->heap[grouping->heap_count++] = &runs[i];
		err = take_piece(grouping, &runs[i], &runs[i].key);
	}
	for (size_t i = count / 2; i && !err; i--)
		sift_down(grouping, i - 1);
	return err;
}

static void begin_group(struct grouping *grouping, const struct run *run)
{
	const uint8_t *at;

	fr_bytes_clear(&grouping->key);
	put_bytes(&grouping->key, run->key, load_size(run->key - SIZE_BYTES));
	must(fr_bytes_room(&grouping->key, sizeof(uint64_t)));
	at = grouping->key.data;
	for (size_t i = 0; i < grouping->order.count; i++)
		at = take_cell(at, &grouping->cells[grouping->order.columns[i]]);
	grouping->in_group = true;
}

static int end_group(struct grouping *grouping, struct run *run)
{
	int err = 0;

	grouping->in_group = false;
	if (run->at == run->size && run->offset == run->end)
		grouping->heap[0] = grouping->heap[--grouping->heap_count];
	else
		err = take_piece(grouping, run, &run->key);
	if (!err)
		sift_down(grouping, 0);
	return err;
}

int grouping_next(struct grouping *grouping)
{
	const uint8_t *row = NULL;
	int err = 0;

	while (!row && !err && grouping->heap_count) {
		struct run *run = grouping->heap[0];

		if (!grouping->in_group)
			begin_group(grouping, run);
		err = take_piece(grouping, run, &row);
		if (!row && !err)
			err = end_group(grouping, run);
	}
	if (!row)
		return err;
	row = take_cell(row, &grouping->cells[grouping->column_count]);
	for (size_t i = 0; i < grouping->carried_count; i++)
		row = take_cell(row, &grouping->cells[grouping->carried[i]]);
	return 1;
}

const struct cell *grouping_row(const struct grouping *grouping)
{
	return grouping->cells;
}
