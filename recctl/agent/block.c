/* recctl/agent/block.c - see block.h.
 *
 * The format: the numbers of columns and rows, and for each column its name, its type and its
 * cells. Numbers in cells are little-endian, and a string follows its length as a varint. An array
 * is where each row's elements end, and then all the elements.
 */
#include "recctl/agent/block.h"

#include "recctl/output/put.h"

#include <endian.h>
#include <lz4.h>

/* Each piece is compressed by itself, after a header: room for a checksum, this byte, the size from
 * that byte on, and the size unpacked. */
#define CHECKSUM_SIZE 16
#define METHOD_LZ4 0x82
#define HEADER_SIZE 9
#define PIECE_MAX (256 * FR_KIB)

#define SECONDS_PER_DAY 86400

struct run {
	size_t first_row;
	size_t ends[ORIGIN_COLUMNS]; /* of its cells */
};

static void put_varint(struct fr_bytes *out, uint64_t number)
{
	for (; number >= 0x80; number >>= 7)
		put_char(out, (char)(number | 0x80));
	put_char(out, (char)number);
}

static void put_string(struct fr_bytes *out, const void *bytes, size_t length)
{
	put_varint(out, length);
	put_bytes(out, bytes, length);
}

static void note_day(struct block *block, uint32_t day)
{
	for (size_t i = 0; i < block->day_count; i++)
		if (block->days[i] == day)
			return;
	if (block->day_count < BLOCK_DAYS_MAX)
		block->days[block->day_count++] = day;
}

void block_set_origin(struct block *block, const struct origin *origin)
{
	struct run run = { .first_row = block->rows };

	for (block->next = 0; block->next < FR_COUNT(origin->texts);)
		block_text(block, origin->texts[block->next]);
	block_uint32(block, origin->time);
	note_day(block, origin->time / SECONDS_PER_DAY);
	for (size_t i = 0; i < ORIGIN_COLUMNS; i++)
		run.ends[i] = block->cells[i].size;
	put_bytes(&block->runs, &run, sizeof(run));
}

void block_begin_row(struct block *block)
{
	block->rows++;
	block->next = ORIGIN_COLUMNS;
}

void block_int64(struct block *block, int64_t number)
{
	put_bytes(&block->cells[block->next++], &(uint64_t){ htole64((uint64_t)number) },
		  sizeof(number));
	block->size += sizeof(number);
}

void block_uint32(struct block *block, uint32_t number)
{
	put_bytes(&block->cells[block->next++], &(uint32_t){ htole32(number) }, sizeof(number));
	block->size += sizeof(number);
}

void block_bytes(struct block *block, const void *bytes, size_t length)
{
	put_string(&block->cells[block->next++], bytes, length);
	block->size += length + 1;
}

void block_text(struct block *block, const char *text)
{
	block_bytes(block, text, strlen(text));
}

void block_stack(struct block *block, const struct stack *stack)
{
	size_t before = block->frames.size;

	for (size_t i = 0; i < stack->depth; i++)
		put_string(&block->frames, stack->frames[i]->label,
			   strlen(stack->frames[i]->label));
	block->size += block->frames.size - before;
	block->frame_count += stack->depth;
	block_int64(block, (int64_t)block->frame_count);
}

/* The block unpacked is several times its size in memory, so it is never whole. */
struct packer {
	struct fr_bytes *out;
	struct fr_bytes pending;
};

static void pack_piece(struct fr_bytes *out, const uint8_t *plain, int size)
{
	int bound = LZ4_compressBound(size);
	uint8_t *at = must(fr_bytes_room(out, CHECKSUM_SIZE + HEADER_SIZE + (size_t)bound));
	uint8_t *header = at + CHECKSUM_SIZE;
	int packed = HEADER_SIZE + LZ4_compress_default((const char *)plain,
							(char *)header + HEADER_SIZE, size, bound);
	const uint32_t sizes[] = { htole32((uint32_t)packed), htole32((uint32_t)size) };

	memset(at, 0, CHECKSUM_SIZE);
	*header = METHOD_LZ4;
	memcpy(header + 1, sizes, sizeof(sizes));
	out->size += CHECKSUM_SIZE + (size_t)packed;
}

static void pack(struct packer *packer, const struct fr_bytes *plain)
{
	for (size_t at = 0; at < plain->size; at += PIECE_MAX)
		pack_piece(packer->out, plain->data + at, (int)FR_MIN(plain->size - at, PIECE_MAX));
}

static void pack_pending(struct packer *packer)
{
	pack(packer, &packer->pending);
	fr_bytes_clear(&packer->pending);
}

static void pack_runs(struct packer *packer, const struct block *block, size_t column)
{
	const struct run *runs = (const struct run *)block->runs.data;
	size_t count = block->runs.size / sizeof(*runs), start = 0;

	for (size_t i = 0; i < count; start = runs[i++].ends[column]) {
		size_t end = i + 1 < count ? runs[i + 1].first_row : block->rows;

		for (size_t row = runs[i].first_row; row < end; row++) {
			put_bytes(&packer->pending, block->cells[column].data + start,
				  runs[i].ends[column] - start);
			if (packer->pending.size >= OUTPUT_BATCH)
				pack_pending(packer);
		}
	}
}

void block_pack(const struct block *block, struct fr_bytes *out)
{
	const struct fleet_column *columns = block->table->columns;
	struct packer packer = { .out = out };
	size_t count = 0;

	while (columns[count].name)
		count++;
	put_varint(&packer.pending, count);
	put_varint(&packer.pending, block->rows);
	for (size_t i = 0; i < count; i++) {
		put_string(&packer.pending, columns[i].name, strlen(columns[i].name));
		put_string(&packer.pending, columns[i].type, strlen(columns[i].type));
		if (i < ORIGIN_COLUMNS) {
			pack_runs(&packer, block, i);
			continue;
		}
		pack_pending(&packer);
		pack(&packer, &block->cells[i]);
		if (!strcmp(columns[i].type, "Array(String)"))
			pack(&packer, &block->frames);
	}
	pack_pending(&packer);
	fr_bytes_free(&packer.pending);
}

void block_clear(struct block *block)
{
	for (size_t i = 0; i < COLUMNS_MAX; i++)
		fr_bytes_clear(&block->cells[i]);
	fr_bytes_clear(&block->runs);
	fr_bytes_clear(&block->frames);
	block->rows = block->size = block->frame_count = block->day_count = 0;
}

void block_free(struct block *block)
{
	for (size_t i = 0; i < COLUMNS_MAX; i++)
		fr_bytes_free(&block->cells[i]);
	fr_bytes_free(&block->runs);
	fr_bytes_free(&block->frames);
	*block = (struct block){ .table = block->table };
}
