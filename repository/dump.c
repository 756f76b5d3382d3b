/* repository/dump.c - see dump.h. */
#include "repository/dump.h"

#include "repository/lz4_frame.h"
#include "storage/hook.h"
#include "storage/text.h"

#include <endian.h>
#include <errno.h>
#include <lz4.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* Retention removes the oldest first, so this many missing in a row is the beginning. */
#define GAP_MAX 64

/* A chunk's bytes, a block at a time. */
struct blocks {
	struct fr_chunk_file file;
	uint64_t offset;
	uint8_t flags;
	int err; /* something other than a chunk that is gone or damaged */
	char packed[FR_LZ4_BLOCK_SIZE];
	uint8_t data[FR_LZ4_BLOCK_SIZE];
};

static bool read_exactly(struct blocks *blocks, void *data, size_t size)
{
	blocks->offset += size;
	return fr_read_at(blocks->file.fd, data, size, blocks->offset - size) == (ssize_t)size;
}

static bool skip_frame_header(struct blocks *blocks)
{
	uint32_t magic;

	if (!read_exactly(blocks, &magic, sizeof(magic)) || le32toh(magic) != FR_LZ4_MAGIC ||
	    !read_exactly(blocks, &blocks->flags, 1))
		return false;
	blocks->offset += blocks->flags & FR_LZ4_HAS_SIZE ? 10 : 2;
	return true;
}

/* Returns how many bytes are now in `data`; 0 or less at the end or at damage. */
static ssize_t next_block(struct blocks *blocks, size_t wanted)
{
	uint32_t word, size;

	if (blocks->file.stage != FR_STORED)
		return read_exactly(blocks, blocks->data, wanted) ? (ssize_t)wanted : 0;
	if ((!blocks->offset && !skip_frame_header(blocks)) ||
	    !read_exactly(blocks, &word, sizeof(word)))
		return 0;
	word = le32toh(word);
	size = word & ~FR_LZ4_BLOCK_IS_RAW;
	if (size > FR_LZ4_BLOCK_SIZE ||
	    !read_exactly(blocks,
			  word & FR_LZ4_BLOCK_IS_RAW ? (void *)blocks->data : blocks->packed, size))
		return 0;
	blocks->offset += blocks->flags & FR_LZ4_HAS_BLOCK_SUMS ? 4 : 0;
	if (word & FR_LZ4_BLOCK_IS_RAW)
		return size;
	return LZ4_decompress_safe_partial(blocks->packed, (char *)blocks->data, (int)size,
					   (int)wanted, FR_LZ4_BLOCK_SIZE);
}

/* On success the caller closes the file. */
static bool open_chunk(const struct fr_folder *folder, uint64_t number, struct blocks *blocks,
		       struct fr_jfr_header *header)
{
	int err = fr_chunk_find(folder, number, FR_OPEN, &blocks->file);
	bool good;

	if (err == -EMFILE || err == -ENFILE || err == -ENOMEM)
		blocks->err = err;
	if (err)
		return false;
	blocks->offset = 0;
	good = next_block(blocks, FR_JFR_HEADER_SIZE) >= FR_JFR_HEADER_SIZE &&
	       fr_jfr_header_decode(blocks->data, header) && header->size > FR_JFR_HEADER_SIZE &&
	       header->size <= INT32_MAX && header->metadata && header->checkpoint;
	blocks->offset = 0;
	if (!good)
		close(blocks->file.fd);
	return good;
}

static uint64_t find_first(const struct fr_folder *folder, const struct fr_history *history,
			   struct blocks *blocks)
{
	uint64_t first = history->last + 1, bytes = 0, span = 0;
	struct fr_jfr_header header;

	for (uint64_t number = history->last;
	     number && first - number <= GAP_MAX && span < (uint64_t)history->span; number--) {
		if (!open_chunk(folder, number, blocks, &header))
			continue;
		close(blocks->file.fd);
		bytes += header.size;
		if (bytes > history->bytes && number + 1 < history->last)
			break;
		span += (uint64_t)FR_MAX(header.duration_ns, 0);
		first = number;
	}
	return first;
}

/* Returns 0 without moving `end` if the chunk turns out to be damaged. */
static int append_chunk(struct blocks *blocks, struct fr_jfr_header *header, int fd, uint64_t *end)
{
	header->state = 0;
	for (uint64_t done = 0; done < header->size;) {
		ssize_t got = next_block(blocks, FR_MIN(header->size - done, FR_LZ4_BLOCK_SIZE));
		int err;

		if (got <= 0 || (uint64_t)got > header->size - done)
			return 0;
		if (!done)
			fr_jfr_header_encode(header, blocks->data);
		err = fr_write_at(fd, blocks->data, (size_t)got, *end + done);
		if (err)
			return err;
		done += (uint64_t)got;
	}
	*end += header->size;
	return 0;
}

int fr_dump_write(const struct fr_folder *folder, const struct fr_history *history, int fd)
{
	struct blocks *blocks = fr_pages_alloc(sizeof(*blocks));
	struct fr_jfr_header header;
	uint64_t end = 0;
	int err = 0;

	if (!blocks)
		return -ENOMEM;
	for (uint64_t number = find_first(folder, history, blocks); number <= history->last && !err;
	     number++) {
		if (!open_chunk(folder, number, blocks, &header))
			continue;
		FR_HOOK("dump.copying");
		err = append_chunk(blocks, &header, fd, &end);
		close(blocks->file.fd);
	}
	err = err ? err : blocks->err;
	fr_pages_free(blocks, sizeof(*blocks));
	if (!err && ftruncate(fd, (off_t)end) != 0)
		err = -errno;
	return err || end ? err : -ENODATA;
}

int fr_dump_save(const struct fr_folder *folder, const struct fr_history *history, int dir,
		 const char *name, int64_t modified)
{
	struct fr_name partial;
	struct fr_text text = fr_text_in(partial.text, sizeof(partial.text));
	int fd, err;

	fr_text_add(&text, ".");
	fr_text_add(&text, name);
	fr_text_add(&text, ".tmp");
	fd = fr_create_at(dir, partial.text, 0600);
	if (fd < 0)
		return fd;
	err = fr_dump_write(folder, history, fd);
	if (modified)
		fr_set_modified(fd, modified);
	close(fd);
	if (!err && renameat(dir, partial.text, dir, name) != 0)
		err = -errno;
	if (err)
		unlinkat(dir, partial.text, 0);
	return err;
}

struct fr_name fr_dump_name(const char *kind, const char *id, uint64_t number)
{
	struct fr_name name;
	struct fr_text text = fr_text_in(name.text, sizeof(name.text));

	fr_text_add(&text, kind);
	fr_text_add(&text, "-");
	fr_text_add(&text, id);
	if (number) {
		fr_text_add(&text, "-");
		fr_text_add_number(&text, number, 10, 8);
	}
	fr_text_add(&text, ".jfr");
	return name;
}

bool fr_dump_parse_name(const char *name, char id[FR_ID_LENGTH + 1])
{
	size_t kind = strspn(name, "abcdefghijklmnopqrstuvwxyz"), length = strlen(name);
	struct fr_text text = fr_text_in(id, FR_ID_LENGTH + 1);

	if (!kind || name[kind] != '-' || length >= sizeof(struct fr_name) ||
	    length < kind + 1 + FR_ID_LENGTH + 4 || strcmp(name + length - 4, ".jfr") != 0)
		return false;
	fr_text_add(&text, name + kind + 1);
	return fr_is_id(id);
}
