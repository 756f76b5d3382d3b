/* checkpoint/unwind/aliases.c - see aliases.h. */
#include "checkpoint/unwind/aliases.h"

#include "checkpoint/unwind/file.h"
#include "checkpoint/unwind/image.h"
#include "storage/hash.h"

#include <sys/syscall.h>
#include <unistd.h>

#define BLOCK_SIZE (16 * FR_KIB)

/* A line of the file, up to the path: START-END MODE OFFSET MAJOR:MINOR INODE */
enum field {
	START,
	END,
	MODE,
	OFFSET,
	MAJOR,
	MINOR,
	INODE,
	FIELDS
};

/* Of a file, and executable. */
struct mapping {
	uint64_t start, end, offset;
	uint64_t file;
};

struct line {
	uint64_t fields[FIELDS];
	unsigned at;
};

/* The inode is decimal, but need only be told from others. */
static void take_byte(struct fr_aliases *aliases, struct line *line, uint8_t byte)
{
	uint64_t *fields = line->fields;

	if (byte == '\n') {
		struct mapping mapping = { fields[START], fields[END], fields[OFFSET],
					   fr_hash(&fields[MAJOR], 3 * sizeof(*fields)) };

		if (fields[MODE] && fields[INODE])
			fr_bytes_append(&aliases->mappings, &mapping, sizeof(mapping));
		*line = (struct line){ 0 };
	} else if (line->at == FIELDS) {
		return;
	} else if (byte == ' ' || byte == ':' || (byte == '-' && line->at == START)) {
		line->at++;
	} else if (line->at == MODE) {
		fields[MODE] |= byte == 'x';
	} else {
		fields[line->at] = fields[line->at] << 4 | ((byte & 15u) + (byte > '9' ? 9 : 0));
	}
}

void fr_aliases_read(struct fr_aliases *aliases)
{
	uint8_t *block = fr_pages_alloc(BLOCK_SIZE);
	struct line line = { 0 };
	struct fr_file file;

	fr_bytes_clear(&aliases->mappings);
	if (block && fr_file_open(&file, "/proc/thread-self/maps", true)) {
		for (long got; (got = syscall(SYS_read, (long)file.fd, block, BLOCK_SIZE)) > 0;)
			for (long i = 0; i < got; i++)
				take_byte(aliases, &line, block[i]);
		fr_file_close(&file);
	}
	fr_pages_free(block, BLOCK_SIZE);
}

static fr_frame frame_of(const struct mapping *first, const struct mapping *end, uint64_t file,
			 uint64_t offset)
{
	for (const struct mapping *mapping = first; mapping < end; mapping++) {
		uint64_t into = offset - mapping->offset;
		struct fr_image image;

		if (mapping->file != file || into >= mapping->end - mapping->start)
			continue;
		fr_image_find_warily(mapping->start + into, &image);
		if (image.number)
			return fr_image_frame(&image, mapping->start + into);
	}
	return 0;
}

fr_frame fr_aliases_find(const struct fr_aliases *aliases, uint64_t address)
{
	const struct mapping *first = (const struct mapping *)aliases->mappings.data, *end;

	if (!first)
		return 0;
	end = first + aliases->mappings.size / sizeof(*first);
	for (const struct mapping *alias = first; alias < end; alias++)
		if (address - alias->start < alias->end - alias->start)
			return frame_of(first, end, alias->file,
					address - alias->start + alias->offset);
	return 0;
}

void fr_aliases_free(struct fr_aliases *aliases)
{
	fr_bytes_free(&aliases->mappings);
}
